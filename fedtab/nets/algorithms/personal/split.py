"""FedAvg on some layers, while the others never leave the clients."""

from torch import Tensor

from fedtab.nets.algorithms.personal.base import Personal
from fedtab.nets.stack.stacks import Stack
from fedtab.settings.algorithms import LayerKind


class SplitModel(Personal):
    """The global model's private part stays untrained."""

    private_layers: LayerKind

    def start_client(self, model: Tensor) -> None:
        self._divide(model)
        self.memory["private"] = self.trainer.for_each_client(model[self.private])

    def train_locally(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        trained = self.train_from(stack, self.personalise(stack, model, number), number)
        self.memory["private"][stack.places] = trained[:, self.private]
        return trained

    def train_from(self, stack: Stack, models: Tensor, number: int) -> Tensor:
        return self.trainer.train(stack, models, number)

    def send(self, stack: Stack, model: Tensor, trained: Tensor) -> Tensor:
        return super().send(stack, model, trained[:, self.shared])

    def personalise(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        own = self.memory["private"][stack.places]
        return model.repeat(len(stack), 1).index_copy_(1, self.private, own)

    def start_server(self, model: Tensor) -> None:
        self._divide(model)

    def combine(self, model: Tensor, received: Tensor) -> Tensor:
        model[self.shared] = super().combine(model[self.shared], received)
        return model

    def _divide(self, model: Tensor) -> None:
        is_private = self.stacked.mask([self.private_layers])
        self.private, self.shared = (
            chosen.nonzero()[:, 0].to(model.device) for chosen in (is_private, ~is_private)
        )
