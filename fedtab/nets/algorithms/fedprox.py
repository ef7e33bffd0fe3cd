"""FedProx: clients add (mu / 2) |w - x|^2 to their loss, x being the global weights.

Li et al., Federated Optimization in Heterogeneous Networks. At mu = 0 it is FedAvg.
"""

from torch import Tensor

from fedtab.nets.algorithms.fedavg import Algorithm
from fedtab.nets.stack.stacks import Stack
from fedtab.settings.algorithms import FedProxSettings


class FedProx(Algorithm):
    settings: FedProxSettings

    def train_locally(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        anchor, mu = model[: self.weight_count], self.settings.mu

        def pull_back(weights: Tensor, gradients: Tensor) -> None:
            gradients.add_(weights - anchor, alpha=mu)

        return self.trainer.train(stack, model, number, pull_back)


ALGORITHM = FedProx
