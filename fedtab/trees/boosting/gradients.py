"""XGBoost's losses as boosting needs them: derivatives by the margins, and the step they give."""

import math
from collections.abc import Iterator

import numpy as np

from fedtab.errors import DivergedError
from fedtab.settings.trees import BoostedSettings
from fedtab.trees.objective import Objective
from fedtab.trees.sums import fixed_point_unit


def largest_residual(objective: Objective) -> float:
    # The squares of a standardised target sum to the number of rows, and no learning rate up to
    # 2 raises that sum. A residual of four times its root therefore means divergence.
    return 4 * math.sqrt(objective.rows) if objective.is_regression else 1.0


def gradient_unit(objective: Objective) -> float:
    """The integer that stands for 1 in the histograms."""
    return fixed_point_unit(objective.rows, largest_residual(objective))


def derivatives(
    objective: Objective, target: np.ndarray, output: int, expected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The negative gradient and the hessian of the loss, by one output's margin."""
    if objective.is_binary:
        return target - expected, expected * (1 - expected)
    if not objective.is_regression:
        return (target == output) - expected, 2 * expected * (1 - expected)
    residual = target - expected
    if np.abs(residual).max(initial=0) > largest_residual(objective):
        raise DivergedError("the residuals keep growing")
    return residual, np.ones(len(residual))


def fixed_point_terms(
    objective: Objective, target: np.ndarray, margins: np.ndarray, unit: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each output's `derivatives` as int64 [rows], with `unit` standing for 1."""
    for output, expected in enumerate(objective.expected(margins)):
        residual, hessian = derivatives(objective, target, output, expected)
        # A weight of at least one step tells an occupied bin from an empty one.
        yield (residual * unit).astype(np.int64), np.maximum((hessian * unit).astype(np.int64), 1)


def newton_steps(settings: BoostedSettings, sums: np.ndarray) -> np.ndarray:
    """The values of leaves with these sums of the two derivatives, [leaves, 2]."""
    return settings.learning_rate * sums[:, :1] / (sums[:, 1:] + settings.l2)
