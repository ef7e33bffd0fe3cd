"""ADCOL: no weights are shared. Clients learn representations that hide whose rows they are.

Li, He and Song, Adversarial Collaborative Learning on Non-IID Features. The server trains a
discriminator to name the client behind each representation, and clients add
mu * KL(uniform | its answer) to their loss. At mu = 0 each trains alone.
The discriminator's size and training are fedtab's own.
"""

import math

import numpy as np
import torch
from torch import Tensor

from fedtab.nets.discriminator import Discriminator
from fedtab.nets.own_rows import on_own_rows
from fedtab.nets.personal import Personal
from fedtab.nets.stacks import Stack
from fedtab.settings.algorithms import AdcolSettings


class Adcol(Personal):
    settings: AdcolSettings

    def start(self, model: Tensor) -> None:
        trainer = self.trainer
        widths = trainer.stacked.head.inputs, *self.settings.discriminator, trainer.clients
        self.discriminator = Discriminator(widths, trainer.seed)
        self.memory["models"] = self.for_each_client(model)
        self.memory["discriminator"] = self.discriminator.initial().to(model)
        self.owners = np.repeat(np.arange(trainer.clients), trainer.examples.sizes)

    def run_round(self, model: Tensor, number: int) -> Tensor:
        trainer, models = self.trainer, self.memory["models"]
        judge = self.discriminator.with_weights(
            self.channel.broadcast(self.memory["discriminator"])
        )

        def penalty(z: Tensor, rows: Tensor) -> Tensor:
            return self.settings.mu * (-math.log(trainer.clients) - judge(z).log_softmax(1).mean())

        examples = trainer.examples
        representations = model.new_empty(len(examples.inputs), trainer.stacked.head.inputs)
        for stack in trainer.participants(number):
            trained = trainer.train(stack, models[stack.clients], number, penalty=penalty)
            models[stack.clients] = trained
            for rows, z, _ in on_own_rows(trainer.stacked, trained, stack.clients, examples):
                representations[rows] = z
        drawn = np.flatnonzero(np.isin(self.owners, trainer.drawn(number)))
        if len(drawn):
            sent = self.channel.gather(representations[torch.from_numpy(drawn)])
            senders = torch.from_numpy(self.owners[drawn]).to(model.device)
            weights = self.memory["discriminator"]
            self.log["discriminator_loss"] = self.discriminator.train(
                weights, sent, senders, number
            )
        return model

    def personalise(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        return self.memory["models"][stack.clients]

    def shared(self, model: Tensor) -> Tensor:
        return model[:0]


ALGORITHM = Adcol
