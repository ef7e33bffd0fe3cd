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
        "sum_weights": "sum",
        "mark_rows": "sum",
        "count_categories": "sum",
        "choose_columns": "nothing",
        "count_and_sum": "sum",
        "sum_squares": "sum",
    }

    def count_rows(self) -> Terms:
        """The training rows, and 1 if there are any."""
        return self.by_client(np.array([len(rows), len(rows) > 0]) for rows in self._train())

    def sum_weights(self) -> Terms:
        return self.by_client(rows.weights.sum(keepdims=True) for rows in self._train())

    def mark_rows(self, limit: np.ndarray) -> Terms:
        """A 1 for each training row, up to `limit`. The sum shows how many the largest has."""
        marks = (np.arange(int(limit)) < len(rows) for rows in self._train())
        return self.by_client(own.astype(np.int32) for own in marks)

    def count_categories(self) -> Terms:
        """For each categorical column in turn, the rows or weight of its gaps and categories."""

        def counts(rows: Rows) -> Iterator[np.ndarray]:
            for index, column in enumerate(self.schema.columns):
                if column.categories is not None:
                    values = np.nan_to_num(rows.features[:, index], nan=GAP).astype(np.int64)
                    own = np.bincount(values - GAP, rows.weight, len(column.categories) + 1)
                    yield own.astype(np.float64 if self.schema.weight else np.int64)

        return self.by_client(np.concatenate(list(counts(rows))) for rows in self._train())

    def choose_columns(self, columns: list[int] | None, bounds: np.ndarray | None) -> None:
        """Choose what the next two operations sum: see `moments`."""
        self.close_columns()
        self._is_target, self._bounds = columns is None, bounds
        self._chosen = np.array([0] if columns is None else columns, np.int64)

    def count_and_sum(self) -> Terms:
        """The number of values and their weighted sum. Then, if rows have weights, their weight."""

        def term(rows: Rows) -> np.ndarray:
            total = np.zeros((3, len(self._chosen)))
            for block, counted, weights in self._blocks(rows):
                values = np.where(counted, block, 0) * weights
                total += counted.sum(0), values.sum(0), (counted * weights).sum(0)
            return total if self.schema.weight else total[:2]

        return self.by_client(map(term, self._train()))

    def sum_squares(self, mean: np.ndarray) -> Terms:
        def term(rows: Rows) -> np.ndarray:
            total = np.zeros(len(self._chosen))
            for block, counted, weights in self._blocks(rows):
                total += (np.square(np.where(counted, block - mean, 0)) * weights).sum(0)
            return total

        return self.by_client(map(term, self._train()))

    def _train(self) -> Iterator[Rows]:
        return (shard.train for shard in self.cohort.shards)

    def _blocks(self, rows: Rows) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The open columns' values, which of them count, and the rows' weights [rows, 1]."""
        table, bounds = rows.target[:, None] if self._is_target else rows.features, self._bounds
        all_weights = rows.weights[:, None]
        step = max(1, BLOCK_CELLS // max(1, len(self._chosen)))
        for first in range(0, len(table), step):
            block = table[first : first + step].take(self._chosen, axis=1).astype(np.float64)
            weights = all_weights[first : first + step]
            if bounds is None:
                yield block, ~np.isnan(block), weights
            else:
                yield block, (bounds[0] <= block) & (block <= bounds[1]), weights
