"""MOON: a row's representation is drawn to the global model's, and away from the previous one's.

Li, He and Song, Model-Contrastive Federated Learning. At mu = 0 it is FedAvg.
For unit vectors z, z_global and z_previous, the paper's contrastive loss is
softplus(z . (z_previous - z_global) / temperature). Both reference models are frozen, so that
difference is computed once per row and round, not by two more forward passes at every step.
"""

import torch
from torch import Tensor
from torch.nn import functional

from fedtab.nets.algorithms.fedavg import FedAvg
from fedtab.nets.own_rows import on_own_rows
from fedtab.nets.stacks import Stack
from fedtab.settings.algorithms import MoonSettings

_SHORTEST = 1e-8  # as in torch's cosine_similarity


class Moon(FedAvg):
    settings: MoonSettings

    def start(self, model: Tensor) -> None:
        clients, rows = self.trainer.clients, len(self.trainer.examples.inputs)
        self.memory["previous"] = model.new_zeros(clients, len(model))
        self.memory["has_previous"] = model.new_zeros(clients, dtype=torch.bool)
        self.away = model.new_empty(rows, self.trainer.stacked.head.inputs)

    def train_locally(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        self._find_directions(stack, model)
        trained = self.trainer.train(stack, model, number, penalty=self._contrast)
        self.memory["previous"][stack.clients] = trained
        self.memory["has_previous"][stack.clients] = True
        return trained

    def _find_directions(self, stack: Stack, model: Tensor) -> None:
        # In a client's first round the global model stands in, and the two terms cancel.
        known = self.memory["has_previous"][stack.clients, None]
        previous = torch.where(known, self.memory["previous"][stack.clients], model)
        stacked, examples = self.trainer.stacked, self.trainer.examples
        for rows, z, _ in on_own_rows(stacked, previous, stack.clients, examples):
            self.away[rows] = _unit(z)
        for rows, z, _ in on_own_rows(stacked, model.expand_as(previous), stack.clients, examples):
            self.away[rows] = (self.away[rows] - _unit(z)) / self.settings.temperature

    def _contrast(self, z: Tensor, rows: Tensor) -> Tensor:
        lengths = torch.linalg.vector_norm(z, dim=1).clamp(min=_SHORTEST)
        alignment = (z * self.away.index_select(0, rows)).sum(1) / lengths
        return self.settings.mu * functional.softplus(alignment).mean()


def _unit(z: Tensor) -> Tensor:
    return functional.normalize(z, eps=_SHORTEST)


ALGORITHM = Moon
