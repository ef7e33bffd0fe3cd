"""XGBoost's losses as boosting needs them: derivatives by the margins, and the step they give."""

import math

import numpy as np
from numba import int64, uint64

from fedtab.errors import DivergedError
from fedtab.settings.trees import BoostedSettings, BoostingSettings
from fedtab.trees.compiled import kernel
from fedtab.trees.histograms import CellForm
from fedtab.trees.objective import Objective
from fedtab.trees.sums import fixed_point_unit


def largest_residual(objective: Objective) -> float:
    # The squares of a standardised target sum to the number of rows, and no learning rate up to
    # 2 raises that sum. A residual of four times its root therefore means divergence.
    return 4 * math.sqrt(objective.rows) if objective.is_regression else 1.0


def gradient_unit(objective: Objective) -> float:
    """The integer that stands for 1 in the histograms."""
    return fixed_point_unit(objective.rows, largest_residual(objective))


def largest_hessian(objective: Objective) -> float:
    return 1.0 if objective.is_regression else 0.25 if objective.is_binary else 0.5


class Gradients:
    """The negative gradients and the hessians of some rows' losses, by each output's margin.

    unit: the integer that stands for 1.
    """

    def __init__(self, objective: Objective, target: np.ndarray, unit: float) -> None:
        self._objective, self._target, self._unit = objective, target.astype(np.float64), unit
        self._terms = np.empty((2, 0, len(target)), np.int64)

    def terms(self, expected: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
        """Both as int64 [outputs, rows]. The next call reuses their memory.

        expected: `Objective.expected` of the outputs from `first` on.
        """
        objective, unit = self._objective, self._unit
        if self._terms.shape[1] != len(expected):
            self._terms = np.empty((2, *expected.shape), np.int64)
        responses, hessians = self._terms
        if objective.is_regression:
            residual = self._target - expected
            if np.abs(residual).max(initial=0) > largest_residual(objective):
                raise DivergedError("the residuals keep growing")
            responses[:], hessians[:] = residual * unit, unit
        else:
            first += objective.is_binary  # whose one output is the second class
            factor = 4 * largest_hessian(objective)
            _class_terms(self._target, expected, first, factor, unit, responses, hessians)
        return responses, hessians


@kernel("void(f8[::1], f8[:, ::1], i8, f8, f8, i8[:, ::1], i8[:, ::1])")
def _class_terms(
    target: np.ndarray,
    expected: np.ndarray,
    first: int,
    factor: float,
    unit: float,
    responses: np.ndarray,
    hessians: np.ndarray,
) -> None:
    for tree in range(len(expected)):
        shares, response, hessian = expected[tree], responses[tree], hessians[tree]
        for row in range(uint64(len(target))):
            share = shares[row]
            response[row] = int64(((target[row] == first + tree) - share) * unit)
            # A weight of at least one step tells an occupied bin from an empty one.
            hessian[row] = max(int64(factor * share * (1 - share) * unit), 1)


def cell_form(settings: BoostingSettings, objective: Objective) -> CellForm:
    unit, rows = gradient_unit(objective), objective.rows
    whole = int(math.log2(unit))  # the shift of a whole number
    shifts = 0, whole if objective.is_regression else 0
    if bits := settings.gradient_bits:
        shifts = whole - (bits - 1), whole - (0 if objective.is_regression else bits + 1)
    sizes = largest_residual(objective), largest_hessian(objective)
    # Rounding may add a step to each row's term.
    response, weight = (
        math.ceil(rows * size * unit) + (rows << shift)
        for size, shift in zip(sizes, shifts, strict=True)
    )
    return CellForm(1, shifts, (response, weight), is_signed=True)


def rounded(
    response: np.ndarray, weight: np.ndarray, form: CellForm, random: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Round terms to the form's steps, up or down so that they are right on average.

    This is the stochastic rounding of Shi et al. 2022. A row's two terms share their `random`
    uint64, so that most rows which are fitted well lose both at once, and enter no histogram.
    """
    size, weight = (
        terms + (random >> 64 - shift).view(np.int64) >> shift << shift
        for terms, shift in zip((np.abs(response), weight), form.shifts, strict=True)
    )
    return size * np.sign(response), np.maximum(weight, np.minimum(size, 1) << form.shifts[1])


def newton_steps(settings: BoostedSettings, sums: np.ndarray) -> np.ndarray:
    """The values of leaves with these sums of the two derivatives, [leaves, 2]."""
    weights = sums[:, 1:] + settings.l2  # 0 only if a round drew no row
    return settings.learning_rate * sums[:, :1] / np.where(weights, weights, 1)
