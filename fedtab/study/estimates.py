"""Rough time and memory of a job, from the size of its data.

One CPU core is assumed. The constants follow measured runs.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from fedtab.data.table import read_table_manifest
from fedtab.errors import FedtabError
from fedtab.jobs.resources import Estimate
from fedtab.registry import role_of
from fedtab.runs.grid import RunKey
from fedtab.settings.frameworks import FRAMEWORKS
from fedtab.settings.glm import MOST_PENALISED, MOST_PIECES, USUAL_BINS
from fedtab.settings.models import type_settings
from fedtab.settings.nets import JOINT_BATCH
from fedtab.settings.weights import count_weights
from fedtab.study.datasets import StudyDataset
from fedtab.study.models import StudyModel

TRAINING_SHARE = 0.72
START_SECONDS = 3
PROCESS_MB = 350
HISTOGRAMS_MB = 1024  # the most that boosting holds
USUAL_SITES = 10  # planning does not count them
BYTES_PER_CELL = 4  # in a file that has not been read yet
UNEVEN = {"dirichlet": 2, "labels": 2, "natural": 2, "quantity": 3.5}  # largest client over mean
UNPRUNED_SHARE = 0.6  # of the rounds of the trials after the first
TYPICAL_POINTS = 15
ENCRYPTING_THREADS = 4
# Passes over a client's rows, relative to FedAvg's one.
PASSES = {"moon": 2, "adcol": 2, "per-fedavg": 2, "fedprox": 1.2, "scaffold": 1.2}
NEED_AUTOGRAD = ("moon", "adcol", "fedrep")
OWN_TREES = ("bagging", "fel")  # every client grows a tree in every round, as it does alone
WEIGHT_COPIES, COPIES_PER_CLIENT = 12, 1  # of a network's weights, held during training
NEWTON_STEPS, PRODUCTS_PER_STEP = 10, 60  # typical of a regression; the second on wide tables
SLOWER = {"flower": 10, "nvflare": 40, "pfl": 10, "fedtree": 40, "fate": 40}  # than fedtab
MASK_SECONDS = 4e-9  # for each number and pair of clients
MASK_PEERS = 16  # as in `federation.masks`, which planning does not load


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
class Load:
    """The size of a federated run.

    rows: the training rows of all clients.
    largest_share: the fraction of them that the largest client holds.
    """

    rows: float
    columns: int
    outputs: int
    clients: int
    largest_share: float


def size_of(dataset: StudyDataset, manifest: Path, *, sampled: bool = True) -> Size:
    """The size: from the catalogue, else from its manifest, else guessed from its files."""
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
    content = read_table_manifest(manifest.parent)
    return content["rows"], len(content["schema"]["columns"]), len(content["schema"]["classes"])


def preprocessing(size: Size) -> Estimate:
    return Estimate(START_SECONDS + 2 * size.mb / 10, 400 + 12 * size.mb)


def partitioning(size: Size) -> Estimate:
    return Estimate(1 + size.mb / 20, 200 + 4 * size.mb)


def training(
    size: Size, model: StudyModel, key: RunKey | None = None, *, at_most: bool = True
) -> Estimate:
    """Estimate a run. `at_most` counts all rounds; otherwise typical early stopping is assumed."""
    load = _load(size, key)
    seconds = fmean(_fit_seconds(model, s, load, at_most) for s in _typical_settings(model))
    mb = 600 + 3 * size.mb + _model_mb(model, load)
    if key_bits := _without_own_settings(model, model.values()).get("key_bits"):
        mb += 100 * threads(model) + load.rows * key_bits / 2**20
    if model.framework:
        processes = 1 + load.clients * FRAMEWORKS[model.framework].has_processes
        seconds = SLOWER[model.framework] * seconds + processes * START_SECONDS
        mb += processes * PROCESS_MB + 3 * size.mb
    return Estimate(START_SECONDS + seconds, mb)


def searching(size: Size, model: StudyModel, key: RunKey, *, at_most: bool = True) -> Estimate:
    load = _load(size, key)
    plain = (settings | {"encryption": None} for settings in _typical_settings(model))
    trial = fmean(_fit_seconds(model, settings, load, at_most) for settings in plain)
    trials = model.search.most_trials if model.search else 0
    is_pruned = not at_most and model.type != "rf" and trials > 1
    runs = 1 + UNPRUNED_SHARE * (trials - 1) if is_pruned else trials
    return Estimate(START_SECONDS + 1 + runs * trial, 700 + 3 * size.mb + _model_mb(model, load))


def with_processes(estimate: Estimate, clients: int | str) -> Estimate:
    """Add the start-up and the libraries of a process for each client."""
    count = clients if isinstance(clients, int) else USUAL_SITES
    return Estimate(estimate.seconds + count * START_SECONDS, estimate.mb + count * PROCESS_MB)


def threads(model: StudyModel) -> int:
    """One thread, except for encryption: only there do cores help as much as more jobs would."""
    return (
        ENCRYPTING_THREADS if _without_own_settings(model, model.values()).get("encryption") else 1
    )


def _load(size: Size, key: RunKey | None) -> Load:
    clients = key.clients if key and isinstance(key.clients, int) else USUAL_SITES
    kind = key.partition.partition("-")[0] if key else "iid"
    share = 1 if kind == "vertical" else min(UNEVEN.get(kind, 1) / clients, 1)
    return Load(TRAINING_SHARE * size.rows, size.columns, size.outputs, clients, share)


def _typical_settings(model: StudyModel) -> list[dict[str, Any]]:
    """The model's settings or, if it has a search, a sample from across the search space."""
    settings = model.settings.model_dump(mode="json")
    points = model.search.spread(TYPICAL_POINTS) if model.search else [{}]
    return [_without_own_settings(model, settings | point) for point in points]


