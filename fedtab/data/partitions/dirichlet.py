"""`dirichlet-BETA`: each class is divided by its own Dirichlet draw."""

import numpy as np

from fedtab.data.partitions.draws import dirichlet_counts, draw_with_minimum
from fedtab.data.shares import Shares, TrainingData


def draw_shares(data: TrainingData, clients: int, value: float, rng: np.random.Generator) -> Shares:
    class_sizes = data.class_sizes()

    def draw() -> np.ndarray:
        counts = np.zeros((len(class_sizes), clients), np.int64)
        held = np.zeros(clients, np.int64)
        for label in np.flatnonzero(class_sizes):
            # NIID-Bench's balancing: a client that has its fair share gets no further class.
            takers = np.flatnonzero(held * clients < len(data.rows))
            counts[label, takers] = dirichlet_counts(class_sizes[label], len(takers), value, rng)
            held += counts[label]
        return counts

    counts, note = draw_with_minimum(draw, rng)
    return Shares(counts, by="class", note=note)
