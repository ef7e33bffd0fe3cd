"""What a model family's server code is given, and what it must offer to the loop over rounds.

Each way of training has two modules, which `fedtab.settings.learners` names:

    server: start(federation: Federation, settings) -> Learner
    client: start(cohort: Cohort, settings) -> Client

It also names the module that opens a stored model:

    restore(arrays: Arrays, schema: Schema, settings) -> Model
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypedDict

import numpy as np

from fedtab.data.schema import Schema
from fedtab.federation.clients import Clients
from fedtab.federation.prepared import Prepared
from fedtab.federation.validation import Validation

Arrays = dict[str, np.ndarray]


class Details(TypedDict, total=False):
    """Facts for a run's record. docs/reference/formats.md explains them."""

    warnings: list[str]
    threads: int
    worker_peak_mb: float  # of child processes; it adds to the run's peak memory
    untimed_seconds: float  # of the set-up, spent on starting processes
    transport: str
    sites: list[str]
    bytes_computed: bool
    unscored_rows: int
    predicts_one_class: bool  # for all test rows
    partition_note: str
    party_columns: list[list[str]]
    tuning: dict[str, Any]
    privacy: dict[str, Any]
    recalibration: dict[str, float]
    ranks: int
    device: str
    parameters: int
    inputs: int
    batch_size: int
    not_stacked: str  # why a user's network trains client by client
    participants: int
    variant: str
    refit_of: dict[str, str]  # the stamp of the run that was trained again on all rows
    blend: dict[str, float]  # each member's weight
    penalty: dict[str, float]  # a regression's `l2` and `l2_pieces`, if it chose them
    framework: str
    framework_versions: dict[str, str]  # all packages of its environment
    counted_rows: int  # the rows that a regression's weights stand for, if it took them for counts


def joined_details(*parts: Details) -> Details:
    """Later facts replace earlier ones, except that warnings add up, each once."""
    joined: Details = {}
    for part in parts:
        warnings = [*joined.get("warnings", ()), *part.get("warnings", ())]
        joined |= part
        if warnings:
            joined["warnings"] = list(dict.fromkeys(warnings))
    return joined


@dataclass(frozen=True)
class Federation:
    """All that server code has.

    holdings: under a vertical partition, each client's columns.
    fewest_rows: if not 0, the server pins down no value that fewer rows have, as for a bin edge.
    """

    schema: Schema
    clients: Clients
    seed: int
    threads: int = 1
    holdings: Sequence[Sequence[int]] = ()
    fewest_rows: int = 0
    prepared: Prepared = field(default_factory=Prepared)


class Model(Protocol):
    def predict(self, features: np.ndarray) -> np.ndarray:
        """Map `Rows.features` to float64 probabilities [rows, classes], or to values [rows]."""

    def arrays(self) -> Arrays:
        """Everything that `restore` needs, preprocessing included."""


@dataclass(frozen=True)
class PersonalModels:
    """One model per client, each for that client's own rows. None: it had nothing to learn from."""

    models: Sequence[Model | None]


class ReceivedModel:
    """A model that arrived as arrays. Storing it needs no more, so it is built only to predict."""

    def __init__(self, arrays: Arrays, restore: Callable[[Arrays], Model]) -> None:
        self._arrays, self._restore = arrays, restore

    @cached_property
    def _model(self) -> Model:
        return self._restore(self._arrays)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self._model.predict(features)

    def arrays(self) -> Arrays:
        return self._arrays


def gather_models(
    clients: Clients, restore: Callable[[Arrays], Model], to: Sequence[int] | None = None
) -> PersonalModels:
    """Fetch the models that the clients kept, so that the study can store them."""
    with clients.uncounted():
        replies = clients.gather("personal_model", to=to)
    return PersonalModels([ReceivedModel(own, restore) if own else None for own in replies])


class Coefficient(NamedTuple):
    """A term of a regression, in its column's own units. None: the rows don't determine it.

    classes: if there are more than two, the class whose log-odds it is, and against which.
    span: for a piecewise column, the values between which it is the mean slope.
    """

    term: str
    estimate: float | None = None
    std_error: float | None = None
    classes: tuple[str, str] | None = None
    span: tuple[float, float] | None = None


class Verdict(NamedTuple):
    """On the round just run, by clients that follow the schedule themselves."""

    is_best: bool
    is_last: bool
    has_diverged: bool


class Learner(ABC):
    """The server's side of a training in progress."""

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
        """What a newly started learner needs to go on exactly as this one would."""

    @abstractmethod
    def resume(self, state: Arrays) -> None:
        """Take over a `state`, the kept model included. The clients take over their own."""

    def clock(self) -> float:
        """Seconds from any fixed moment, by which rounds are timed."""
        return time.perf_counter()

    def verdict(self) -> Verdict | None:
        """If there is none, the validation loss and the schedule decide."""
        return None

    def logged(self) -> dict[str, float]:
        """Further values of the round just run, which become columns of the history."""
        return {}

    def coefficients(self) -> list[Coefficient]:
        """Those of the kept model, if it is a regression. It is called before `details`."""
        return []

    def details(self) -> Details:
        return {}

    def close(self) -> None:  # noqa: B027 (most learners hold nothing)
        """Release threads."""