def _without_own_settings(model: StudyModel, settings: dict[str, Any]) -> dict[str, Any]:
    """Drop the settings of a user's algorithm, because their names may mean anything."""
    if model.algorithm_file is None:
        return settings
    general = type_settings(model.type).model_fields
    return {key: value for key, value in settings.items() if key in general}


def _fit_seconds(model: StudyModel, settings: dict[str, Any], load: Load, at_most: bool) -> float:
    if model.type == "blend":  # its members only predict here
        return len(settings["members"]) * (0.1 + 1e-5 * load.rows)
    if model.type == "glm":
        steps = min(settings["rounds"], NEWTON_STEPS * (3 if at_most else 1))
        return steps * _newton_step_seconds(settings, load)
    rounds = settings["trees" if model.type == "rf" else "rounds"]
    if settings.get("patience") and not at_most:
        # More rows, or a smaller step, keep the validation loss falling for longer.
        slowness = 1 if model.device else 0.1 / settings["learning_rate"]
        rounds = min(rounds, settings["patience"] + 2 * slowness * math.sqrt(load.rows))
    one_round = _network_round_seconds if model.device else _tree_round_seconds
    return rounds * one_round(model.type, settings, load)


def _network_round_seconds(kind: str, settings: Mapping[str, Any], load: Load) -> float:
    """Clients train in step: the largest sets the number of steps, and all add to their cost."""
    share = 1 if role_of(settings["algorithm"]).is_pooled else load.largest_share
    batch = settings["batch_size"]
    is_joint = settings["algorithm"] == "fedsgd"
    if batch == "auto":
        batch = JOINT_BATCH if is_joint else min(max(load.rows * share / 32, 32), 128)
    weights = _weights(kind, settings, load)
    if kind == "tabnet":
        steps, width = settings["n_steps"], settings["n_d"] + settings["n_a"]
        step, row = 2e-3 * (steps + 1), steps * (8e-8 * width + 1.5e-7 * load.columns)
        is_plain = not settings.get("loss") and settings["algorithm"] not in NEED_AUTOGRAD
        if is_plain and settings["norm"] == "batch" and batch <= 128:  # its compiled pass
            step = 2.5e-4 * (steps + 1)
            row = 7e-8 * (steps + 1) * width + load.columns * (4e-10 * width + 2.5e-9 * steps)
    elif kind == "tabm":  # each member passes through all the matrices
        step, row = 4e-4 * (len(settings["hidden"]) + 1), 1.6e-10 * weights * settings["k"]
    else:
        layers = len(settings.get("hidden", ())) * (4 if kind == "resnet" else 1) + 1
        step, row = 8e-5 * layers, 1.1e-10 * weights
    row += 1.5e-9 * weights / batch  # the optimiser
    rows = load.rows * settings.get("participation", 1)
    epoch = step * math.ceil(load.rows * share / batch) + row * rows
    if is_joint:  # one step, and the validation rows' forward pass
        epoch = 2 * step + row * (min(batch, rows) + rows / 20)
    epochs = settings.get("local_epochs", 1)
    epochs = max(epochs) if isinstance(epochs, list) else epochs
    epochs *= PASSES.get(settings["algorithm"], 1)
    epochs += settings.get("head_epochs", 0) / 2 + settings.get("finetune_epochs", 0)
    exchange = 2 * step + 5e-9 * weights * load.clients
    return epochs * epoch + exchange + _masking(settings, weights, load)


