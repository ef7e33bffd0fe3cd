"""What an algorithm is given and what it must offer.

Its module binds the name `ALGORITHM` to its subclass of `Algorithm`.
"""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor

from fedtab.federation.channel import Channel
from fedtab.nets.trainer import LocalTrainer
from fedtab.settings.algorithms import AlgorithmSettings
from fedtab.settings.nets import NetSettings


class Algorithm(ABC):
    """A model is a flat vector: `weight_count` trained weights, then the running statistics.

    memory: whatever must outlast a round. It is saved in checkpoints and put back on resuming.
    log: values of the present round for the history. It is emptied before each round.
    """

    Settings = AlgorithmSettings  # of an algorithm in a user's file; the registry has the others'
    learner: Any = None  # a subclass of NetLearner, unless the result is one global model

    def __init__(self, trainer: LocalTrainer, channel: Channel, settings: NetSettings) -> None:
        self.trainer, self.channel, self.settings = trainer, channel, settings
        self.weight_count = trainer.stacked.weight_count
        self.memory: dict[str, Tensor] = {}
        self.log: dict[str, Tensor | float] = {}

    def start(self, model: Tensor) -> None:  # noqa: B027 (many algorithms remember nothing)
        """Fill `memory`, given the initial model."""

    @abstractmethod
    def run_round(self, model: Tensor, number: int) -> Tensor:
        """Start from `model`, which the round's participants hold, and return the next one.

        That one must be broadcast. `model` must stay unchanged.
        """

    def shared(self, model: Tensor) -> Tensor:
        """The part of a model that clients get from the server."""
        return model
