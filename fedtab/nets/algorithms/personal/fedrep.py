"""FedRep: clients share the body and own the head. They train the head first, then the body.

Collins et al., Exploiting Shared Representations for Personalized Federated Learning.
"""

from dataclasses import replace

from torch import Tensor

from fedtab.nets.algorithms.personal.split import SplitModel
from fedtab.nets.stack.stacks import Stack
from fedtab.settings.algorithms import FedRepSettings


class FedRep(SplitModel):
    settings: FedRepSettings
    private_layers = "head"

    def train_from(self, stack: Stack, models: Tensor, number: int) -> Tensor:
        train, head = self.trainer.train, -len(self.stacked.head.weights)
        longer = replace(stack, epochs=self.settings.head_epochs)
        fitted = train(longer, models, number, only=slice(head, None), purpose="head")
        return train(stack, fitted, number, only=slice(head))


ALGORITHM = FedRep
