"""A round on ten copies of Adult's rows against one on Adult, and Adult over 1,000 clients.

A sample is the mean round after the first. The copies train over 10 clients; their test rows are
also training rows, so no accuracy is given. F-MLP stands for the networks, which share an engine.
"""

from collections.abc import Iterator
from typing import Any

from benchmarks import markdown
from benchmarks.clock import alternate
from benchmarks.training import mean_rounds, time_rounds
from benchmarks.workbench import Workbench
from fedtab.registry import MODEL_TYPES

TIMES, TARGET = 10, 11
GROWING: dict[str, dict[str, Any]] = {
    "mlp": {"rounds": 2},
    "rf": {"trees": 11},
    "gbdt": {"rounds": 21},
    "xgb": {"rounds": 21},
}
MANY_CLIENTS, ROUNDS = 1000, 3


def run(bench: Workbench) -> Iterator[str]:
    yield f"### {TIMES} times the rows of Adult"
    yield more_rows(bench)
    yield f"### {MANY_CLIENTS:,} clients on Adult\n\nOne run of {ROUNDS} rounds each."
    yield many_clients(bench)


def more_rows(bench: Workbench) -> str:
    rows = []
    for model, settings in GROWING.items():
        small = bench.prepare("adult", model, **settings)
        manifest = small.shards.manifest
        count = manifest["train_rows"] + manifest["valid_rows"] + manifest["test_rows"]
        large = bench.prepare("adult", model, rows=TIMES * count, **settings)
        contenders = {"small": mean_rounds(small), "large": mean_rounds(large)}
        once, repeated = alternate(contenders, bench.repeats).values()
        times = map(markdown.seconds, (once, repeated))
        rows.append([small.label, *times, *markdown.within(repeated, once, TARGET)])
    columns = ["Model", "Seconds per round", f"With {TIMES} times the rows"]
    return markdown.table([*columns, *markdown.TARGET_COLUMNS], rows)


def many_clients(bench: Workbench) -> str:
    rows = []
    for model in (kind for kind in MODEL_TYPES if kind != "blend"):
        length: dict[str, Any] = {"trees" if model == "rf" else "rounds": ROUNDS}
        job = bench.prepare("adult", model, MANY_CLIENTS, **length)
        laps, record = time_rounds(job)
        times = [f"{seconds:#.3g}" for seconds in (laps[0], sum(laps[1:]) / (ROUNDS - 1))]
        outcome = [record.status, "ok", markdown.verdict(record.status == "ok")]
        rows.append([job.label, *times, f"{record.scores['accuracy']:.1%}", *outcome])
    columns = ["Model", "Seconds to the end of round 1", "Seconds per later round", "Accuracy"]
    return markdown.table([*columns, *markdown.TARGET_COLUMNS], rows)
