"""`labels-K`: each client holds K classes, and a class is shared equally by its holders."""

import numpy as np

from fedtab.data.shares import Shares, TrainingData
from fedtab.errors import ImpossibleError


def draw_shares(data: TrainingData, clients: int, value: int, rng: np.random.Generator) -> Shares:
    classes = len(data.schema.classes)
    if value > classes:
        raise ImpossibleError(f"{value} classes per client are asked for, but there are {classes}")
    holds = np.zeros((classes, clients), np.int64)
    for client in range(clients):
        first = client % classes
        others = rng.choice(np.delete(np.arange(classes), first), value - 1, replace=False)
        holds[[first, *others], client] = 1
    unheld = int((holds.sum(axis=1) == 0).sum())
    note = f"{unheld} of {classes} classes have no client and are not trained on" if unheld else ""
    return Shares(holds, by="class", note=note)
