"""FedBN: FedAvg, but BatchNorm's scales, shifts and running statistics stay with each client.

Li et al., FedBN: Federated Learning on Non-IID Features via Local Batch Normalization.
"""

from fedtab.nets.algorithms.personal.split import SplitModel


class FedBn(SplitModel):
    private_layers = "norm"


ALGORITHM = FedBn
