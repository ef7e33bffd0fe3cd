"""FedAvg, after which each client fine-tunes a copy of the global model on its own rows.

The copies are made anew after every round, to validate them, and never enter the average.
"""

from dataclasses import replace

from torch import Tensor

from fedtab.nets.algorithms.personal.base import Personal
from fedtab.nets.stack.stacks import Stack
from fedtab.settings.algorithms import FinetuneSettings


class Finetune(Personal):
    settings: FinetuneSettings
    has_global_model = True

    def personalise(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        stack = replace(stack, epochs=self.settings.finetune_epochs)
        return self.trainer.train(stack, model, number, purpose="finetune")


ALGORITHM = Finetune
