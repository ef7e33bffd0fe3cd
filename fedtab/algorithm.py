"""What a file with your own algorithm imports from fedtab: see docs/guide/own-algorithm.md."""

from fedtab.nets.algorithms.fedavg import FedAvg
from fedtab.settings.algorithms import AlgorithmSettings

__all__ = ["AlgorithmSettings", "FedAvg"]
