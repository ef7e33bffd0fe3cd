"""`natural`: the client column's values are sites. Each site goes whole to one client."""

import numpy as np

from fedtab.data.shares import Shares, TrainingData
from fedtab.errors import ImpossibleError


def draw_shares(data: TrainingData, clients: int, value: None, rng: np.random.Generator) -> Shares:
    if clients > data.sites:
        raise ImpossibleError(f"{clients} clients are asked for, but there are {data.sites} sites")
    # With one site each, client i is the i-th site under every seed.
    sites = np.arange(clients) if clients == data.sites else rng.permutation(data.sites)
    holds = np.zeros((data.sites, clients), np.int8)
    holds[sites, np.arange(data.sites) % clients] = 1
    return Shares(holds, by="site")
