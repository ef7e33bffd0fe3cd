"""`natural`: the client column's values are dealt to the clients, and none is divided."""

import numpy as np

from fedtab.data.allotment import Allotment, Pool
from fedtab.errors import ImpossibleError


def allot(pool: Pool, clients: int, value: None, rng: np.random.Generator) -> Allotment:
    if clients > pool.sites:
        raise ImpossibleError(f"{clients} clients are asked for, but there are {pool.sites} sites")
    # With one site each, client i is the i-th site under every seed.
    sites = np.arange(clients) if clients == pool.sites else rng.permutation(pool.sites)
    holds = np.zeros((pool.sites, clients), np.int8)
    holds[sites, np.arange(pool.sites) % clients] = 1
    return Allotment(holds, by="site")
