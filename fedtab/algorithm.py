"""All that your own algorithm's file imports from fedtab: see docs/guide/own-algorithm.md."""

from fedtab.nets.algorithms.fedavg import Algorithm
from fedtab.nets.algorithms.legacy import FedAvg
from fedtab.settings.algorithms import AlgorithmSettings

__all__ = ["Algorithm", "AlgorithmSettings", "FedAvg"]
