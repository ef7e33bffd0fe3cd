"""Rough time and memory of a job, from the size of its data. One CPU core is assumed."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from fedtab.data.table import FORMAT_VERSION
from fedtab.errors import FedtabError
from fedtab.files import read_versioned
from fedtab.runs.grid import RunKey
from fedtab.settings.models import type_settings
from fedtab.study.datasets import StudyDataset
from fedtab.study.models import StudyModel
from fedtab.study.round_time import Load, network_round, tree_round

TRAINING_SHARE = 0.72
START_SECONDS = 3
BYTES_PER_CELL = 4  # in a file that has not been read yet
UNEVEN = {"dirichlet": 2, "labels": 2, "natural": 2, "quantity": 3.5}  # largest client over mean
UNPRUNED_SHARE = 0.6  # of the rounds of the trials after the first
TYPICAL_POINTS = 15
ENCRYPTING_THREADS = 4


@dataclass(frozen=True)
class Size:
    rows: int
    columns: int
    outputs: int  # trees per round of boosting

    @property
    def mb(self) -> float:
        """The features as float32."""
        return self.rows * self.columns * 4 / 2**20


@dataclass(frozen=True)
class Estimate:
    seconds: float
    mb: float

    def minutes_to_ask(self, attempt: int) -> int:
        """Generous, since a slow node should not cost a retry; doubled for each one."""
        return math.ceil(10 + 3 * self.seconds / 60) * 2 ** (attempt - 1)

    def mb_to_ask(self, attempt: int) -> int:
        """Beside the job, a cluster node holds two Snakemake processes."""
        return math.ceil((700 + 1.5 * self.mb) / 100) * 100 * 2 ** (attempt - 1)


def size_of(dataset: StudyDataset, manifest: Path, *, sampled: bool = True) -> Size:
    """From the catalogue; else from the preprocessed table; else guessed from the files."""
    settings = dataset.settings
    cells = sum(path.stat().st_size for path in dataset.own_files) // BYTES_PER_CELL
    rows, columns, classes = (cells or 2_000_000) // 20, 20, 2
    if shape := settings.shape:
        rows, columns, classes = shape.rows, shape.columns, shape.classes
    elif sampled:
        with suppress(FileNotFoundError, FedtabError):
            rows, columns, classes = _stored_shape(manifest, manifest.stat().st_mtime_ns)
    if sampled and settings.rows:
        rows = min(rows, settings.rows)
    return Size(rows, columns, classes if classes > 2 else 1)


@cache
def _stored_shape(manifest: Path, modified: int) -> tuple[int, int, int]:
    content = read_versioned(manifest, FORMAT_VERSION)
    return content["rows"], len(content["schema"]["columns"]), len(content["schema"]["classes"])


def preprocessing(size: Size) -> Estimate:
    return Estimate(START_SECONDS + 2 * size.mb / 10, 400 + 12 * size.mb)


def partitioning(size: Size) -> Estimate:
    return Estimate(1 + size.mb / 20, 200 + 4 * size.mb)


def training(
    size: Size, model: StudyModel, key: RunKey | None = None, *, at_most: bool = True
) -> Estimate:
    """`at_most` counts all rounds; without it, patience ends a run when it typically does."""
    load = _load(size, key)
    seconds = fmean(_fitting(model, s, load, at_most) for s in _typical_settings(model))
    mb = 600 + 3 * size.mb
    if key_bits := _known(model, model.values()).get("key_bits"):
        mb += 100 * threads(model) + load.rows * key_bits / 2**20
    return Estimate(START_SECONDS + seconds, mb)


def searching(size: Size, model: StudyModel, key: RunKey, *, at_most: bool = True) -> Estimate:
    load = _load(size, key)
    plain = (settings | {"encryption": None} for settings in _typical_settings(model))
    trial = fmean(_fitting(model, settings, load, at_most) for settings in plain)
    trials = model.search.most_trials if model.search else 0
    is_pruned = not at_most and model.type != "rf" and trials > 1
    runs = 1 + UNPRUNED_SHARE * (trials - 1) if is_pruned else trials
    return Estimate(START_SECONDS + 1 + runs * trial, 700 + 3 * size.mb)


def threads(model: StudyModel) -> int:
    """Encryption is the one part that gains as much from cores as further jobs would."""
    return ENCRYPTING_THREADS if _known(model, model.values()).get("encryption") else 1


def _load(size: Size, key: RunKey | None) -> Load:
    clients = key.clients if key and isinstance(key.clients, int) else 10
    kind = key.partition.partition("-")[0] if key else "iid"
    share = 1 if kind == "vertical" else min(UNEVEN.get(kind, 1) / clients, 1)
    return Load(TRAINING_SHARE * size.rows, size.columns, size.outputs, clients, share)


def _typical_settings(model: StudyModel) -> list[dict[str, Any]]:
    """The settings, or some from all over the space of a search."""
    settings = model.settings.model_dump(mode="json")
    points = model.search.spread(TYPICAL_POINTS) if model.search else [{}]
    return [_known(model, settings | point) for point in points]


def _known(model: StudyModel, settings: dict[str, Any]) -> dict[str, Any]:
    """Without those of a user's algorithm, whose names may mean anything."""
    if model.algorithm_file is None:
        return settings
    general = type_settings(model.type).model_fields
    return {key: value for key, value in settings.items() if key in general}


def _fitting(model: StudyModel, settings: dict[str, Any], load: Load, at_most: bool) -> float:
    rounds = settings["trees" if model.type == "rf" else "rounds"]
    if settings.get("patience") and not at_most:
        # More rows, or a smaller step, keep the validation loss falling for longer.
        slowness = 1 if model.device else 0.1 / settings["learning_rate"]
        rounds = min(rounds, settings["patience"] + 2 * slowness * math.sqrt(load.rows))
    one_round = network_round if model.device else tree_round
    return rounds * one_round(model.type, settings, load)
