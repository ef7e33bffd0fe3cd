"""`fedtab try-sites`: the commands for real sites, run as separate processes on one machine."""

import importlib.util
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import click
import numpy as np

from fedtab.errors import FedtabError
from fedtab.files import write_text
from fedtab.frameworks.app.project import free_port
from fedtab.randomness import stream
from fedtab.sites.invitations import invitation_path

# Each site's share of the malignant and of the benign cases, so that the sites differ.
SITES = {"north": (0.55, 0.2), "east": (0.3, 0.3), "south": (0.15, 0.5)}
COORDINATOR, TABLE, TARGET, LOG = "coordinator", "biopsies.csv", "diagnosis", "terminal.txt"
QUICK = """\
# Overrides study.yaml, to finish sooner.
seeds: [0, 1]
experiments:
  - name: comparison
    datasets: [federation]
    partitions: [natural]
    clients: [sites]
    models: [mlp, gbdt, gbdt-solo]
"""
_FEDTAB = (sys.executable, "-P", "-u", "-c", "from fedtab.cli.main import main; main()")
_STOP_SECONDS = 10


def try_sites(folder: Path) -> None:
    if importlib.util.find_spec("grpc") is None:
        raise FedtabError("Real sites need the extra `sites`. In a clone: pip install '.[sites]'")
    if folder.exists() and any(folder.iterdir()):
        raise FedtabError(f"{folder} is not empty. Remove it, or name another folder.")
    home = folder / COORDINATOR
    home.mkdir(parents=True)
    write_tables(folder)
    click.echo(
        f"The sites {', '.join(SITES)} each have a part of the Breast Cancer Wisconsin data, in "
        f"their own folder under {folder}. Ctrl-C stops everything."
    )
    with Terminals() as terminals:
        terminals.run(home, "invite", *SITES, "--address", f"127.0.0.1:{free_port()}")
        # `run` would start a hub by itself, but that one would outlive this command.
        terminals.start(home, "hub", until="listens")
        for site in SITES:
            invitation = invitation_path(home / "federation", site)
            shutil.copy(invitation, folder / site)
            terminals.start(folder / site, "join", invitation.name, TABLE)
        terminals.run(home, "init", "--federation", "--target", TARGET)
        write_text(home / "quick.yaml", QUICK)
        terminals.run(home, "run", "study.yaml", "quick.yaml")
    site = next(iter(SITES))
    click.echo(
        f"\nThe hub and the sites have stopped. What {site} saw is in {folder / site / LOG}, and "
        f"its policy, audit log and models are in {folder / site / site}.\n"
        f"The report: {home / 'results' / 'federation' / 'report.html'}"
    )


def write_tables(folder: Path) -> None:
    """With an id, so that the survey has something to find."""
    from sklearn.datasets import load_breast_cancer  # here, so that a refusal comes at once

    bundled = load_breast_cancer(as_frame=True)
    table, site = bundled.data.iloc[:, :10].copy(), np.zeros(len(bundled.data), int)
    table.insert(0, "patient_id", [f"P{number:05}" for number in table.index])
    table[TARGET] = bundled.target_names[bundled.target]
    random = stream(0, "try-sites")
    for label, shares in enumerate(zip(*SITES.values(), strict=True)):
        rows = np.flatnonzero(bundled.target == label)
        site[rows] = random.choice(len(SITES), len(rows), p=shares)
    for place, name in enumerate(SITES):
        write_text(folder / name / TABLE, table[site == place].to_csv(index=False))


class Terminals(ExitStack):
    """Runs fedtab's commands. On leaving, it stops them and their children, the latest first.

    That order matters, since a job that outlived the hub would start another.
    """

    def __init__(self) -> None:
        super().__init__()
        self._serving: dict[Path, subprocess.Popen[bytes]] = {}
        self._handlers = {
            each: signal.signal(each, signal.default_int_handler)
            for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        }

    def __exit__(self, *error: object) -> None:
        for each in self._handlers:  # a second Ctrl-C must not cut the stopping short
            signal.signal(each, signal.SIG_IGN)
        try:
            super().__exit__(None, None, None)
        finally:
            for each, handler in self._handlers.items():
                signal.signal(each, handler)

    def run(self, folder: Path, *arguments: str) -> None:
        process = self._open(folder, arguments)
        while process.poll() is None:
            self._watch()
        if process.returncode:
            raise FedtabError(f"`fedtab {arguments[0]}` failed; see above.")

    def start(self, folder: Path, *arguments: str, until: str = "") -> None:
        """In the background. until: what it prints once it is ready."""
        with (folder / LOG).open("wb") as log:
            self._serving[folder / LOG] = self._open(folder, arguments, log.fileno())
        while until not in (folder / LOG).read_text(errors="replace"):
            self._watch()

    def _open(
        self, folder: Path, arguments: Sequence[str], log: int | None = None
    ) -> subprocess.Popen[bytes]:
        shown = f"{folder}$ fedtab {shlex.join(arguments)}{' &' * (log is not None)}"
        click.secho(f"\n{shown}", bold=True)
        process = subprocess.Popen(
            [*_FEDTAB, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        self.callback(_stop, process)
        return process

    def _watch(self) -> None:
        """The coordinator would wait half an hour for a site that has ended."""
        time.sleep(0.1)
        for log, process in self._serving.items():
            if process.poll() is not None:
                raise FedtabError(f"A command in the background has ended. See {log}.")


def _stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is not None:
        return
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGINT)
        process.wait(_STOP_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