def _tree_round_seconds(kind: str, settings: Mapping[str, Any], load: Load) -> float:
    depth = settings["depth"]
    algorithm = settings["algorithm"]
    growers = load.clients if algorithm in OWN_TREES or role_of(algorithm).is_alone else 1
    nodes = min(2**depth, load.rows / growers / 4 + 1)
    cells = nodes * load.columns * settings["bins"]  # in the histograms of one tree
    summing = 4.5e-10 * load.rows * load.columns * depth
    if kind == "rf":
        tree = 1.3 * (summing + growers * (1.5e-4 * depth + 8e-10 * cells * load.outputs**0.5))
        return tree + _masking(settings, cells * load.outputs, load)
    trees = load.outputs * (summing + growers * (1.5e-4 * depth + 8e-10 * cells))
    if kind == "xgb":
        return 3e-3 + 2.2 * trees
    sent = cells * load.outputs
    if settings.get("epsilon"):
        sent = nodes * load.outputs if settings["mechanism"] == "random-splits" else sent
        trees += 2e-7 * sent  # the noise
    if settings.get("encryption"):
        per_row = (5e-4 + 1.5e-5 * load.columns) * (settings["key_bits"] / 2048) ** 2
        trees += load.outputs * (load.rows * per_row + 40 * (settings["key_bits"] / 2048) ** 3)
    return trees + _masking(settings, sent, load)


def _regression_inputs(settings: Mapping[str, Any], load: Load) -> int:
    plain = load.columns + 10  # categories take more than one
    if settings["encoding"] == "standard":
        return plain
    if settings["bins"]:
        return plain + load.columns * settings["bins"]
    pieces = min(load.columns * USUAL_BINS, MOST_PIECES)
    return max(plain, min(plain + pieces, MOST_PENALISED // load.outputs))


def _newton_step_seconds(settings: Mapping[str, Any], load: Load) -> float:
    size = _regression_inputs(settings, load) * load.outputs
    if size > MOST_PENALISED:
        return PRODUCTS_PER_STEP * (1e-9 * load.rows * size + _masking(settings, size, load))
    solvers = load.clients if role_of(settings["algorithm"]).is_alone else 1
    summing = (4e-11 * load.rows + 1e-8 * load.clients) * size**2
    return summing + solvers * (3e-3 + 4e-10 * size**3) + _masking(settings, size**2 / 2, load)


def _pieces(settings: Mapping[str, Any], load: Load) -> int:
    """A network's. Many columns have too few values to fill their bins."""
    return load.columns * settings["bins"] // 2 if settings.get("encoding") == "piecewise" else 0


def _weights(kind: str, settings: Mapping[str, Any], load: Load) -> int:
    inputs = load.columns + 10 + _pieces(settings, load)  # categories take more than one
    return count_weights(kind, settings, inputs, load.outputs)


def _model_mb(model: StudyModel, load: Load) -> float:
    """What training holds beside the rows, at the largest of the model's typical settings."""
    typical = _typical_settings(model)
    if model.type == "glm":  # its inputs, as float64 and up to a limit
        inputs = max(_regression_inputs(settings, load) for settings in typical)
        return min(8 * load.rows * inputs / 2**20, 512)
    if model.type == "gbdt":  # all classes' margins, gradients and histograms
        cells = max(s["bins"] * 2 ** (s["depth"] - 1) for s in typical)
        histograms = 16 * cells * load.columns * load.outputs / 2**20
        return 40 * load.rows * load.outputs / 2**20 + min(histograms, HISTOGRAMS_MB)
    if model.device is None:
        return 0
    weights = max(_weights(model.type, settings, load) for settings in typical)
    pieces = load.rows * max(_pieces(settings, load) for settings in typical)
    return 4 * (weights * (WEIGHT_COPIES + COPIES_PER_CLIENT * load.clients) + pieces) / 2**20


def _masking(settings: Mapping[str, Any], numbers: float, load: Load) -> float:
    pairs = load.clients * min(load.clients - 1, MASK_PEERS)
    return MASK_SECONDS * numbers * pairs if settings.get("secure_aggregation") else 0
