"""Client code: the counts from which `fedtab.features.cuts` finds the cuts."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from fedtab.federation.client import Client, Operations, Shard, Terms


class ValueCounts(Client):
    """Every reply is an int64 sum over rows. So the clients' rows are laid end to end as one group,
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
        self.close_columns()  # frees the last ones first
        for group in self.groups:
            self._sorted_values.append([np.sort(present_values(group, c)) for c in columns])
        return self.by_group(np.array([*map(len, own)]) for own in self._sorted_values)

    def count_below(self, edges: list[np.ndarray]) -> Terms:
        return self.by_group(
            np.concatenate([*map(np.searchsorted, own, edges)]) for own in self._sorted_values
        )

    def close_columns(self) -> None:
        self._sorted_values: list[list[np.ndarray]] = []


def present_values(group: Sequence[Shard], column: int) -> np.ndarray:
    values = np.concatenate([shard.train.features[:, column] for shard in group])
    return values[~np.isnan(values)]
