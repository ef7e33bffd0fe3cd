"""FedAvg: the mean of the clients' models, weighted by their training rows.

McMahan et al., Communication-Efficient Learning of Deep Networks from Decentralized Data.
BatchNorm's running statistics are averaged like the weights.
"""

import torch
from torch import Tensor

from fedtab.nets.algorithms.base import Algorithm
from fedtab.nets.trainer import Stack


class FedAvg(Algorithm):
    def run_round(self, model: Tensor, number: int) -> Tensor:
        total = model.new_zeros(len(model) + 1)
        for stack in self.trainer.stacks:
            trained = self.train_locally(stack, model, number)
            total += self.channel.sum_stacked(torch.cat([trained * stack.rows, stack.rows], dim=1))
        return self.channel.broadcast(self.update(model, average=total[:-1] / total[-1]))

    def train_locally(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        """The clients' part: return their models [clients, numbers]."""
        return self.trainer.train(stack, model.expand(len(stack), -1), number)

    def update(self, model: Tensor, average: Tensor) -> Tensor:
        """The server's part: return the next model."""
        return average


ALGORITHM = FedAvg
