"""The map from features to uint8 bins that all clients agree on before the first tree."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedtab.data.schema import Schema
from fedtab.federation.learner import Arrays

MISSING = 0  # the bin of a gap, and of a category that no training row has
_ROWS_AT_ONCE = 4096  # keeps the rows in the processor's cache while their columns are binned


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
