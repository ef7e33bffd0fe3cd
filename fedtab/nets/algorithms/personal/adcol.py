"""ADCOL: no weights are shared. Clients learn representations that hide whose rows they are.

Li, He and Song, Adversarial Collaborative Learning on Non-IID Features. The server trains a
discriminator to name the client behind each representation, and clients add
mu * KL(uniform | its answer) to their loss. At mu = 0 each trains alone.
The discriminator's size and training are fedtab's own.
"""

import math
from typing import Any

import torch
from torch import Tensor

from fedtab.nets.algorithms.personal.base import Personal
from fedtab.nets.algorithms.personal.discriminator import Discriminator
from fedtab.nets.stack.examples import on_own_rows
from fedtab.nets.stack.stacks import Stack
from fedtab.settings.algorithms import AdcolSettings


class Adcol(Personal):
    settings: AdcolSettings

    published = ("discriminator",)

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        widths = self.stacked.head.inputs, *self.settings.discriminator, self.clients
        self.discriminator, self.shared = Discriminator(widths, self.seed), slice(0)

    def start_client(self, model: Tensor) -> None:
        self.memory["models"] = self.trainer.for_each_client(model)
        rows = len(self.trainer.examples.inputs)
        self._represented = model.new_empty(rows, self.stacked.head.inputs)

    def train_locally(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        judge = self.discriminator.with_weights(self.memory["discriminator"])
        models = self.memory["models"]

        def penalty(z: Tensor, rows: Tensor) -> Tensor:
            return self.settings.mu * (-math.log(self.clients) - judge(z).log_softmax(1).mean())

        trained = self.trainer.train(stack, models[stack.places], number, penalty=penalty)
        models[stack.places] = trained
        return trained

    def send(self, stack: Stack, model: Tensor, trained: Tensor) -> list[Tensor]:
        """The representation of each training row."""
        examples = self.trainer.examples
        for rows, z, _ in on_own_rows(self.stacked, trained, stack.places, examples):
            self._represented[rows] = z
        by_client = self._represented.split(examples.sizes.tolist())
        return [by_client[place] for place in stack.places]

    def personalise(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        return self.memory["models"][stack.places]

    def start_server(self, model: Tensor) -> None:
        self.memory["discriminator"] = self.discriminator.initial().to(model)

    def combine(self, model: Tensor, received: dict[int, Tensor]) -> Tensor:
        if len(sent := torch.cat(list(received.values()))):
            senders = torch.cat([torch.full((len(z),), client) for client, z in received.items()])
            weights = self.memory["discriminator"]
            loss = self.discriminator.train(weights, sent, senders, self.round)
            self.log["discriminator_loss"] = loss
        return model


ALGORITHM = Adcol
