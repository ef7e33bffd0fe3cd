"""FedNova: updates are divided by the clients' amounts of work a_i before they are averaged.

Wang et al., Tackling the Objective Inconsistency Problem in Heterogeneous Federated Optimization.
With equal a_i it is FedAvg. Running statistics are averaged as they are, since the coefficients
can add up to more than 1 and turn a variance negative.
"""

import torch
from torch import Tensor

from fedtab.nets.algorithms.fedavg import Algorithm, weighted, weighted_mean
from fedtab.nets.stack.stacks import Stack


class FedNova(Algorithm):
    def send(self, stack: Stack, model: Tensor, trained: Tensor) -> Tensor:
        count = self.weight_count
        work = model.new_tensor([[self._work(max(1, steps))] for steps in stack.steps])
        step = (model[:count] - trained[:, :count]) / work
        return weighted(torch.cat([step, trained[:, count:], work], 1), stack.weights)

    def origin(self, model: Tensor) -> Tensor:
        return model.new_zeros(self.weight_count)

    def combine(self, model: Tensor, received: Tensor) -> Tensor:
        count = self.weight_count
        nothing = torch.cat([model.new_zeros(count), model[count:], model.new_zeros(1)])
        mean = weighted_mean(received, otherwise=nothing)
        self.log["effective_steps"] = mean[-1]
        return torch.cat([model[:count] - mean[-1] * mean[:count], mean[count:-1]])

    def _work(self, steps: int) -> float:
        """The sum of the coefficients that a client's gradients have in its update."""
        momentum = self.settings.momentum
        return (steps - momentum * (1 - momentum**steps) / (1 - momentum)) / (1 - momentum)


ALGORITHM = FedNova
