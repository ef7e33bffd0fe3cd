"""MOON: a row's representation is drawn to the global model's, and away from the previous one's.

Li, He and Song, Model-Contrastive Federated Learning. At mu = 0 it is FedAvg.
For unit vectors z, z_global and z_previous, the paper's contrastive loss is
softplus(z . (z_previous - z_global) / temperature). Both reference models are frozen, so that
difference is computed once per row and round, not by two more forward passes at every step.
"""

import torch
from torch import Tensor
from torch.nn import functional

from fedtab.nets.algorithms.fedavg import Algorithm
from fedtab.nets.stack.examples import on_own_rows
from fedtab.nets.stack.stacks import Stack
from fedtab.settings.algorithms import MoonSettings

_SHORTEST = 1e-8  # as in torch's cosine_similarity


class Moon(Algorithm):
    settings: MoonSettings

    def start_client(self, model: Tensor) -> None:
        previous = self.memory["previous"] = self.trainer.for_each_client(model)
        self.memory["has_previous"] = model.new_zeros(len(previous), dtype=torch.bool)
        self.away = model.new_empty(len(self.trainer.examples.inputs), self.stacked.head.inputs)

    def train_locally(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        self._find_directions(stack, model)
        trained = self.trainer.train(stack, model, number, penalty=self._contrast)
        self.memory["previous"][stack.places] = trained
        self.memory["has_previous"][stack.places] = True
        return trained

    def _find_directions(self, stack: Stack, model: Tensor) -> None:
        # In a client's first round the global model stands in, and the two terms cancel.
        known = self.memory["has_previous"][stack.places, None]
        previous = torch.where(known, self.memory["previous"][stack.places], model)
        stacked, examples = self.stacked, self.trainer.examples
        for rows, z, _ in on_own_rows(stacked, previous, stack.places, examples):
            self.away[rows] = _unit(z)
        for rows, z, _ in on_own_rows(stacked, model.expand_as(previous), stack.places, examples):
            self.away[rows] = (self.away[rows] - _unit(z)) / self.settings.temperature

    def _contrast(self, z: Tensor, rows: Tensor) -> Tensor:
        lengths = torch.linalg.vector_norm(z, dim=1).clamp(min=_SHORTEST)
        alignment = (z * self.away.index_select(0, rows)).sum(1) / lengths
        return self.settings.mu * functional.softplus(alignment).mean()


def _unit(z: Tensor) -> Tensor:
    return functional.normalize(z, eps=_SHORTEST)


ALGORITHM = Moon
