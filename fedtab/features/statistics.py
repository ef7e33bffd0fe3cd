"""Client code: the sums from which the server derives the encoding and the batch size."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from fedtab.data.schema import Rows
from fedtab.features.encoding import BLOCK_CELLS, GAP
from fedtab.features.value_counts import ValueCounts
from fedtab.federation.client import Operations, Terms


class ColumnStatistics(ValueCounts):
    """Each client gives a term of its own, since a sum of floats depends on how it is grouped."""

    operations: ClassVar[Operations] = {
        **ValueCounts.operations,
        "count_rows": "sum",
        "mark_rows": "sum",
        "count_categories": "sum",
        "choose_columns": "nothing",
        "count_and_sum": "sum",
        "sum_squares": "sum",
    }

    def count_rows(self) -> Terms:
        """The training rows, and 1 if there are any."""
        return self.by_client(np.array([len(rows), len(rows) > 0]) for rows in self._train())

    def mark_rows(self, limit: np.ndarray) -> Terms:
        """A 1 for each training row, up to `limit`. The sum shows how many the largest has."""
        marks = (np.arange(int(limit)) < len(rows) for rows in self._train())
        return self.by_client(own.astype(np.int32) for own in marks)

    def count_categories(self) -> Terms:
        """For each categorical column in turn, its gaps and then each category."""

        def counts(rows: Rows) -> Iterator[np.ndarray]:
            for index, column in enumerate(self.schema.columns):
                if column.categories is not None:
                    values = np.nan_to_num(rows.features[:, index], nan=GAP).astype(np.int64)
                    yield np.bincount(values - GAP, minlength=len(column.categories) + 1)

        return self.by_client(np.concatenate(list(counts(rows))) for rows in self._train())

    def choose_columns(self, columns: list[int] | None, bounds: np.ndarray | None) -> None:
        """Choose what the next two operations sum: see `moments`."""
        self.close_columns()
        self._is_target, self._bounds = columns is None, bounds
        self._columns = np.array([0] if columns is None else columns, np.int64)

    def count_and_sum(self) -> Terms:
        def term(rows: Rows) -> np.ndarray:
            total = np.zeros((2, len(self._columns)))
            for block, counted in self._blocks(rows):
                total += counted.sum(0), np.where(counted, block, 0).sum(0)
            return total

        return self.by_client(map(term, self._train()))

    def sum_squares(self, mean: np.ndarray) -> Terms:
        def term(rows: Rows) -> np.ndarray:
            total = np.zeros(len(self._columns))
            for block, counted in self._blocks(rows):
                total += np.square(np.where(counted, block - mean, 0)).sum(0)
            return total

        return self.by_client(map(term, self._train()))

    def _train(self) -> Iterator[Rows]:
        return (shard.train for shard in self.cohort.shards)

    def _blocks(self, rows: Rows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The open columns' values, and which of them count."""
        table, bounds = rows.target[:, None] if self._is_target else rows.features, self._bounds
        step = max(1, BLOCK_CELLS // max(1, len(self._columns)))
        for first in range(0, len(table), step):
            block = table[first : first + step].take(self._columns, axis=1).astype(np.float64)
            if bounds is None:
                yield block, ~np.isnan(block)
            else:
                yield block, (bounds[0] <= block) & (block <= bounds[1])
