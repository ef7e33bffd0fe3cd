"""`quantity-BETA`: random parts whose sizes follow one Dirichlet draw."""

import numpy as np

from fedtab.data.allotment import Allotment, Pool
from fedtab.data.partitions.draws import dirichlet_counts, draw_with_minimum


def allot(pool: Pool, clients: int, value: float, rng: np.random.Generator) -> Allotment:
    def draw() -> np.ndarray:
        return dirichlet_counts(len(pool.rows), clients, value, rng)[np.newaxis]

    counts, note = draw_with_minimum(draw, rng)
    return Allotment(counts, note=note)
