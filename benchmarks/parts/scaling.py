"""A round on ten copies of Adult's rows against one on Adult, and Adult over 1,000 clients.

A sample is the mean round after the first, which holds the set-up. A forest grows ten trees in its
first round, so there it is the mean of the next ten. The copies train over 10 clients; their test
rows are also training rows, so no accuracy is given. F-MLP stands for the networks, which share an
engine.
"""

from collections.abc import Iterator
from statistics import mean
from typing import Any

from benchmarks import markdown
from benchmarks.clock import alternate
from benchmarks.training import mean_rounds, time_rounds
from benchmarks.workbench import Workbench
from fedtab.registry import MODEL_TYPES
from fedtab.trees.forest.server import TREES_AT_ONCE

TIMES, TARGET = 10, 11
GROWING: dict[str, dict[str, Any]] = {
    "mlp": {"rounds": 2},
    "rf": {"trees": 2 * TREES_AT_ONCE},
    "gbdt": {"rounds": 21},
    "xgb": {"rounds": 21},
}
MANY_CLIENTS, ROUNDS = 1000, 3


def run(bench: Workbench) -> Iterator[str]:
    yield f"### {TIMES} times the rows of Adult"
    yield more_rows(bench)
    yield f"### {MANY_CLIENTS:,} clients on Adult"
    yield f"One run of {ROUNDS} rounds each, or of {2 * TREES_AT_ONCE} trees, ten at a time."
    yield many_clients(bench)


def more_rows(bench: Workbench) -> str:
    rows = []
    for model, settings in GROWING.items():
        small = bench.prepare("adult", model, **settings)
        manifest = small.shards.manifest
        count = manifest["train_rows"] + manifest["valid_rows"] + manifest["test_rows"]
        large = bench.prepare("adult", model, rows=TIMES * count, **settings)
        first = _first_rounds(model)
        contenders = {"small": mean_rounds(small, first), "large": mean_rounds(large, first)}
        once, repeated = alternate(contenders, bench.repeats).values()
        times = map(markdown.seconds, (once, repeated))
        rows.append([small.label, *times, *markdown.within(repeated, once, TARGET)])
    columns = ["Model", "Seconds per round", f"With {TIMES} times the rows"]
    return markdown.table([*columns, *markdown.TARGET_COLUMNS], rows)


def many_clients(bench: Workbench) -> str:
    rows = []
    for model in (kind for kind in MODEL_TYPES if kind != "blend"):
        first = _first_rounds(model)
        length: dict[str, Any] = {"trees": 2 * first} if model == "rf" else {"rounds": ROUNDS}
        job = bench.prepare("adult", model, MANY_CLIENTS, **length)
        laps, record = time_rounds(job)
        times = [f"{seconds:#.3g}" for seconds in (laps[0], mean(laps[first:]))]
        outcome = [record.status, "ok", markdown.verdict(record.status == "ok")]
        rows.append([job.label, *times, f"{record.scores['accuracy']:.1%}", *outcome])
    columns = ["Model", "Seconds to the end of round 1", "Seconds per later round", "Accuracy"]
    return markdown.table([*columns, *markdown.TARGET_COLUMNS], rows)


def _first_rounds(model: str) -> int:
    """Those whose work is done in round 1."""
    return TREES_AT_ONCE if model == "rf" else 1
