"""A federated training of any network under any algorithm."""

import importlib
import math
from dataclasses import fields
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fedtab.errors import FedtabError, ImpossibleError
from fedtab.federation.learner import Arrays, DivergedError, Federation, Learner, Validation
from fedtab.federation.rounds import RoundResult
from fedtab.nets.algorithms.base import Algorithm
from fedtab.nets.batches import agree_on_batch_size
from fedtab.nets.device import choose_device
from fedtab.nets.encoding import Encoding, agree_on_encoding, output_width
from fedtab.nets.examples import Examples, task_loss
from fedtab.nets.model import NetModel, restore_model
from fedtab.nets.network import Architecture, build_network
from fedtab.nets.trainer import LocalTrainer
from fedtab.registry import NET_ALGORITHMS
from fedtab.settings.nets import NetSettings, has_own_secure_aggregation

_MEMORY = "algorithm."
_VALIDATION_BYTES = 3 * 8


def start_learner(
    federation: Federation,
    settings: NetSettings,
    architecture: Architecture,
    dtype: torch.dtype = torch.float32,
) -> "NetLearner":
    kind = _algorithm_of(settings).learner or NetLearner
    return kind(federation, settings, architecture, dtype)


def _algorithm_of(settings: NetSettings) -> type[Algorithm]:
    own: Any = settings.own_algorithm
    return own or importlib.import_module(NET_ALGORITHMS[settings.algorithm].module).ALGORITHM


