"""XGBoost's losses as boosting needs them: derivatives by the margins, and the step they give."""

import math

import numpy as np
from numba import int64, uint64

from fedtab.compiled import kernel
from fedtab.errors import DivergedError
from fedtab.settings.trees import BoostedSettings, BoostingSettings
from fedtab.trees.histograms import CellForm
from fedtab.trees.objective import Objective
from fedtab.trees.sums import fixed_point_unit

_REPEAT_BITS = 28  # up to this total, whole weights are exactly repeated rows


def largest_residual(objective: Objective) -> float:
    # The squares of a standardised target sum to the number of rows, and no learning rate up to
    # 2 raises that sum. A residual of four times its root therefore means divergence.
    return 4 * math.sqrt(objective.whole_weight) if objective.is_regression else 1.0


def gradient_unit(objective: Objective) -> float:
    """The integer that stands for 1 in the histograms."""
    return fixed_point_unit(objective.whole_weight, largest_residual(objective))


def largest_hessian(objective: Objective) -> float:
    return 1.0 if objective.is_regression else 0.25 if objective.is_binary else 0.5


class Gradients:
    """The negative gradients and the hessians of some rows' losses, by each output's margin.

    unit: the integer that stands for 1.
    """

    def __init__(
        self, objective: Objective, target: np.ndarray, weight: np.ndarray | None, unit: float
    ) -> None:
        self._objective, self._target, self._weight = objective, target.astype(np.float64), weight
        self._terms, self._unit = np.empty((2, 0, len(target)), np.int64), unit
        if weight is not None:
            # Terms are weighted once they are integers, so a whole weight is exactly that many
            # rows. Huge weights would leave those integers too coarse, and lend them some bits.
            lent = max(objective.whole_weight.bit_length() - _REPEAT_BITS, 0)
            self._fraction, whole = np.modf(np.ldexp(weight, -lent))
            self._whole, self._unit = whole.astype(np.int64), math.ldexp(unit, lent)

    def terms(self, expected: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
        """Both as int64 [outputs, rows]. The next call reuses their memory.

        expected: `Objective.expected` of the outputs from `first` on.
        """
        objective, unit = self._objective, self._unit
        if self._terms.shape[1] != len(expected):
            self._terms = np.empty((2, *expected.shape), np.int64)
        responses, hessians = self._terms
        if objective.is_regression:
            responses[:], hessians[:] = self._residuals(expected) * unit, unit
        else:
            first += objective.is_binary  # whose one output is the second class
            factor = 4 * largest_hessian(objective)
            _class_terms(self._target, expected, first, factor, unit, responses, hessians)
        if self._weight is not None:
            for terms in (*responses, *hessians):
                terms[:] = terms * self._whole + (terms * self._fraction).astype(np.int64)
            np.maximum(hessians, 1, out=hessians)
        return responses, hessians

    def _residuals(self, expected: np.ndarray) -> np.ndarray:
        residuals = counted = self._target - expected
        if self._weight is not None:  # a very light row may rightly lie far out
            counted = residuals * np.minimum(self._weight, 1)
            residuals = residuals.clip(-(2**62) / self._unit, 2**62 / self._unit)
        if np.abs(counted).max(initial=0) > largest_residual(self._objective):
            raise DivergedError("the residuals keep growing")
        return residuals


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
    unit, weight = gradient_unit(objective), objective.whole_weight
    one = math.floor(math.log2(unit * objective.mean_weight))  # the shift of a typical row's 1
    is_count = objective.is_regression and not objective.weighted  # the hessian
    shifts = 0, one if is_count else 0
    if bits := settings.gradient_bits:
        finer = 0 if is_count else bits - 1 if objective.is_regression else bits + 1
        shifts = max(one - (bits - 1), 1), max(one - finer, 1)
    sizes = largest_residual(objective), largest_hessian(objective)
    # Rounding may add a step to each row's term.
    response, hessian = (
        math.ceil(weight * size * unit) + weight + (objective.rows << shift)
        for size, shift in zip(sizes, shifts, strict=True)
    )
    return CellForm(1, shifts, (response, hessian), is_signed=True)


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
