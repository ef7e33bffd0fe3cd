"""The validation loss, by which every model chooses its round and every search its trial.

Margins are a model's raw scores, float64 [outputs, rows]. For regression there is one output, the
standardised value. Classes have a logit each, or, if there are two, the log-odds of the second.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from fedtab.data.schema import Task


@dataclass(frozen=True)
class Validation:
    """Means over all clients' validation rows.

    loss: cross-entropy, or the squared error over the training variance of the target.
    score: accuracy, or the squared error in the target's units.
    """

    loss: float
    score: float

    @classmethod
    def from_sums(cls, loss: float, score: float, rows: float) -> Self | None:
        return cls(float(loss / rows), float(score / rows)) if rows else None


def row_losses(task: Task, margins: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each row's cross-entropy, or its squared error from the standardised target."""
    if task == "regression":
        return (margins[0] - target) ** 2
    if len(margins) == 1:
        against = margins[0] * (1 - 2 * target)
        # The formula of `logaddexp`, which NumPy does not vectorise.
        return np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
    shifted = margins - margins.max(axis=0)
    return np.log(add_outputs(np.exp(shifted))) - shifted[target, np.arange(len(target))]


def is_right(margins: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Whether each row's class is the most likely one."""
    return (margins[0] > 0 if len(margins) == 1 else margins.argmax(axis=0)) == target


def add_outputs(values: np.ndarray) -> np.ndarray:
    # `sum(axis=0)` adds in another order when there is only one row.
    return reduce(np.add, values)
