"""Optimisers over flat weights [clients, numbers], with the defaults of `torch.optim`.

A step moves the leading clients, as many as have a gradient. They have all taken the same number
of steps, so one counter serves them. The classes of `torch.optim` are avoided because creating
one imports torch's compiler, which takes longer than a small run.
"""

import torch
from torch import Tensor
from torch.optim.adam import adam


class Sgd:
    def __init__(self, weights: Tensor, learning_rate: float, momentum: float = 0.0) -> None:
        self.weights, self.learning_rate, self.momentum = weights, learning_rate, momentum
        self.velocity = torch.zeros_like(weights) if momentum else None

    def step(self, gradients: Tensor) -> None:
        if self.velocity is not None:
            gradients = self.velocity[: len(gradients)].mul_(self.momentum).add_(gradients)
        self.weights[: len(gradients)].sub_(gradients * self.learning_rate)


class Adam:
    def __init__(self, weights: Tensor, learning_rate: float) -> None:
        self.weights, self.learning_rate = weights, learning_rate
        self.means, self.squares = torch.zeros_like(weights), torch.zeros_like(weights)
        self.steps = torch.zeros((), device=weights.device)

    def step(self, gradients: Tensor) -> None:
        active = len(gradients)
        adam(
            [self.weights[:active]],
            [gradients],
            [self.means[:active]],
            [self.squares[:active]],
            [],
            [self.steps],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.learning_rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
