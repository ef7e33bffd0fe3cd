"""What a model family is given, and what it must offer to the loop over rounds.

The module of each model type (see `fedtab.registry`) defines two functions:

    start(federation: Federation, settings) -> Learner
    restore(arrays: Arrays, schema: Schema, settings) -> Model
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fedtab.data.schema import Rows, Schema
from fedtab.federation.channel import Channel

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Client:
    """One party's rows, for client code only. Either part may be empty."""

    train: Rows
    valid: Rows


@dataclass(frozen=True)
class Federation:
    schema: Schema
    clients: Sequence[Client]
    channel: Channel
    seed: int
    threads: int = 1


@dataclass(frozen=True)
class Validation:
    """Means over all clients' validation rows.

    loss: cross-entropy, or the squared error over the training variance of the target.
    score: accuracy, or the squared error in the target's units.
    """

    loss: float
    score: float


class DivergedError(Exception):
    """Training produced numbers that are not finite."""


class Model(Protocol):
    def predict(self, features: np.ndarray) -> np.ndarray:
        """Map `Rows.features` to float64 probabilities [rows, classes], or to values [rows]."""

    def arrays(self) -> Arrays:
        """Everything that `restore` needs, preprocessing included."""


@dataclass(frozen=True)
class PersonalModels:
    """One model per client, each for that client's own rows. None: it had nothing to learn from."""

    models: Sequence[Model | None]


class Learner(ABC):
    """A federated training in progress."""

    @abstractmethod
    def train_round(self, number: int) -> Validation | None:
        """Run round `number`, counted from 1. Return None if no client has validation rows.

        May raise `DivergedError`.
        """

    @abstractmethod
    def keep(self) -> None:
        """Remember the present model as the one to return."""

    @abstractmethod
    def model(self) -> Model | PersonalModels:
        """The model as it was at the last `keep`."""

    @abstractmethod
    def state(self) -> Arrays:
        """All that a newly started learner needs to go on exactly as this one would."""

    @abstractmethod
    def resume(self, state: Arrays) -> None:
        """Take over a `state`, the kept model included."""

    def logged(self) -> dict[str, float]:
        """Further values of the round just run, which become columns of the history."""
        return {}

    def details(self) -> dict[str, Any]:
        """Facts for the run's record, such as the device.

        `warnings` is a list of sentences; `worker_peak_mb` adds to the run's peak memory.
        """
        return {}

    def close(self) -> None:  # noqa: B027 (most learners hold nothing)
        """Release processes and threads."""
