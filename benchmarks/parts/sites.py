"""A round over the real transport, against Flower: wall seconds, and bytes on the link.

Four `fedtab join` processes hold equal random shares of a table, and Flower's four clients get the
same training rows. Both dial through a `Relay` with TLS. A sample is the mean round of a fresh
training, without the first round. Only fedtab validates, masks its sums and logs each request.
"""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np

from benchmarks import markdown
from benchmarks.clock import Sample, alternate
from benchmarks.parts.boosting import tree_task
from benchmarks.parts.networks import mlp_task
from benchmarks.peers import isolated
from benchmarks.real_sites import TASK, deal, serving
from benchmarks.relay import Relay
from benchmarks.training import time_rounds
from benchmarks.workbench import Run, Workbench
from fedtab.runs.record import read_record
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
        job, copy = (bench.prepare(n, model, "sites", "natural", **settings) for n in datasets)
        task = _flower_task(copy, federation, theirs)
        for round_trip in ROUND_TRIPS:
            theirs.set_round_trip(round_trip / 1000)
            sizes: dict[str, list[float]] = {"fedtab": [], "Flower": []}
            contenders = {
                "fedtab": _fedtab(job, ours, round_trip / 1000, sizes["fedtab"]),
                "Flower": _flower(bench.peers, task, theirs, sizes["Flower"]),
            }
            timings = alternate(contenders, bench.repeats)
            rows = markdown.timing_rows([dataset, job.label, f"{round_trip} ms"], timings)
            for row, own in zip(rows, sizes.values(), strict=True):
                yield [*row, f"{median(own) / 1000:,.0f}" if own else ""]
    setups.append(
        f"{read_record(job.folder).costs['setup_round_trips']:,} round trips on {dataset}"
    )


def _flower_task(job: Run, federation: Path, relay: Relay) -> dict[str, Any]:
    if job.step.settings["type"] == "mlp":
        task = mlp_task(job)
    else:
        counts = [client["train"] for client in job.shards.manifest["clients"]]
        task = tree_task(job) | {"bounds": np.cumsum([0, *counts])}
    hub = read_credentials(federation, HUB)
    return task | {
        "address": relay.address,
        "server_address": relay.server_address,
        "authority": read_credentials(federation, AUTHORITY).certificate.decode(),
        "certificate": hub.certificate.decode(),
        "key": hub.key.decode(),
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
    peers: Path, task: dict[str, Any], relay: Relay, sizes: list[float]
) -> Iterator[Sample]:
    while True:
        # Flower stands still after each round, until its next sample is asked for.
        with closing(isolated.samples(peers, "flower_sites", task)) as rounds:
            laps, counts = zip(
                *((lap, relay.bytes_moved) for lap in islice(rounds, ROUNDS)), strict=True
            )
        sizes.append(np.diff(counts).mean())
        yield Sample(mean(lap.seconds for lap in laps[1:]), laps[-1].accuracy)
