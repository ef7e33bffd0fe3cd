"""All that a file with an algorithm of your own imports from fedtab: see docs/algorithms.md."""

from fedtab.nets.algorithms.fedavg import FedAvg
from fedtab.settings.algorithms import AlgorithmSettings

__all__ = ["AlgorithmSettings", "FedAvg"]
