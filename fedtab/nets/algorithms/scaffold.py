"""SCAFFOLD, option II: each local gradient is corrected by c - c_i.

Karimireddy et al., SCAFFOLD: Stochastic Controlled Averaging for Federated Learning.
A client's variate c_i is the mean of its last round's raw gradients, which under plain SGD is the
paper's c_i - c + (x - y_i) / (steps * rate). Like the models, the c_i are weighted by rows: c is
their mean over all clients. Variates cover the trained weights only.
"""

import torch
from torch import Tensor

from fedtab.nets.algorithms.fedavg import Algorithm
from fedtab.nets.stack.stacks import Stack


class Scaffold(Algorithm):
    published = ("control",)

    def start_client(self, model: Tensor) -> None:
        self.memory["own"] = self.trainer.for_each_client(model.new_zeros(self.weight_count))

    def train_locally(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        old = self.memory["own"][stack.places]
        correction, total = self.memory["control"] - old, old.new_zeros(old.shape)

        def correct(weights: Tensor, gradients: Tensor) -> None:
            total[: len(gradients)].add_(gradients)
            gradients.add_(correction[: len(gradients)])

        trained = self.trainer.train(stack, model, number, correct)
        new = total / total.new_tensor(stack.steps).clamp_(min=1)[:, None]
        self.memory["own"][stack.places] = new
        self._change = (new - old) * stack.weights
        return trained

    def send(self, stack: Stack, model: Tensor, trained: Tensor) -> Tensor:
        return torch.cat([self._change, super().send(stack, model, trained)], dim=1)

    def origin(self, model: Tensor) -> Tensor:
        return torch.cat([model.new_zeros(self.weight_count), super().origin(model)])

    def start_server(self, model: Tensor) -> None:
        self.memory["control"] = model.new_zeros(self.weight_count)

    def combine(self, model: Tensor, received: Tensor) -> Tensor:
        self.memory["control"] += received[: self.weight_count] / self.rows
        self.log["control_norm"] = self.memory["control"].norm()
        return super().combine(model, received[self.weight_count :])


ALGORITHM = Scaffold
