"""Client code: the counts from which `fedtab.features.cuts` finds the cuts."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from fedtab.features.cuts import Ranges, fixed_weights, inner_edges
from fedtab.federation.client import Client, Operations, Shard, Terms


class ValueCounts(Client):
    """Every reply is an exact sum over rows. So the clients' rows are laid end to end as one group,
    and a thousand clients cost no more than one. Under masks, each client is a group of its own.
    """

    operations: ClassVar[Operations] = dict.fromkeys(
        ("open_columns", "weigh_columns", "count_below"), "sum"
    )

    @cached_property
    def groups(self) -> list[Sequence[Shard]]:
        shards = self.cohort.shards
        return [[shard] for shard in shards] if self.is_masked else [shards]

    def by_group(self, terms: Iterable[np.ndarray]) -> Terms:
        return self.by_client(terms) if self.is_masked else next(iter(terms))

    def open_columns(self, columns: list[int]) -> Terms:
        """Count the values of some numeric columns, and make them the subject of `count_below`.

        If rows have weights, a second row has the sums of those, each rounded up.
        """
        self._columns = columns
        if self.schema.weight:
            return self.by_group(
                np.array([_count_and_weigh(group, c) for c in columns]).T for group in self.groups
            )
        self._sorted = [
            [_Sorted(np.sort(present_values(g, c))) for c in columns] for g in self.groups
        ]
        return self.by_group(np.array([[column.total for column in own]]) for own in self._sorted)

    def weigh_columns(self, shift: int, row_bits: int) -> Terms:
        """From now on, a row counts as its `fixed_weights`, followed by `row_bits` that hold 1."""
        self._sorted = []
        for group in self.groups:
            counts = (fixed_weights(train_weights(group), shift) << row_bits) + 1
            self._sorted.append([_Sorted.of(train_values(group, c), counts) for c in self._columns])
        return self.by_group(np.array([column.total for column in own]) for own in self._sorted)

    def count_below(self, size: int, ranges: list[Ranges]) -> Terms:
        """size: the bytes in which any total fits."""
        edges = [inner_edges(*own) for own in ranges]

        def counts(columns: list[_Sorted]) -> np.ndarray:
            pairs = zip(columns, edges, strict=True)
            return np.concatenate([column.below(own).astype(f"u{size}") for column, own in pairs])

        return self.by_group(map(counts, self._sorted))

    def close_columns(self) -> None:
        self._sorted = []


class _Sorted:
    """One column's values. All columns are open at once, so repeated ones are held only once.

    below: the count before each value and after the last, unless each counts 1.
    """

    def __init__(self, values: np.ndarray, below: np.ndarray | None = None) -> None:
        self._values, self._below = values, below
        self.total = len(values) if below is None else below[-1]
        is_new = values[1:] != values[:-1]
        if 3 * np.count_nonzero(is_new) + 3 < len(values):  # a count takes twice a value's room
            starts = np.concatenate([[0], np.flatnonzero(is_new) + 1, [len(values)]])
            self._values = values[starts[:-1]]
            self._below = starts if below is None else below[starts]

    @classmethod
    def of(cls, values: np.ndarray, counts: np.ndarray) -> Self:
        order = values.argsort()[: np.count_nonzero(~np.isnan(values))]
        return cls(values[order], np.append(0, counts[order].cumsum()))

    def below(self, edges: np.ndarray) -> np.ndarray:
        places = self._values.searchsorted(edges)
        return places if self._below is None else self._below[places]


def _count_and_weigh(group: Sequence[Shard], column: int) -> tuple[int, int]:
    weights = train_weights(group)[~np.isnan(train_values(group, column))]
    return len(weights), fixed_weights(weights, 0).sum()


def train_weights(group: Sequence[Shard]) -> np.ndarray:
    return np.concatenate([shard.train.weights for shard in group])


def train_values(group: Sequence[Shard], column: int) -> np.ndarray:
    return np.concatenate([shard.train.features[:, column] for shard in group])


def present_values(group: Sequence[Shard], column: int) -> np.ndarray:
    values = train_values(group, column)
    return values[~np.isnan(values)]
