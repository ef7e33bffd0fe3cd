"""Timing `fedtab.runs.training.train`, the function that the `train` rule runs, unchanged.

The clock is read whenever the loop logs a round. A round therefore holds all that lies between
two log lines: training, validation, keeping the best model, byte counts and any checkpoint.
"""

import logging
from collections.abc import Callable, Iterator
from statistics import mean

from benchmarks.clock import Sample, Stopwatch
from benchmarks.workbench import Run
from fedtab.federation import rounds
from fedtab.runs.record import Record
from fedtab.runs.training import train


def train_run(run: Run) -> Record:
    spec, stamp = run.step.settings, run.step.stamp.summary()
    return train(
        spec, run.shards.folder, run.folder, stamp, device=run.device, federation=run.federation
    )


def time_rounds(run: Run, between: Callable[[], None] = lambda: None) -> tuple[list[float], Record]:
    """Return each round's CPU seconds; the first includes reading the rows and the set-up.

    `between` is called after each round, off the clock.
    """
    laps: list[float] = []
    watch = Stopwatch(descendants=run.step.settings["type"] == "xgb")

    def lap(line: logging.LogRecord) -> bool:
        laps.append(watch.read())
        between()
        watch.restart()
        return False

    level = rounds.log.level
    rounds.log.setLevel(logging.INFO)
    rounds.log.addFilter(lap)
    try:
        record = train_run(run)
    finally:
        rounds.log.removeFilter(lap)
        rounds.log.setLevel(level)
    if record.status != "ok" or len(laps) != record.costs["rounds"]:
        raise RuntimeError(f"{run.folder} is {record.status} after {len(laps)} timed rounds")
    return laps, record


def mean_rounds(run: Run, first: int = 1) -> Iterator[Sample]:
    """Train again and again, each time giving the mean of the rounds after the `first` ones."""
    while True:
        laps, record = time_rounds(run)
        yield Sample(mean(laps[first:]), record.scores["accuracy"])
