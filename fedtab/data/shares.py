"""A partition as each client's share of the rows.

The shares are drawn once, and then divide the training, validation and test rows alike.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fedtab.data.schema import Rows, Schema

NO_CLIENT = -1


@dataclass(frozen=True)
class TrainingData:
    """All that a partitioner may see: the training rows, and how many sites there are."""

    schema: Schema
    rows: Rows
    sites: int

    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.rows.target, minlength=len(self.schema.classes))


@dataclass(frozen=True)
class Shares:
    """How the rows of each stratum, such as a class, are divided among the clients.

    proportions: integers [strata, clients]. A stratum whose proportions are all zero goes to no
        client.
    by: what defines a stratum: "class", "site", "all" for a single stratum, or a function of the
        rows.
    distort: changes the training and validation features of the client with the given index.
    note: how this draw departs from the partition's usual definition, for the manifest and the
        record.
    """

    proportions: np.ndarray
    by: str | Callable[[Rows], np.ndarray] = "all"
    distort: Callable[[np.ndarray, int], np.ndarray] = lambda features, client: features
    note: str = ""


def assign_rows(
    stratum: np.ndarray, proportions: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return each row's client. Proportions that add up to a stratum's size are met exactly."""
    owner = np.full(len(stratum), NO_CLIENT)
    order = np.lexsort([rng.permutation(len(stratum)), stratum])
    starts = np.searchsorted(stratum[order], np.arange(len(proportions) + 1))
    for start, stop, weights in zip(starts[:-1], starts[1:], proportions, strict=True):
        if total := weights.sum():
            # Rounding at a random point favours no client when rows are few.
            ends = (np.cumsum(weights) * (stop - start) + rng.integers(total)) // total
            owner[order[start:stop]] = np.repeat(np.arange(len(weights)), np.diff(ends, prepend=0))
    return owner
