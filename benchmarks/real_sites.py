"""A data set dealt out to `fedtab join` processes on this machine."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd

from benchmarks.clock import MissingError
from benchmarks.relay import Relay
from benchmarks.workbench import SEED, Run
from fedtab.data.schema import Rows
from fedtab.layout import PACKAGE
from fedtab.sites.coordinator import look_at_files
from fedtab.sites.invitations import invitation_path, invite
from fedtab.sites.site.policy import POLICY

TASK = {"target": "label", "task": "classification"}


def deal(job: Run, folder: Path, names: Sequence[str]) -> None:
    """Write all rows of a run's table as one file for each site."""
    parts = [part for client in job.shards.read_clients() for part in client]
    rows, schema = Rows.joined([*parts, job.shards.read_test()]), job.shards.schema
    table = pd.DataFrame(rows.features, columns=[f"x{n}" for n in range(len(schema.columns))])
    for name, column in zip(table, schema.columns, strict=True):
        if column.categories:
            table[name] = table[name].map(dict(enumerate(column.categories)))
    table = table.assign(label=rows.target).sample(frac=1, random_state=SEED)
    folder.mkdir()
    for number, name in enumerate(names):
        table[number :: len(names)].to_csv(folder / f"{name}.csv", index=False)


@contextmanager
def serving(federation: Path, files: Path, relay: Relay) -> Iterator[None]:
    """A hub, and a site for each file, whose policy leaves the masks to the study."""
    names = sorted(file.stem for file in files.iterdir())
    invite(federation, names, relay.address, relay.server_address, wait_minutes=2)
    commands = [["hub", "--folder", str(federation)]]
    for name in names:
        paths = invitation_path(federation, name), files / f"{name}.csv"
        (own := Path(f"{federation}-{name}")).mkdir()
        (own / POLICY).write_text("masks: optional")
        commands.append(["join", *map(str, paths), "--folder", str(own)])
    with ExitStack() as stack:
        for command in commands:
            process = subprocess.Popen(
                [sys.executable, "-c", "from fedtab.cli.main import main; main()", *command],
                env={**os.environ, "PYTHONPATH": str(PACKAGE.parent)},
                stdout=subprocess.PIPE if command[0] == "hub" else subprocess.DEVNULL,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            # Once it listens, no job starts a hub of its own, which would outlive the benchmark.
            if process.stdout and not process.stdout.readline():
                raise MissingError("the hub did not start")
        look_at_files(federation)
        yield
