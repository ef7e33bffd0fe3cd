"""`quantity-BETA`: random parts whose sizes follow one Dirichlet draw."""

import numpy as np

from fedtab.data.partitions.draws import dirichlet_counts, draw_with_minimum
from fedtab.data.shares import Shares, TrainingData


def draw_shares(data: TrainingData, clients: int, value: float, rng: np.random.Generator) -> Shares:
    def draw() -> np.ndarray:
        return dirichlet_counts(len(data.rows), clients, value, rng)[np.newaxis]

    counts, note = draw_with_minimum(draw, rng)
    return Shares(counts, note=note)
