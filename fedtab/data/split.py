"""The split into training, validation and test rows, which the seed alone fixes."""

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
    rng = stream(seed, "split")
    _, first_row, group_of_row = np.unique(table.group, return_index=True, return_inverse=True)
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
    return part[group_of_row]
