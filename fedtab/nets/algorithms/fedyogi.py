"""FedYogi: FedAdam whose second moment moves by an amount that ignores its own size.

Reddi et al., Adaptive Federated Optimization.
"""

from torch import Tensor

from fedtab.nets.algorithms.fedadam import FedAdam


class FedYogi(FedAdam):
    def pull(self, squares: Tensor, latest: Tensor) -> Tensor:
        return latest * (latest - squares).sign()


ALGORITHM = FedYogi
