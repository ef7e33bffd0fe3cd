"""Our settings in XGBoost's terms."""

import math
from collections.abc import Iterable
from typing import Any

from fedtab.settings.trees import BoostedSettings
from fedtab.trees.objective import Objective


def parameters(settings: BoostedSettings, objective: Objective, threads: int) -> dict[str, Any]:
    """XGBoost's parameters. Without `base_score` it would estimate one by its own rules."""
    task: dict[str, Any]
    if objective.is_regression:
        task = {"objective": "reg:squarederror", "base_score": 0.0}
    elif objective.is_binary:
        share = objective.expected(objective.intercept).item()
        task = {"objective": "binary:logistic", "base_score": share}
    else:
        task = {
            "objective": "multi:softprob",
            "num_class": objective.outputs,
            "base_score": str(objective.intercept.tolist()),
        }
    return task | {
        "tree_method": "hist",
        "max_bin": 256,  # above the number of bins, so that its sketch keeps them all
        "max_depth": settings.depth,
        "learning_rate": _as_float32(settings.learning_rate),
        "reg_lambda": _as_float32(settings.l2),
        "min_child_weight": _as_float32(settings.min_child_weight),
        "nthread": threads,
        "verbosity": 0,
    }


def feature_types(is_categorical: Iterable[bool]) -> list[str]:
    return ["c" if categorical else "q" for categorical in is_categorical]


def _as_float32(value: float) -> float:
    """XGBoost refuses a number beyond the range of float32, where a cast would round it."""
    return 0.0 if value < 1e-37 else math.inf if value > 3.4e38 else value
