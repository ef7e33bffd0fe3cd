"""Optimisers over flat weights [clients, numbers], with the defaults of `torch.optim`.

A step moves the leading clients, as many as have a gradient. They have all taken the same number
of steps, so one counter serves them. The classes of `torch.optim` are avoided because creating
one imports torch's compiler, which takes longer than a small run.

Weight decay is decoupled, as in AdamW: a step first shrinks the columns `decayed` of the weights.
"""

import torch
from torch import Tensor

from fedtab.settings.nets import NetSettings, added


class _Optimizer:
    decayed = slice(None)

    def __init__(self, weights: Tensor, learning_rate: float, weight_decay: float) -> None:
        self.weights, self.learning_rate, self.weight_decay = weights, learning_rate, weight_decay

    def _decay(self, active: int) -> None:
        if self.weight_decay:
            self.weights[:active, self.decayed].mul_(1 - self.learning_rate * self.weight_decay)


class Sgd(_Optimizer):
    def __init__(
        self,
        weights: Tensor,
        learning_rate: float,
        momentum: float = 0.0,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(weights, learning_rate, weight_decay)
        self.momentum = momentum
        self.velocity = torch.zeros_like(weights) if momentum else None

    def step(self, gradients: Tensor) -> None:
        self._decay(len(gradients))
        if self.velocity is not None:
            gradients = self.velocity[: len(gradients)].mul_(self.momentum).add_(gradients)
        self.weights[: len(gradients)].sub_(gradients * self.learning_rate)


class Adam(_Optimizer):
    def __init__(self, weights: Tensor, learning_rate: float, weight_decay: float = 0.0) -> None:
        super().__init__(weights, learning_rate, weight_decay)
        self.means, self.squares = torch.zeros_like(weights), torch.zeros_like(weights)
        self.steps = torch.zeros((), device=weights.device)

    def step(self, gradients: Tensor) -> None:
        active = len(gradients)
        self._decay(active)
        # What `torch.optim.adam.adam(fused=True)` calls, after checks that take as long.
        torch._fused_adam_(
            [self.weights[:active]],
            [gradients],
            [self.means[:active]],
            [self.squares[:active]],
            [],
            [self.steps.add_(1)],
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.learning_rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )


def optimizer_for(weights: Tensor, settings: NetSettings) -> Adam | Sgd:
    decay = added(settings, "weight_decay")
    if settings.optimizer == "adam":
        return Adam(weights, settings.learning_rate, decay)
    return Sgd(weights, settings.learning_rate, settings.momentum, decay)
