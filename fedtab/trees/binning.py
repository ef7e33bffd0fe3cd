"""The map from features to uint8 bins that all clients agree on before the first tree.

A numeric column's cuts are found from counts alone. The server holds the ranges of float32 values
that contain rows. In each step it divides the fullest ranges in 16 and asks how many rows lie below
the new edges. Counts add up over clients, so the cuts are the same for every division of the rows.
"""

from collections.abc import Callable, Sequence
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
    count_below: Callable[[list[np.ndarray]], np.ndarray],
    rows: Sequence[int],
    bins: int,
    fewest_rows: int = 0,
) -> list[np.ndarray]:
    """Fewer than `bins` ascending float32 cuts for each column. A cut's own value lies below it.

    With at most `bins` distinct values, each gets a bin. Otherwise bins are about equally full.
    count_below: given edges for each column, how many of its values are less than each, end to end.
    rows: the values that each column has.
    fewest_rows: a range with fewer values is not searched further, so that they stay unknown.
    """
    searches = [_Ranges(count, bins, fewest_rows) for count in rows]
    for _ in range(_STEPS):
        edges = [search.divide() for search in searches]
        ends = np.cumsum([len(own) for own in edges])
        if not ends.any():
            break
        for search, counts in zip(searches, np.split(count_below(edges), ends[:-1]), strict=True):
            search.take(counts)
    return [search.cuts() for search in searches]


class _Ranges:
    """The ranges of keys in which a column has values. Each step divides the fullest ones."""

    def __init__(self, rows: int, bins: int, fewest_rows: int) -> None:
        # Each range is (first key, keys, rows in it, rows below it).
        self._ranges = np.array([[-(2**31)], [2**32], [rows], [0]], np.int64)
        self._bins, self._fewest_rows = bins, max(fewest_rows, 1)

    def divide(self) -> np.ndarray:
        """Return the edges below which `take` needs the counts."""
        counts = self._ranges[2]
        # The number in the lowest bits makes equally full ranges compare in a fixed way.
        fullness = (counts << 20) + np.arange(len(counts))
        is_among_fullest = fullness >= np.sort(fullness)[-self._bins :][0]
        self._is_chosen = is_among_fullest & (counts >= self._fewest_rows)
        first, size = self._ranges[:2, self._is_chosen, None]
        self._edges = first + size // _PARTS * np.arange(_PARTS)
        return _value(self._edges[:, 1:].ravel())

    def take(self, answers: np.ndarray) -> None:
        size, counts, below = self._ranges[1:, self._is_chosen, None]
        below_edges = np.hstack([below, answers.reshape(-1, _PARTS - 1), below + counts])
        found = self._edges, size // _PARTS, np.diff(below_edges), below_edges[:, :-1]
        parts = np.stack(np.broadcast_arrays(*found))
        self._ranges = np.hstack([self._ranges[:, ~self._is_chosen], parts[:, parts[2] > 0]])

    def cuts(self) -> np.ndarray:
        first, size, counts = self._ranges[:3, np.argsort(self._ranges[0])]
        starts_bin = np.flatnonzero(np.diff(_group(counts, self._bins))) + 1
        below = _value(first[starts_bin - 1] + size[starts_bin - 1] - 1)
        above = _value(first[starts_bin])
        middle = ((below.astype(np.float64) + above) / 2).astype(np.float32)
        return np.where(middle < above, middle, below)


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
