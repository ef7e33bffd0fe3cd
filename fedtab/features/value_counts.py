"""Client code: the counts from which `fedtab.features.cuts` finds the cuts."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from fedtab.features.cuts import Ranges, inner_edges
from fedtab.federation.client import Client, Operations, Shard, Terms


class ValueCounts(Client):
    """Every reply is an exact sum over rows. So the clients' rows are laid end to end as one group,
    and a thousand clients cost no more than one. Under masks, each client is a group of its own.
    """

    operations: ClassVar[Operations] = {"open_columns": "sum", "count_below": "sum"}

    @cached_property
    def groups(self) -> list[Sequence[Shard]]:
        shards = self.cohort.shards
        return [[shard] for shard in shards] if self.is_masked else [shards]

    def by_group(self, terms: Iterable[np.ndarray]) -> Terms:
        return self.by_client(terms) if self.is_masked else next(iter(terms))

    def open_columns(self, columns: list[int]) -> Terms:
        """Count the values of some numeric columns, and make them the subject of `count_below`."""
        self._sorted = [[_Sorted(group, c) for c in columns] for group in self.groups]
        return self.by_group(np.array([column.count for column in own]) for own in self._sorted)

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
    """One column's values. All columns are open at once, so repeated ones are held only once."""

    def __init__(self, group: Sequence[Shard], column: int) -> None:
        self._values = values = np.sort(present_values(group, column))
        self.count, self._below = len(values), None
        is_new = values[1:] != values[:-1]
        if 3 * np.count_nonzero(is_new) + 3 < len(values):  # a count takes twice a value's room
            self._below = np.concatenate([[0], np.flatnonzero(is_new) + 1, [len(values)]])
            self._values = values[self._below[:-1]]

    def below(self, edges: np.ndarray) -> np.ndarray:
        places = self._values.searchsorted(edges)
        return places if self._below is None else self._below[places]


def present_values(group: Sequence[Shard], column: int) -> np.ndarray:
    values = np.concatenate([shard.train.features[:, column] for shard in group])
    return values[~np.isnan(values)]
