"""What an algorithm is given and what it must offer.

Its module binds the name `ALGORITHM` to its subclass of `Algorithm`.
"""

from abc import ABC, abstractmethod

from torch import Tensor

from fedtab.federation.channel import Channel
from fedtab.nets.trainer import LocalTrainer
from fedtab.settings.nets import NetSettings


class Algorithm(ABC):
    """A model is a flat vector: `trainer.stacked.weight_count` weights, then the statistics.

    memory: whatever must outlast a round. It is saved in checkpoints and put back on resuming.
    """

    def __init__(self, trainer: LocalTrainer, channel: Channel, settings: NetSettings) -> None:
        self.trainer, self.channel, self.settings = trainer, channel, settings
        self.memory: dict[str, Tensor] = {}

    @abstractmethod
    def run_round(self, model: Tensor, number: int) -> Tensor:
        """Start from `model`, which every client holds, and return the next one.

        The clients must hold that one too, to validate it. `model` must stay unchanged.
        """
