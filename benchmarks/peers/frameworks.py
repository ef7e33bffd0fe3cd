"""Flower, pfl and FedTree, as a study's `framework` runs them, on a fedtab run's shards."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import mean

import numpy as np
import pandas as pd

from benchmarks.clock import MissingError, Sample
from benchmarks.training import train_run
from benchmarks.workbench import Run, missing_on_error
from fedtab.frameworks import environments
from fedtab.runs.record import HISTORY, RECORD


def on_framework(run: Run, name: str, peers: Path) -> Run:
    """peers: the folder of the environments."""
    with suppress(FileExistsError):
        environments.FOLDER.symlink_to(peers)
    if not environments.listing(name).exists():
        raise MissingError(f"there is no environment for {name}; `make bench` creates it")
    spec = run.step.settings
    settings = spec["settings"] | {"framework": name, "patience": None}
    output = str(run.folder / name / RECORD)
    return replace(
        run, step=replace(run.step, settings=spec | {"settings": settings}, output=output)
    )


def rounds(run: Run, name: str, peers: Path) -> Iterator[Sample]:
    """Each round of one training. It all takes place when the first is asked for."""
    run = on_framework(run, name, peers)
    with missing_on_error():
        record = train_run(run)
    if record.status != "ok":
        raise MissingError(record.reason)
    for seconds in np.diff(pd.read_csv(run.folder / HISTORY).seconds, prepend=0):
        yield Sample(seconds, record.scores["accuracy"])


def mean_rounds(run: Run, name: str, peers: Path) -> Iterator[Sample]:
    """Train again and again, each time giving the mean of the rounds after the first."""
    while True:
        _, *later = rounds(run, name, peers)
        yield Sample(mean(sample.seconds for sample in later), later[-1].accuracy)
