"""FedAvgM: the server treats the mean update as a gradient, and applies it with momentum.

Hsu et al., Measuring the Effects of Non-Identical Data Distribution for Federated Visual
Classification. With no momentum and a server rate of 1 it is FedAvg.
"""

import torch
from torch import Tensor

from fedtab.nets.algorithms.fedavg import Algorithm
from fedtab.settings.algorithms import FedAvgMSettings


class FedAvgM(Algorithm):
    settings: FedAvgMSettings

    def start_server(self, model: Tensor) -> None:
        self.memory["momentum"] = model.new_zeros(self.weight_count)

    def update(self, model: Tensor, average: Tensor) -> Tensor:
        # Running statistics are only averaged: an optimiser could turn a variance negative.
        count = self.weight_count
        step = self.direction(average[:count] - model[:count]) * self.settings.server_learning_rate
        return torch.cat([model[:count] + step, average[count:]])

    def direction(self, delta: Tensor) -> Tensor:
        return self.memory["momentum"].mul_(self.settings.server_momentum).add_(delta)


ALGORITHM = FedAvgM
