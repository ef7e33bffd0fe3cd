"""What a personal algorithm adds to the client half."""

from abc import ABC, abstractmethod

from torch import Tensor

from fedtab.nets.algorithms.fedavg import Algorithm
from fedtab.nets.stack.stacks import Stack


class Personal(Algorithm, ABC):
    @abstractmethod
    def personalise(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        """The models [clients, numbers] that the clients would use after this round.

        `model` is the round's result. Nothing is sent, and nothing remembered.
        """
