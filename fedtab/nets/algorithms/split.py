"""FedAvg on some layers, while the others never leave the clients."""

from torch import Tensor

from fedtab.nets.algorithms.fedavg import FedAvg
from fedtab.nets.personal import Personal
from fedtab.nets.stacks import Stack
from fedtab.settings.algorithms import LayerKind


class SplitModel(FedAvg, Personal):
    """`train_locally` gets a model per client. The global one's private part stays untrained."""

    private_layers: LayerKind

    def start(self, model: Tensor) -> None:
        is_private = self.trainer.stacked.mask([self.private_layers])
        self.private = is_private.nonzero()[:, 0].to(model.device)
        self.public = (~is_private).nonzero()[:, 0].to(model.device)
        self.memory["private"] = self.for_each_client(model[self.private])

    def run_round(self, model: Tensor, number: int) -> Tensor:
        def send(stack: Stack) -> Tensor:
            trained = self.train_locally(stack, self.personalise(stack, model, number), number)
            self.memory["private"][stack.clients] = trained[:, self.private]
            return trained[:, self.public]

        average = self.average(number, send, self.shared(model))
        return model.index_copy(0, self.public, self.channel.broadcast(average))

    def personalise(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        own = self.memory["private"][stack.clients]
        return model.repeat(len(stack), 1).index_copy_(1, self.private, own)

    def shared(self, model: Tensor) -> Tensor:
        return model[self.public]
