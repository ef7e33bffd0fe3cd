"""The split into training, validation and test rows, which the seed alone fixes."""

from dataclasses import replace

import numpy as np

from fedtab.data.table import Table
from fedtab.randomness import stream

TRAIN, VALID, TEST = range(3)
TEST_EVERY = 5
VALID_EVERY = 10  # of the rows that are not test rows


def split(table: Table, seed: int) -> np.ndarray:
    """Return TRAIN, VALID or TEST for each row.

    The split is a systematic sample. Groups are shuffled and sorted by class and site, and every
    n-th is taken from a random start. So each class, and each site's part of it, gets the right
    shares to within one group, however small it is.
    """
    _, first_row, group_of_row = np.unique(table.group, return_index=True, return_inverse=True)
    return _split_groups(table, first_row, stream(seed, "split"))[group_of_row]


def split_per_site(table: Table, seed: int) -> np.ndarray:
    """The same for each site by itself, so that a site's parts don't depend on the other sites.

    A group with rows at several sites is split with the site of its first row.
    """
    _, first_row, group_of_row = np.unique(table.group, return_index=True, return_inverse=True)
    part, site = np.empty(len(first_row), np.int64), table.site[first_row]
    alone = replace(table, site=np.zeros_like(table.site))
    for number in np.unique(site).tolist():
        rng = stream(seed, "split", number)
        part[site == number] = _split_groups(alone, first_row[site == number], rng)
    return part[group_of_row]


def _split_groups(table: Table, first_row: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # Sites in a fixed order would tie the same small sites together under every seed.
    site_rank = rng.permutation(table.site.max() + 1)
    keys = [rng.permutation(len(first_row)), site_rank[table.site[first_row]]]
    if table.schema.task == "classification":
        keys.append(table.rows.target[first_row])
    order = np.lexsort(keys)
    part = np.full(len(order), TRAIN)
    for name, every in ((TEST, TEST_EVERY), (VALID, VALID_EVERY)):
        order = order[part[order] == TRAIN]
        part[order[rng.integers(every) :: every]] = name
    return part
