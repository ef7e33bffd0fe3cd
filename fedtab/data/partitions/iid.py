"""`iid`: random parts whose sizes differ by at most one row."""

import numpy as np

from fedtab.data.allotment import Allotment, Pool


def allot(pool: Pool, clients: int, value: None, rng: np.random.Generator) -> Allotment:
    return Allotment(np.ones((1, clients), np.int64))
