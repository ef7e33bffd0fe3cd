"""FedNova: updates are divided by the clients' amounts of work a_i before they are averaged.

Wang et al., Tackling the Objective Inconsistency Problem in Heterogeneous Federated Optimization.
With equal a_i it is FedAvg. Running statistics are averaged as they are, since the coefficients
can add up to more than 1 and turn a variance negative.
"""

import torch
from torch import Tensor

from fedtab.nets.algorithms.fedavg import FedAvg
from fedtab.nets.stacks import Stack


class FedNova(FedAvg):
    def run_round(self, model: Tensor, number: int) -> Tensor:
        count = self.weight_count
        weights, statistics = model[:count], model[count:]

        def send(stack: Stack) -> Tensor:
            trained = self.train_locally(stack, model, number)
            work = model.new_tensor([[self._work(max(1, steps))] for steps in stack.steps])
            return torch.cat([(weights - trained[:, :count]) / work, trained[:, count:], work], 1)

        nothing = torch.cat([torch.zeros_like(weights), statistics, model.new_zeros(1)])
        mean = self.average(number, send, nothing)
        self.log["effective_steps"] = mean[-1]
        moved = weights - mean[-1] * mean[:count]
        return self.channel.broadcast(torch.cat([moved, mean[count:-1]]))

    def _work(self, steps: int) -> float:
        """The sum of the coefficients that a client's gradients have in its update."""
        momentum = self.settings.momentum
        return (steps - momentum * (1 - momentum**steps) / (1 - momentum)) / (1 - momentum)


ALGORITHM = FedNova
