"""FedAdam: the server applies the mean update with Adam, without bias correction.

Reddi et al., Adaptive Federated Optimization. Both moments start at 0.
"""

from torch import Tensor

from fedtab.nets.algorithms.fedavgm import FedAvgM

BETA2 = 0.99
ADAPTIVITY = 1e-3


class FedAdam(FedAvgM):
    def start_server(self, model: Tensor) -> None:
        super().start_server(model)
        self.memory["squares"] = model.new_zeros(self.weight_count)

    def direction(self, delta: Tensor) -> Tensor:
        mean = self.memory["momentum"].lerp_(delta, 1 - self.settings.server_momentum)
        squares = self.memory["squares"]
        squares += (1 - BETA2) * self.pull(squares, delta.square())
        return mean / (squares.sqrt() + ADAPTIVITY)

    def pull(self, squares: Tensor, latest: Tensor) -> Tensor:
        """Where the second moment moves."""
        return latest - squares


ALGORITHM = FedAdam
