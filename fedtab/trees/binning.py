"""The map from features to uint8 bins that all clients agree on before the first tree.

A numeric column's cuts are found from counts alone. The server holds the ranges of float32 values
that contain rows. In each step it divides the fullest ranges in 16 and asks how many rows lie below
the new edges. Counts add up over clients, so the cuts are the same for every division of the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedtab.data.schema import Schema
from fedtab.federation.learner import Arrays

MISSING = 0  # the bin of a gap, and of a category that no training row has
_ROWS_AT_ONCE = 4096  # keeps the rows in the processor's cache while their columns are binned
_PARTS = 16
_STEPS = 8  # 16**8 = 2**32: enough to narrow a range down to one float32
_INFINITY_KEY = 0x7F800000


@dataclass(frozen=True)
class ColumnBins:
    """How one column of the table is binned.

    table: float32. For a numeric column, its cuts: bin 1 + i holds cuts[i - 1] < x <= cuts[i].
        For a categorical one, the bin of each category.
    """

    index: int
    is_categorical: bool
    table: np.ndarray

    @property
    def width(self) -> int:
        """The number of bins, `MISSING` included."""
        return int(self.table.max(initial=0)) + 1 if self.is_categorical else len(self.table) + 2

    def apply(self, values: np.ndarray) -> np.ndarray:
        is_gap = np.isnan(values)
        if self.is_categorical:
            codes = np.where(is_gap, len(self.table), values).astype(np.intp)
            return np.append(self.table, MISSING)[codes]
        return np.where(is_gap, MISSING, np.searchsorted(self.table, values) + 1)


def category_bins(counts: np.ndarray, bins: int) -> np.ndarray:
    """Give the commonest categories a bin each. If there are too many, the rest share the last."""
    table = np.empty(len(counts), np.float32)
    table[np.argsort(-counts, kind="stable")] = np.minimum(np.arange(1, len(counts) + 1), bins)
    table[counts == 0] = MISSING
    return table


@dataclass(frozen=True)
class Binning:
    """The columns that trees may split on. Trees number them by their position here."""

    columns: tuple[ColumnBins, ...]

    @property
    def widths(self) -> np.ndarray:
        return np.array([column.width for column in self.columns], np.int64)

    @property
    def is_categorical(self) -> np.ndarray:
        return np.array([column.is_categorical for column in self.columns])

    def apply(self, *tables: np.ndarray) -> np.ndarray:
        """Bin some `Rows.features`, laid end to end, into uint8 [rows, columns]."""
        bins = np.empty((sum(map(len, tables)), len(self.columns)), np.uint8)
        done = 0
        for table in tables:
            for start in range(0, len(table), _ROWS_AT_ONCE):
                features = table[start : start + _ROWS_AT_ONCE]
                rows = bins[done : done + len(features)]
                for position, column in enumerate(self.columns):
                    rows[:, position] = column.apply(features[:, column.index])
                done += len(features)
        return bins

    def arrays(self) -> Arrays:
        return {
            "bin_columns": np.array([column.index for column in self.columns], np.int32),
            "bin_table_sizes": np.array([len(column.table) for column in self.columns], np.int32),
            "bin_tables": np.concatenate([column.table for column in self.columns]),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, schema: Schema) -> Self:
        tables = np.split(arrays["bin_tables"], np.cumsum(arrays["bin_table_sizes"])[:-1])
        return cls(
            tuple(
                ColumnBins(index, schema.columns[index].is_categorical, table)
                for index, table in zip(arrays["bin_columns"].tolist(), tables, strict=True)
            )
        )


def find_cuts(
    count_below: Callable[[np.ndarray], np.ndarray], rows: int, bins: int, fewest_rows: int = 0
) -> np.ndarray:
    """Return fewer than `bins` ascending float32 cuts; a value equal to a cut lies below it.

    `count_below(edges)` tells how many of the column's `rows` values are less than each edge.
    With at most `bins` distinct values, each gets a bin. Otherwise bins are about equally full.
    A range with under `fewest_rows` values is not searched further, so they stay unknown.
    """
    if rows == 0:
        return np.empty(0, np.float32)
    first, size, counts = _occupied_ranges(count_below, rows, bins, fewest_rows)
    starts_bin = np.flatnonzero(np.diff(_group(counts, bins))) + 1
    below = _value(first[starts_bin - 1] + size[starts_bin - 1] - 1)
    above = _value(first[starts_bin])
    middle = ((below.astype(np.float64) + above) / 2).astype(np.float32)
    return np.where(middle < above, middle, below)


def _occupied_ranges(
    count_below: Callable[[np.ndarray], np.ndarray], rows: int, bins: int, fewest_rows: int
) -> np.ndarray:
    """Return the first key, the number of keys and the rows of each range, as [3, ranges]."""
    # Each range is (first key, keys, rows in it, rows below it).
    ranges = np.array([[-(2**31)], [2**32], [rows], [0]], np.int64)
    for _ in range(_STEPS):
        counts = ranges[2]
        # The number in the lowest bits makes equally full ranges compare in a fixed way.
        fullness = (counts << 20) + np.arange(len(counts))
        is_chosen = (fullness >= np.sort(fullness)[-bins:][0]) & (counts >= fewest_rows)
        if not is_chosen.any():
            break
        first, size, counts, below = ranges[:, is_chosen, None]
        size = size // _PARTS
        edges = first + size * np.arange(_PARTS)
        answers = count_below(_value(edges[:, 1:].ravel())).reshape(len(edges), -1)
        below_edges = np.hstack([below, answers, below + counts])
        parts = np.stack(
            np.broadcast_arrays(edges, size, np.diff(below_edges), below_edges[:, :-1])
        )
        ranges = np.hstack([ranges[:, ~is_chosen], parts[:, parts[2] > 0]])
    return ranges[:3, np.argsort(ranges[0])]


def _group(counts: np.ndarray, bins: int) -> np.ndarray:
    """Number the ranges by bin. A very common value takes one bin; the rest share the others."""
    if len(counts) <= bins:
        return np.arange(len(counts))
    fullest = np.sort(counts)[::-1][:bins]
    rows_left = counts.sum() - (np.cumsum(fullest) - fullest)
    rows_per_bin = (rows_left / (bins - np.arange(bins))).min()
    capped = np.minimum(counts, rows_per_bin)
    return (np.cumsum(capped) - capped / 2) // rows_per_bin


def _value(keys: np.ndarray) -> np.ndarray:
    """Keys number the float32 values in ascending order, with key 0 for both zeros."""
    magnitude = np.minimum(np.abs(keys), _INFINITY_KEY).astype(np.int32).view(np.float32)
    return np.where(keys < 0, -magnitude, magnitude)
