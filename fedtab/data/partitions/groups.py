"""`groups-SHARE`: two groups of classes, each mostly with one half of the clients (Tang).

Even-numbered clients share SHARE of the odd-numbered classes' rows and the remainder of the other
classes' rows; odd-numbered clients the reverse. 1 is disjoint, and 0.5 no skew.
"""

import numpy as np

from fedtab.data.shares import Shares, TrainingData

PARTS = 10_000  # shares are integers


def draw_shares(data: TrainingData, clients: int, value: float, rng: np.random.Generator) -> Shares:
    if clients == 1:
        return Shares(np.ones((1, 1), np.int64))
    side = np.arange(clients) % 2
    is_at_home = np.arange(len(data.schema.classes))[:, None] % 2 != side
    home = round(value * PARTS)
    # A half's share is divided by its size. Multiplying by the other half's size gives the same
    # proportions in integers.
    proportions = np.where(is_at_home, home, PARTS - home) * np.bincount(side)[1 - side]
    return Shares(proportions, by="class")