class NetLearner(Learner):
    """Trains one global model. encodings, batch_sizes: one per client."""

    def __init__(
        self,
        federation: Federation,
        settings: NetSettings,
        architecture: Architecture,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        clients, epochs = federation.clients, settings.local_epochs
        if isinstance(epochs, tuple) and len(epochs) != len(clients):
            raise ImpossibleError(
                f"local_epochs has {len(epochs)} entries for {len(clients)} clients"
            )
        torch.set_num_threads(federation.threads)
        self.schema, self.channel = federation.schema, federation.channel
        self.settings, self.architecture = settings, architecture
        self.device, self.warnings = choose_device(settings.device)
        if settings.secure_aggregation and not has_own_secure_aggregation(settings):
            self.channel.mask_sums()
        self.batch_sizes, self.encodings = self._prepare(federation)
        self.batch_size, self.encoding = int(self.batch_sizes.max()), self.encodings[0]

        outputs, task, seed = output_width(self.schema), self.schema.task, federation.seed
        self.stacked = build_network(architecture, self.encoding, outputs, settings, seed)
        self.stacked.network.to(self.device, dtype)
        self.kept = self.current = self.stacked.initial.to(self.device, dtype)
        self.train = Examples([c.train for c in clients], self.encodings, task, self.current)
        self.valid = Examples([c.valid for c in clients], self.encodings, task, self.current)
        self.trainer = LocalTrainer(self.stacked, self.train, settings, self.batch_sizes, seed)
        self.channel.participants = self.trainer.participant_count
        self._hand_out(self.current)
        self.algorithm = _algorithm_of(settings)(self.trainer, self.channel, settings)
        self.algorithm.start(self.current)

    def train_round(self, number: int) -> Validation | None:
        self.algorithm.log = {}
        # A copy, since `kept` may be this tensor and a user's algorithm may change it in place.
        model = self.algorithm.run_round(self.current.clone(), number)
        if not isinstance(model, Tensor) or model.shape != self.current.shape:
            raise FedtabError(
                f"A round of {self.settings.algorithm} should return the next model, a tensor of "
                f"shape {list(self.current.shape)}."
            )
        self.current = model
        require_finite(model, "weights")
        return self._validate(number)

    def _prepare(self, federation: Federation) -> tuple[np.ndarray, list[Encoding]]:
        clients = len(federation.clients)
        batch_size = agree_on_batch_size(federation, self.settings.batch_size)
        return np.full(clients, batch_size), [agree_on_encoding(federation)] * clients

    def _hand_out(self, initial: Tensor) -> None:
        self.channel.broadcast(initial)

    def _validate(self, number: int) -> Validation | None:
        if len(self.valid.inputs):
            outputs = self.stacked.evaluate(self.current, self.valid.inputs)
            return self._report(self._sums(outputs), number)
        # Finite weights can still overflow, and there is no validation loss to show it.
        sample = self.train.inputs[: self.batch_size]
        require_finite(self.stacked.evaluate(self.current, sample), "outputs")
        return None

    def _sums(self, outputs: Tensor) -> np.ndarray:
        """Each client's total loss and score, and its validation rows: [clients, 3]."""
        sizes, targets = self.valid.sizes, self.valid.targets
        owners = np.repeat(np.arange(len(sizes)), sizes)
        losses = task_loss(outputs, targets, reduction="none").cpu().double().numpy()
        if self.schema.task == "regression":
            scores = losses * np.array([e.target_scale[1] ** 2 for e in self.encodings])[owners]
        else:
            scores = (outputs.argmax(1) == targets).cpu().numpy()
        sums = [np.bincount(owners, values, len(sizes)) for values in (losses, scores)]
        return np.column_stack([*sums, sizes]).astype(np.float64)

    def _report(self, sums: np.ndarray, number: int) -> Validation | None:
        if self.channel.masks is not None:
            return mean_of(self.channel.sum(sums))
        # Idle clients validate too, so that all rounds are judged on the same rows. What that
        # would cost is kept apart from the algorithm's own traffic: see `details`.
        drawn = self.trainer.drawn(number)
        return mean_of(self.channel.sum_stacked(sums[drawn]) + np.delete(sums, drawn, 0).sum(0))

    def keep(self) -> None:
        self.kept = self.current

    def model(self) -> Any:
        return self._model_of(self.kept)

    def _model_of(self, vector: Tensor) -> NetModel:
        arrays = self.encoding.arrays() | self.stacked.to_arrays(vector)
        return restore_model(arrays, self.schema, self.settings, self.architecture)

    def state(self) -> Arrays:
        memory = {_MEMORY + name: tensor for name, tensor in self.algorithm.memory.items()}
        tensors = {"current": self.current, "kept": self.kept} | memory
        return {name: torch.as_tensor(t).numpy(force=True).copy() for name, t in tensors.items()}

    def resume(self, state: Arrays) -> None:
        self.current = torch.tensor(state["current"], device=self.device)
        self.kept = torch.tensor(state["kept"], device=self.device)
        self.algorithm.memory = {
            name.removeprefix(_MEMORY): torch.tensor(array, device=self.device)
            for name, array in state.items()
            if name.startswith(_MEMORY)
        }

    def logged(self) -> dict[str, float]:
        values = {name: float(value) for name, value in self.algorithm.log.items()}
        if taken := [field.name for field in fields(RoundResult) if field.name in values]:
            raise FedtabError(
                f"{self.settings.algorithm} logs '{taken[0]}', which the history has already. "
                "Choose another name."
            )
        return {name: value for name, value in values.items() if math.isfinite(value)}

    def details(self) -> dict[str, Any]:
        details = {
            "device": self.device.type,
            "parameters": self.stacked.weight_count,
            "inputs": self.encoding.width,
            "batch_size": self.batch_size,
            "warnings": self.warnings,
        }
        if variant := self.settings.variant():
            details["variant"] = variant
        if idle := self.trainer.clients - self.trainer.participant_count:
            each = self.algorithm.shared(self.current).nbytes
            each += 0 if self.channel.masks else _VALIDATION_BYTES  # masked sums count all terms
            details["participants"] = self.trainer.participant_count
            details["idle_bytes_per_round"] = idle * each if len(self.valid.inputs) else 0
        return details


def require_finite(numbers: Tensor, name: str) -> None:
    if not numbers.isfinite().all():
        raise DivergedError(f"the {name} are not finite")


def mean_of(total: np.ndarray) -> Validation | None:
    """From a total loss, a total score and a number of rows."""
    loss, score, rows = total
    if not np.isfinite(loss):
        raise DivergedError("the validation loss is not finite")
    return Validation(float(loss / rows), float(score / rows)) if rows else None
