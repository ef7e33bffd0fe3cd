"""The server's side of training any network under any algorithm."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import fields
from functools import partial

import numpy as np
import torch
from torch import Tensor

from fedtab.errors import DivergedError, FedtabError, ImpossibleError
from fedtab.features.agreement import agree_on_encoding
from fedtab.federation.learner import (
    Arrays,
    Details,
    Federation,
    Model,
    PersonalModels,
    gather_models,
)
from fedtab.federation.rounds import Participation, RoundResult, TwoPartLearner, ValidationSum
from fedtab.federation.validation import Validation
from fedtab.nets.agreement import agree_on_batch_size
from fedtab.nets.algorithms.fedavg import algorithm_class
from fedtab.nets.model import restore
from fedtab.nets.network import build_network, require_finite, to_arrays
from fedtab.settings.nets import NetSettings, piecewise_bins, role_in, uses_masks


class NetLearner(TwoPartLearner):
    """It holds the global model on the CPU, wherever the clients train."""

    def __init__(
        self, federation: Federation, settings: NetSettings, dtype: torch.dtype = torch.float32
    ) -> None:
        clients, epochs, seed = federation.clients, settings.local_epochs, federation.seed
        if isinstance(epochs, tuple) and len(epochs) != clients.count:
            raise ImpossibleError(
                f"local_epochs has {len(epochs)} entries for {clients.count} clients"
            )
        torch.set_num_threads(federation.threads)
        self.schema, self.clients, self.settings = federation.schema, clients, settings
        self.role = role_in(settings)
        self.participation = Participation(clients.count, settings.participation, seed)
        if uses_masks(settings):
            clients.mask_sums()
        kind = algorithm_class(settings)
        self.batch_size, rows = agree_on_batch_size(
            clients, settings.batch_size, kind.has_joint_batches
        )
        bins = piecewise_bins(settings)
        agree = partial(agree_on_encoding, clients, self.schema, rows, bins, federation.fewest_rows)
        self.encoding = federation.prepared.once("encoding", bins, agree)
        self.stacked = build_network(self.encoding, self.schema, settings, seed)
        self.kept = self.current = self.stacked.initial.to(dtype)
        totals = np.array([rows, clients.sum("sum_weights")[0] if self.schema.weight else rows])
        agreed = self.encoding.arrays(), np.array(self.batch_size), self.current.numpy(), totals
        clients.tell("build", *agreed)
        self._logged: dict[str, float] = {}
        self.algorithm = kind(self.stacked, settings, clients.count, seed)
        self.algorithm.join_server(clients, self.current, rows)

    def train(self, number: int) -> None:
        self.algorithm.log.clear()
        drawn = self.participation.drawn(number).tolist()
        # A copy, since `kept` may be this tensor and a user's algorithm may change it in place.
        model = self.algorithm.lead_round(self.current.clone(), number, drawn)
        if not isinstance(model, Tensor) or model.shape != self.current.shape:
            raise FedtabError(
                f"A round of {self.settings.algorithm} should return the next model, a tensor of "
                f"shape {list(self.current.shape)}."
            )
        model = model.detach().to(self.current, copy=True)  # the algorithm may reuse it
        require_finite(model, "weights")
        self.current = self.algorithm.broadcast_change(self.current, model, number)

    def validation(self, number: int) -> ValidationSum:
        # Clients that sat the round out validate too, so that all rounds are judged alike.
        return ValidationSum("validate", [number], partial(self._read, dict(self.algorithm.log)))

    def _read(self, log: Mapping[str, Tensor | float], total: np.ndarray) -> Validation | None:
        loss, score, rows, *figures = total.tolist()
        self._logged = self._checked(log) | {
            name: value / weight
            for name, value, weight in zip(
                self.algorithm.client_logs, figures[::2], figures[1::2], strict=True
            )
            if weight
        }
        if not math.isfinite(loss):
            raise DivergedError("the validation loss is not finite")
        return Validation.from_sums(loss, score, rows)

    def _checked(self, log: Mapping[str, Tensor | float]) -> dict[str, float]:
        name = self.settings.algorithm
        taken = [*(field.name for field in fields(RoundResult)), *self.algorithm.client_logs]
        if twice := [key for key, count in Counter([*taken, *log]).items() if count > 1]:
            raise FedtabError(
                f"{name} logs '{twice[0]}', which the history has already. Choose another name."
            )
        values = {}
        for key, value in log.items():
            try:
                values[key] = float(value)
            except (TypeError, ValueError, RuntimeError):
                raise FedtabError(
                    f"{name}: the server's `log['{key}']` should be one number."
                ) from None
        return values

    def keep(self) -> None:
        self.kept = self.current
        if self.role.is_personal:
            self.clients.tell("keep")

    def model(self) -> Model | PersonalModels:
        restored = partial(restore, schema=self.schema, settings=self.settings)
        if self.role.is_personal:
            return gather_models(self.clients, restored)
        return restored(self.encoding.arrays() | self.stacked.to_arrays(self.kept))

    def state(self) -> Arrays:
        return to_arrays({"current": self.current, "kept": self.kept}) | self.algorithm.state()

    def resume(self, state: Arrays) -> None:
        self.current, self.kept = torch.tensor(state["current"]), torch.tensor(state["kept"])
        self.algorithm.resume(state, self.current.device)
        with self.clients.uncounted():
            self.algorithm.broadcast(self.current)

    def logged(self) -> dict[str, float]:
        return {name: value for name, value in self._logged.items() if math.isfinite(value)}

    def details(self) -> Details:
        details: Details = {}
        if variant := self.settings.variant():
            details["variant"] = variant
        if self.participation.count < self.clients.count:
            details["participants"] = self.participation.count
        return details


def start(federation: Federation, settings: NetSettings) -> NetLearner:
    return NetLearner(federation, settings)
