"""A round over the real transport, against Flower: wall seconds, and bytes on the link.

Four `fedtab join` processes hold equal random shares of a table, and Flower's four clients get the
same training rows. Both dial through a `Relay` with TLS. A sample is the mean round of a fresh
training, without the first round. Only fedtab validates, masks its sums and logs each request.
"""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks import markdown
from benchmarks.clock import Sample, alternate
from benchmarks.peers.frameworks import on_framework
from benchmarks.real_sites import TASK, deal, serving
from benchmarks.relay import Relay
from benchmarks.training import time_rounds
from benchmarks.workbench import Run, Workbench, missing_on_error
from fedtab.frameworks.processes import Meter
from fedtab.runs.record import read_record
from fedtab.settings.learners import framework_sides
from fedtab.sites.certificates import AUTHORITY, HUB
from fedtab.sites.roster import read_credentials

NAMES = ("north", "east", "south", "west")
ROUND_TRIPS = (0, 40)  # milliseconds
CASES = (("a9a", "gbdt"), ("adult", "mlp"))
ROUNDS = 11


def run(bench: Workbench) -> Iterator[str]:
    yield (
        f"### Real sites\n\n{len(NAMES)} sites and {ROUNDS} rounds. These times are wall seconds. "
        "In a round of trees, fedtab grows one tree from all rows, and Flower's bagging grows one "
        "from each client's own rows."
    )
    setups: list[str] = []
    rows = [row for dataset, model in CASES for row in _case(bench, dataset, model, setups)]
    columns = ["Data", "Model", "Round trip", "Tool", "Seconds per round", "Accuracy"]
    yield markdown.table([*columns, "kB per round"], rows)
    yield f"Before round 1, and not in the table, fedtab takes {' and '.join(setups)}."


def _case(bench: Workbench, dataset: str, model: str, setups: list[str]) -> Iterator[list[object]]:
    files, federation = Path(f"{dataset}-files"), Path(f"{dataset}-federation")
    deal(bench.prepare(dataset, model), files, NAMES)
    live, rehearsal = f"{dataset}-live", f"{dataset}-rehearsal"
    datasets = {
        live: {"federation": str(federation), **TASK},
        rehearsal: {"path": str(files), "split": "per-site", **TASK},
    }
    bench = replace(bench, datasets=datasets)
    settings: dict[str, Any] = {"rounds": ROUNDS, "patience": None}
    with closing(Relay()) as ours, closing(Relay()) as theirs, serving(federation, files, ours):
        job = bench.prepare(live, model, "sites", "natural", **settings)
        if model == "gbdt":
            model, settings = "xgb", settings | {"algorithm": "bagging"}
        copy = bench.prepare(rehearsal, model, "sites", "natural", **settings)
        link = _link(federation, theirs)
        for round_trip in ROUND_TRIPS:
            theirs.set_round_trip(round_trip / 1000)
            sizes: dict[str, list[float]] = {"fedtab": [], "Flower": []}
            contenders = {
                "fedtab": _fedtab(job, ours, round_trip / 1000, sizes["fedtab"]),
                "Flower": _flower(copy, bench.peers, link, theirs, sizes["Flower"]),
            }
            timings = alternate(contenders, bench.repeats)
            rows = markdown.timing_rows([dataset, job.label, f"{round_trip} ms"], timings)
            for row, own in zip(rows, sizes.values(), strict=True):
                yield [*row, f"{median(own) / 1000:,.0f}" if own else ""]
    setups.append(
        f"{read_record(job.folder).costs['setup_round_trips']:,} round trips on {dataset}"
    )


def _link(federation: Path, relay: Relay) -> dict[str, str]:
    """The variables by which a Flower project takes this link, with the hub's certificate."""
    (folder := Path(f"{federation}-flower").absolute()).mkdir()
    hub, authority = (read_credentials(federation, name) for name in (HUB, AUTHORITY))
    (folder / "authority.pem").write_bytes(authority.certificate)
    (folder / "server.pem").write_bytes(hub.certificate)
    (folder / "server.key").write_bytes(hub.key)
    return {
        "FEDTAB_SERVER_PORT": relay.server_address.rpartition(":")[2],
        "FEDTAB_DIALLED_PORT": relay.address.rpartition(":")[2],
        "FEDTAB_CERTIFICATES": str(folder),
        "FEDTAB_CLIENTS_AT_ONCE": str(len(NAMES)),
    }


def _fedtab(job: Run, relay: Relay, round_trip: float, sizes: list[float]) -> Iterator[Sample]:
    """sizes: receives each sample's bytes per round."""
    marks: list[tuple[float, int]] = []

    def mark() -> None:
        relay.set_round_trip(round_trip)
        marks.append((time.perf_counter(), relay.bytes_moved))

    while True:
        marks.clear()
        relay.set_round_trip(0)  # until the first round has ended, as none of that is timed
        _, record = time_rounds(job, mark)
        seconds, size = np.diff(marks, axis=0).mean(axis=0)
        sizes.append(size)
        yield Sample(seconds, record.scores["accuracy"])


def _flower(
    job: Run, peers: Path, link: dict[str, str], relay: Relay, sizes: list[float]
) -> Iterator[Sample]:
    job, test = on_framework(job, "flower", peers), job.shards.read_test()
    kind = import_module(framework_sides(job.settings).server).RUN
    while True:
        with TemporaryDirectory() as folder, missing_on_error():
            run = kind(job.cohort(), job.settings, Path(folder))
            meter = run.project.run(link, Meter(sent=relay.counts))
            predicted = run.replay(meter).model.predict(test.features).argmax(axis=1)
        _, seconds, up, down = np.subtract(meter.laps[ROUNDS], meter.laps[1]) / (ROUNDS - 1)
        sizes.append(up + down)
        yield Sample(seconds, float(np.mean(predicted == test.target)))
