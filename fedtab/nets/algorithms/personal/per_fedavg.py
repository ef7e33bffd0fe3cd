"""Per-FedAvg, first order: the global model is trained to be good after a step of adaptation.

Fallah et al., Personalized Federated Learning: A Meta-Learning Approach. A step takes two batches:
it adapts the weights on one, and applies the gradient on the other to the weights as they were.
Clients count equally. Each adapts a copy of the result by plain SGD.
"""

from dataclasses import replace

from torch import Tensor

from fedtab.nets.algorithms.fedavg import weighted
from fedtab.nets.algorithms.personal.base import Personal
from fedtab.nets.stack.optimizers import Sgd
from fedtab.nets.stack.stacks import Stack
from fedtab.nets.stack.trainer import LocalModels
from fedtab.settings.algorithms import PerFedAvgSettings


class PerFedAvg(Personal):
    settings: PerFedAvgSettings
    has_global_model = True

    def train_locally(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        local = LocalModels(self.trainer, stack, model, number)
        optimizer = self.trainer.optimizer(local.weights)
        adapter = Sgd(local.weights, self.settings.adaptation_rate)
        orders = (self.trainer.batches(stack, number, purpose) for purpose in ("trial", "batches"))
        for trial_rows, rows in zip(*orders, strict=True):
            trial = local.gradients(trial_rows)
            weights = local.weights[: len(trial)]
            before = weights.clone()
            adapter.step(trial)
            gradients = local.gradients(rows)
            weights.copy_(before)
            optimizer.step(gradients)
        return local.models()

    def send(self, stack: Stack, model: Tensor, trained: Tensor) -> Tensor:
        return weighted(trained, stack.rows.sign())

    def personalise(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        stack = replace(stack, epochs=self.settings.finetune_epochs)
        local = LocalModels(self.trainer, stack, model, number, "finetune")
        adapter = Sgd(local.weights, self.settings.adaptation_rate)
        for rows in self.trainer.batches(stack, number, "finetune"):
            adapter.step(local.gradients(rows))
        return local.models()


ALGORITHM = PerFedAvg
