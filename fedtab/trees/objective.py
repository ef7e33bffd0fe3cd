"""The target as trees see it, and the way from a model's margins to predictions.

Margins are float64 [outputs, rows]: the standardised value for regression, the log-odds of the
second class for two classes, and one logit per class otherwise.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedtab.data.schema import Task
from fedtab.federation.learner import Arrays
from fedtab.federation.validation import add_outputs


@dataclass(frozen=True)
class Objective:
    """Facts about the training rows' target.

    counts: rows per class, or all rows as one count for regression. With weights, their weight.
    centre, spread: the mean and standard deviation of a regression target.
    weighted: if rows have weights, their number and their `whole_weight`.
    """

    counts: np.ndarray
    task: Task
    centre: float = 0.0
    spread: float = 1.0
    weighted: tuple[int, ...] = ()

    @property
    def is_regression(self) -> bool:
        return self.task == "regression"

    @property
    def rows(self) -> int:
        return self.weighted[0] if self.weighted else int(self.counts.sum())

    @property
    def whole_weight(self) -> int:
        """The sum of the weights, each rounded up. It bounds sums as the number of rows would."""
        return self.weighted[1] if self.weighted else self.rows

    @property
    def mean_weight(self) -> float:
        return float(self.counts.sum() / self.rows)

    @property
    def is_binary(self) -> bool:
        return len(self.counts) == 2

    @property
    def outputs(self) -> int:
        return 1 if self.is_binary else len(self.counts)

    @property
    def intercept(self) -> np.ndarray:
        """The best constant margins. A class without rows counts as half a row, to stay finite."""
        half = self.counts[self.counts > 0].min(initial=1) / 2  # weights may be far below 1
        logs = np.log(np.maximum(self.counts, half))
        return np.diff(logs) if self.is_binary else logs - logs.mean()

    def first_margins(self, rows: int) -> np.ndarray:
        """Those of some rows before the first boosted tree."""
        return self.intercept[:, None].repeat(rows, axis=1)

    def encode(self, target: np.ndarray) -> np.ndarray:
        return (target - self.centre) / self.spread if self.is_regression else target

    def expected(self, margins: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """The value or probability that each margin stands for. `out` may be used for it."""
        if self.is_regression:
            return margins
        if self.is_binary:
            odds = np.negative(margins, out=out)
            with np.errstate(over="ignore"):
                np.exp(odds, out=odds)
            odds += 1
            return np.divide(1, odds, out=odds)
        odds = np.subtract(margins, margins.max(axis=0), out=out)
        np.exp(odds, out=odds)
        odds /= add_outputs(odds)
        return odds

    def predictions(self, expected: np.ndarray) -> np.ndarray:
        """Turn the result of `expected` into that of `Model.predict`."""
        if self.is_regression:
            return self.centre + self.spread * expected[0]
        if self.is_binary:
            return np.column_stack([1 - expected[0], expected[0]])
        return np.ascontiguousarray((expected / add_outputs(expected)).T)

    def arrays(self) -> Arrays:
        arrays = {
            "target_counts": self.counts,
            "target_scale": np.array([self.centre, self.spread]),
        }
        return arrays | ({"target_rows": np.array(self.weighted)} if self.weighted else {})

    @classmethod
    def from_arrays(cls, arrays: Arrays, task: Task) -> Self:
        centre, spread = arrays["target_scale"].tolist()
        weighted = tuple(map(int, arrays.get("target_rows", ())))
        return cls(arrays["target_counts"], task, centre, spread, weighted)
