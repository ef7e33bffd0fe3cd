"""A forest's random choices, as hashes, so that they do not depend on who holds which row."""

import math

import numpy as np

from fedtab.randomness import stream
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
    hashes = _hash(seed, "bootstrap", tree, row_id)
    return _POISSON_TABLE.take((hashes >> (64 - _TABLE_BITS)).view(np.int64))


def sample_columns(
    seed: int, tree: int, columns: int, count: int, places: np.ndarray
) -> np.ndarray:
    """Draw `count` of the columns for the node at each place, as ascending [nodes, count]."""
    hashes = _hash(seed, "columns", tree, places[:, None] * columns + np.arange(columns))
    return np.sort(hashes.argpartition(count - 1, axis=1)[:, :count], axis=1)


def _hash(seed: int, purpose: str, tree: int, numbers: np.ndarray) -> np.ndarray:
    """SplitMix64 (Steele et al. 2014) at the given positions: distinct numbers never collide."""
    state = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    state += stream(seed, purpose, tree).integers(2**64, dtype=np.uint64)
    state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> 31)
