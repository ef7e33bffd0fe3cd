"""A federated training of any network under any algorithm."""

import importlib
from typing import Any

import numpy as np
import torch

from fedtab.federation.learner import Arrays, DivergedError, Federation, Learner, Validation
from fedtab.nets.algorithms.base import Algorithm
from fedtab.nets.batches import agree_on_batch_size
from fedtab.nets.device import choose_device
from fedtab.nets.encoding import agree_on_encoding, output_width
from fedtab.nets.examples import Examples, task_loss
from fedtab.nets.model import NetModel, restore_model
from fedtab.nets.network import Architecture, StackedNetwork, seeded
from fedtab.nets.trainer import LocalTrainer
from fedtab.registry import NET_ALGORITHMS
from fedtab.settings.nets import NetSettings

_MEMORY = "algorithm."


class NetLearner(Learner):
    def __init__(
        self,
        federation: Federation,
        settings: NetSettings,
        architecture: Architecture,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        torch.set_num_threads(federation.threads)
        self.schema, self.channel = federation.schema, federation.channel
        self.settings, self.architecture = settings, architecture
        self.device, self.warnings = choose_device(settings.device)
        self.batch_size = agree_on_batch_size(federation, settings.batch_size)
        self.encoding = agree_on_encoding(federation)

        with seeded(federation.seed):
            network = architecture(self.encoding, output_width(self.schema), settings)
        self.stacked = StackedNetwork(network)
        network.to(self.device, dtype)
        self.current = self.channel.broadcast(self.stacked.initial.to(self.device, dtype))
        self.kept = self.current

        clients, task = federation.clients, self.schema.task
        self.train = Examples([c.train for c in clients], self.encoding, task, self.current)
        self.valid = Examples([c.valid for c in clients], self.encoding, task, self.current)
        trainer = LocalTrainer(self.stacked, self.train, settings, self.batch_size, federation.seed)
        module = importlib.import_module(NET_ALGORITHMS[settings.algorithm])
        self.algorithm: Algorithm = module.ALGORITHM(trainer, self.channel, settings)

    def train_round(self, number: int) -> Validation | None:
        self.current = self.algorithm.run_round(self.current, number)
        if not self.current.isfinite().all():
            raise DivergedError("the weights are not finite")
        if len(self.valid.inputs):
            return self._validate()
        # Finite weights can still overflow, and there is no validation loss to show it.
        sample = self.train.inputs[: self.batch_size]
        if not self.stacked.evaluate(self.current, sample).isfinite().all():
            raise DivergedError("the outputs are not finite")
        return None

    def _validate(self) -> Validation:
        sizes, targets = self.valid.sizes, self.valid.targets
        outputs = self.stacked.evaluate(self.current, self.valid.inputs)
        losses = task_loss(outputs, targets, reduction="none").cpu().double().numpy()
        if self.schema.task == "regression":
            scores = losses * self.encoding.target_scale[1] ** 2
        else:
            scores = (outputs.argmax(1) == targets).cpu().numpy()
        owners = np.repeat(np.arange(len(sizes)), sizes)
        sums = [np.bincount(owners, values, len(sizes)) for values in (losses, scores)]
        loss, score, rows = self.channel.sum_stacked(np.column_stack([*sums, sizes]))
        if not np.isfinite(loss):
            raise DivergedError("the validation loss is not finite")
        return Validation(float(loss / rows), float(score / rows))

    def keep(self) -> None:
        self.kept = self.current

    def model(self) -> NetModel:
        arrays = self.encoding.arrays() | self.stacked.to_arrays(self.kept)
        return restore_model(arrays, self.schema, self.settings, self.architecture)

    def state(self) -> Arrays:
        memory = {_MEMORY + name: tensor for name, tensor in self.algorithm.memory.items()}
        tensors = {"current": self.current, "kept": self.kept} | memory
        return {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}

    def resume(self, state: Arrays) -> None:
        self.current = torch.tensor(state["current"], device=self.device)
        self.kept = torch.tensor(state["kept"], device=self.device)
        self.algorithm.memory = {
            name.removeprefix(_MEMORY): torch.tensor(array, device=self.device)
            for name, array in state.items()
            if name.startswith(_MEMORY)
        }

    def details(self) -> dict[str, Any]:
        return {
            "device": self.device.type,
            "parameters": self.stacked.weight_count,
            "inputs": self.encoding.width,
            "batch_size": self.batch_size,
            "warnings": self.warnings,
        }
