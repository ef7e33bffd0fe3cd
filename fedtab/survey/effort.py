"""The models, rounds and seeds with which a table of a given size takes minutes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fedtab.registry import BASELINES
from fedtab.runs.grid import RunKey
from fedtab.study.estimates import TRAINING_SHARE, Size, training
from fedtab.study.models import resolve_models

BUDGET_SECONDS = 15 * 60  # on one core
FEWEST_SEEDS = 5  # fewer hardly ever tell two models apart
SMALL_TABLE, SMALL_TABLE_SEEDS = 2000, 8  # its scores vary most, and its runs cost least
ROUNDS = (100, 60, 40, 25)
SAMPLES = (500_000, 200_000, 100_000, 50_000, 20_000, 10_000)
STEPS_PER_ROUND = 25
BASELINES_OF = ("gbdt", "mlp")


@dataclass(frozen=True)
class Effort:
    """models: their settings. sample: how many rows are used, if not all."""

    seeds: int
    models: dict[str, dict[str, Any]]
    sample: int | None
    seconds: float

    @property
    def runs(self) -> int:
        return self.seeds * len(self.models)


def fitting_effort(size: Size, partition: str, clients: int) -> Effort:
    """The most thorough that fits the budget, or else the lightest."""
    key = RunKey("", partition, clients, "", 0)
    for seeds, rounds, rows in _from_thorough_to_light(size.rows):
        models = _models(rounds, TRAINING_SHARE * rows / clients)
        used = Size(rows, size.columns, size.outputs)
        resolved = resolve_models(models, "cpu").values()
        seconds = seeds * sum(training(used, m, key, at_most=False).seconds for m in resolved)
        if seconds <= BUDGET_SECONDS:
            break
    return Effort(seeds, models, rows if rows < size.rows else None, seconds)


def _from_thorough_to_light(rows: int) -> Iterator[tuple[int, int, int]]:
    if rows <= SMALL_TABLE:
        yield SMALL_TABLE_SEEDS, ROUNDS[0], rows
    yield from ((FEWEST_SEEDS, rounds, rows) for rounds in ROUNDS)
    yield from ((FEWEST_SEEDS, ROUNDS[-1], sample) for sample in SAMPLES if sample < rows)


def _models(rounds: int, rows_per_client: float) -> dict[str, dict[str, Any]]:
    batch = 2 ** round(math.log2(min(max(rows_per_client / STEPS_PER_ROUND, 32), 512)))
    network = {"rounds": rounds, "patience": 20, "batch_size": batch}
    # The built-in rate is meant for hundreds of rounds.
    quick_network = network | {"learning_rate": 0.003}
    boosting = {"rounds": 4 * rounds, "patience": 20}
    models: dict[str, dict[str, Any]] = {
        "linear": network,
        "mlp": quick_network,
        "resnet": quick_network,
        "tabnet": network,
        "rf": {"trees": max(rounds, 50)},
        "gbdt": boosting,
        "xgb": boosting,
    }
    for kind in BASELINES_OF:
        for algorithm in BASELINES:
            models[f"{kind}-{algorithm}"] = {"type": kind, "algorithm": algorithm, **models[kind]}
    return models
