"""PartialFed: a client starts each layer from the global model or from its own previous one.

Sun et al., PartialFed: Cross-Domain Personalized Federated Learning via Partial Initialization.
It trains and uploads every layer, so with no personal layer this is FedAvg. Its personal model is
the mix that it would start the next round from.

The adaptive schedule is fedtab's own. A client has a logit per layer for "global". In each round it
first trains these for an epoch, on mixes drawn by Gumbel-softmax at the temperature
1 / sqrt(round), and then trains the weights from the mix without noise.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from fedtab.nets.algorithms.personal.base import Personal
from fedtab.nets.stack.optimizers import Adam
from fedtab.nets.stack.stacks import Stack
from fedtab.nets.stack.trainer import LocalModels
from fedtab.randomness import stream
from fedtab.settings.algorithms import PartialFedSettings

LOGIT_RATE = 0.01


class PartialFed(Personal):
    settings: PartialFedSettings
    has_global_model = True

    def start_client(self, model: Tensor) -> None:
        self.memory["previous"] = self.trainer.for_each_client(model)
        stacked, clients = self.stacked, len(self.memory["previous"])
        self.memory["has_previous"] = model.new_zeros(clients, 1, dtype=torch.bool)
        if self.settings.personal_layers == "adaptive":
            self.memory["logits"] = model.new_zeros(clients, len(stacked.layers))
            self.layer_of = stacked.layer_of.to(model.device)
        else:
            self.is_personal = stacked.mask(self.settings.personal_layers).to(model.device)

    def train_locally(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        if "logits" in self.memory:
            self._train_logits(replace(stack, epochs=1), model, number)
        trained = self.trainer.train(stack, self.personalise(stack, model, number), number)
        self.memory["previous"][stack.places] = trained
        self.memory["has_previous"][stack.places] = stack.rows > 0
        return trained

    def personalise(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        own = self._previous(stack, model)
        if "logits" not in self.memory:
            return torch.where(self.is_personal, own, model)
        shares = (self.memory["logits"][stack.places] * number**0.5).sigmoid()
        return own.lerp(model, shares[:, self.layer_of])

    def _previous(self, stack: Stack, model: Tensor) -> Tensor:
        known = self.memory["has_previous"][stack.places]
        return torch.where(known, self.memory["previous"][stack.places], model)

    def _train_logits(self, stack: Stack, model: Tensor, number: int) -> None:
        count, sharpness = self.weight_count, number**0.5
        own = self._previous(stack, model)[:, :count]
        gap, layer_of = model[:count] - own, self.layer_of[:count]
        logits = self.memory["logits"][stack.places]
        start = self.personalise(stack, model, number)
        local = LocalModels(self.trainer, stack, start, number, "logits")
        optimizer = Adam(logits, LOGIT_RATE)
        # The difference of two Gumbel draws is logistic.
        streams = [stream(self.seed, "gates", number, client) for client in stack.clients]
        shape = stack.steps[0], logits.shape[1]
        noise = logits.new_tensor(np.stack([s.logistic(size=shape) for s in streams], axis=1))
        for rows, draw in zip(self.trainer.batches(stack, number, "logits"), noise, strict=True):
            shares = ((logits + draw) * sharpness).sigmoid()
            torch.addcmul(own, shares.index_select(1, layer_of), gap, out=local.weights)
            gradients = local.gradients(rows)
            shares, along = shares[: len(gradients)], gradients * gap[: len(gradients)]
            by_share = torch.stack([part.sum(1) for part in self._by_layer(along)], dim=1)
            optimizer.step(by_share * shares * (1 - shares) * sharpness)
        self.memory["logits"][stack.places] = logits

    def _by_layer(self, weights: Tensor) -> tuple[Tensor, ...]:
        layers = self.stacked.layers.values()
        return weights.split([sum(map(torch.numel, each.weights.values())) for each in layers], 1)


ALGORITHM = PartialFed
