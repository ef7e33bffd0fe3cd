"""A forest's bootstrap, as hashes, so that it does not depend on who holds which row."""

import math

import numpy as np

from fedtab.randomness import hash_keys, hashes
from fedtab.trees.histograms import CellForm
from fedtab.trees.objective import Objective
from fedtab.trees.sums import fixed_point_unit

LARGEST_WEIGHT = 8
_TABLE_BITS = 16
_POISSON_CDF = np.cumsum([math.exp(-1) / math.factorial(k) for k in range(LARGEST_WEIGHT)])
_POISSON_TABLE = np.searchsorted(_POISSON_CDF, (np.arange(2**_TABLE_BITS) + 0.5) / 2**_TABLE_BITS)


def bootstrap_unit(rows: int) -> float:
    """The integer that stands for one draw of a row in the histograms."""
    # No standardised value exceeds the root of the number of rows.
    return fixed_point_unit(rows, LARGEST_WEIGHT * math.sqrt(rows))


def bootstrap_weights(seed: int, tree: int, row_id: np.ndarray) -> np.ndarray:
    """How often each row is drawn for a tree: Poisson(1), the bootstrap's limit for many rows."""
    drawn = hashes(hash_keys(seed, "bootstrap", [tree])[0], row_id)
    return _POISSON_TABLE.take((drawn >> (64 - _TABLE_BITS)).view(np.int64))


def cell_form(objective: Objective) -> CellForm:
    """Without weights, all but the responses of a regression are counts of draws."""
    unit = int(bootstrap_unit(objective.rows))
    shift, largest = unit.bit_length() - 1, LARGEST_WEIGHT * objective.rows * unit
    if objective.weighted:  # their mean is 1, but for rounding
        shift, largest = 0, 2 * largest
    if objective.is_regression:  # by Cauchy-Schwarz, since standardised values have variance 1
        return CellForm(1, (0, shift), (2 * largest, largest), is_signed=True, powers=(0.5, 1))
    return CellForm(objective.outputs, (shift, shift), (largest, largest), is_signed=False)
