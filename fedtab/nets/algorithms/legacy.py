"""The interface of release 0.2.0 for a user's algorithm, in which one object plays both sides.

A simulation keeps it so. Where clients have processes of their own, each side gets its own object,
unless `fedtab.settings.own_algorithm.mixed_halves` finds that the two depend on each other.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, NoReturn

import torch
from torch import Tensor

from fedtab.errors import FedtabError, ImpossibleError
from fedtab.federation.clients import InProcess
from fedtab.federation.learner import Arrays
from fedtab.federation.rounds import Participation
from fedtab.nets.algorithms.fedavg import Algorithm, weighted, weighted_mean
from fedtab.settings.algorithms import AlgorithmSettings
from fedtab.settings.nets import NetSettings, replaces_round, uses_masks

if TYPE_CHECKING:
    from fedtab.nets.stack.stacks import Stack
    from fedtab.nets.stack.trainer import LocalTrainer


class Channel:
    """Counts the bytes that the algorithm says it sends. It carries nothing."""

    def __init__(self, participants: int, is_masked: bool) -> None:
        self._participants, self._is_masked = participants, is_masked
        self.bytes_up = self.bytes_down = 0

    def broadcast(self, message: Any, receivers: int | None = None) -> Any:
        self.bytes_down += message.nbytes * (self._participants if receivers is None else receivers)
        return message

    def gather(self, parts: Any, senders: int | None = None) -> Any:
        if self._is_masked:
            raise FedtabError(
                "secure_aggregation: this algorithm calls `gather` or `sum_stacked`, which show "
                "the server what single clients sent. Remove the setting, or only average."
            )
        self.bytes_up += parts.nbytes
        return parts

    def sum_stacked(self, parts: Any) -> Any:
        return self.gather(parts).sum(0)


class FedAvg:
    """The base of a user's algorithm whose hooks all share one `memory`."""

    Settings = AlgorithmSettings

    def __init__(self, trainer: Any, channel: Channel, settings: NetSettings) -> None:
        self.trainer, self.channel, self.settings = trainer, channel, settings
        self.weight_count = trainer.stacked.weight_count
        self.memory: dict[str, Tensor] = {}
        self.log: dict[str, Tensor | float] = {}

    def start(self, model: Tensor) -> None:
        """Fill `memory`, given the initial model."""

    def train_locally(self, stack: "Stack", model: Tensor, number: int) -> Tensor:
        """The clients' part: return their models [clients, numbers]."""
        return self.trainer.train(stack, model, number)

    def weigh(self, stack: "Stack") -> Tensor:
        """The clients' weights in the average: [clients, 1]."""
        return stack.weights

    def update(self, model: Tensor, average: Tensor) -> Tensor:
        """The server's part: return the next model."""
        return average

    def run_round(self, model: Tensor, number: int) -> Tensor:
        """Broadcast and return the next model. fedtab calls this only if it is overridden."""
        average = self.average(number, lambda s: self.train_locally(s, model, number), model)
        return self.channel.broadcast(self.update(model, average))

    def average(self, number: int, send: Callable[["Stack"], Tensor], otherwise: Tensor) -> Tensor:
        """The weighted mean of what the participants send; `otherwise` if none has a row."""
        terms = (weighted(send(s), self.weigh(s)) for s in self.trainer.participants(number))
        total: Any = sum(map(self.channel.sum_stacked, terms))
        return weighted_mean(total, otherwise)


class _ServerView:
    """What the server's object finds in `self.trainer`."""

    def __init__(self, algorithm: Algorithm) -> None:
        self.stacked, self.clients, self.seed = algorithm.stacked, algorithm.clients, algorithm.seed

    def __getattr__(self, name: str) -> NoReturn:
        raise ImpossibleError(
            f"the algorithm uses `self.trainer.{name}` outside `train_locally`, but only clients "
            "have it"
        )


class Adapter(Algorithm):
    """Runs a subclass of `FedAvg`, `own`, as the two halves."""

    own: FedAvg
    _device: torch.device
    _is_borrowed = False  # the server uses the clients' object

    def start_client(self, model: Tensor) -> None:
        self._start(self.trainer, model)

    def train_locally(self, stack: "Stack", model: Tensor, number: int) -> Tensor:
        return self.own.train_locally(stack, model, number)

    def send(self, stack: "Stack", model: Tensor, trained: Tensor) -> Tensor:
        return weighted(trained, self.own.weigh(stack))

    def start_server(self, model: Tensor) -> None:
        self._is_borrowed = isinstance(self._clients, InProcess)
        if self._is_borrowed:
            theirs = self._clients.peek("own_algorithm")
            self.own, self._device = theirs.own, theirs._device
        else:
            self._start(_ServerView(self), model)
        self._count_bytes()

    def update(self, model: Tensor, average: Tensor) -> Tensor:
        return self.own.update(model.to(self._device), average.to(self._device))

    def lead_round(self, model: Tensor, number: int, drawn: list[int]) -> Tensor:
        self.own.log = {}
        try:
            if not replaces_round(self.settings):
                return super().lead_round(model, number, drawn)
            self._clients.traffic.add_round_trip(len(drawn))
            return self.own.run_round(model.to(self._device), number)
        finally:
            self.log = self.own.log
            self._count_bytes()

    def broadcast(self, model: Tensor) -> None:
        # A `run_round` counts its own broadcast.
        with self._clients.uncounted() if replaces_round(self.settings) else nullcontext():
            super().broadcast(model)

    def state(self) -> Arrays:
        self.memory = {} if self._is_borrowed else self.own.memory
        return super().state()

    def resume(self, state: Arrays, device: torch.device) -> None:
        if not self._is_borrowed:
            super().resume(state, device)
            self.own.memory = self.memory

    def _start(self, trainer: "LocalTrainer | _ServerView", model: Tensor) -> None:
        kind: Any = self.settings.own_algorithm
        participants = Participation(self.clients, self.settings.participation, self.seed).count
        channel = Channel(participants, uses_masks(self.settings))
        self.own = kind(trainer, channel, self.settings)
        self._device = model.device
        self.own.start(model)

    def _count_bytes(self) -> None:
        traffic, channel = self._clients.traffic, self.own.channel
        traffic.bytes_up += channel.bytes_up
        traffic.bytes_down += channel.bytes_down
        channel.bytes_up = channel.bytes_down = 0


ALGORITHM = Adapter
