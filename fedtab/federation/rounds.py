"""The loop over rounds that every model shares: history, the best round, patience, divergence."""

import logging
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from fedtab.errors import DivergedError, FedtabError
from fedtab.federation.clients import Clients
from fedtab.federation.learner import Learner
from fedtab.federation.messages import Message
from fedtab.federation.validation import Validation
from fedtab.randomness import stream
from fedtab.settings.base import Schedule

log = logging.getLogger(__name__)

# Guessing has a loss near 1 for regression, and of log(classes) otherwise. Normalisation layers
# can keep a wrecked network finite, so a run that never gets below this has diverged too.
DIVERGED_LOSS = 1000.0


@dataclass(frozen=True)
class Participation:
    """Which clients train in a round. Every algorithm of a seed draws the same ones."""

    clients: int
    share: float
    seed: int

    @property
    def count(self) -> int:
        return max(1, int(self.share * self.clients + 0.5))

    def drawn(self, number: int) -> np.ndarray:
        if self.count == self.clients:
            return np.arange(self.clients)
        order = stream(self.seed, "participants", number).permutation(self.clients)
        return np.sort(order[: self.count])


@dataclass(frozen=True)
class ValidationSum:
    """The sum that validates a round, and how to read its total. to: as for `Clients.sum`."""

    operation: str
    arguments: Sequence[Message]
    read: Callable[[np.ndarray], Validation | None]
    to: Sequence[int] | None = None

    def ask(self, clients: Clients) -> Validation | None:
        return self.read(clients.sum(self.operation, *self.arguments, to=self.to))


class TwoPartLearner(Learner):
    """A learner whose validation can share a round trip with the next round's first request.

    So `keep` and `logged` may come for a round while that request is under way. Until it returns,
    `train` must leave alone what they need.
    """

    clients: Clients

    @abstractmethod
    def train(self, number: int) -> None: ...

    @abstractmethod
    def validation(self, number: int) -> ValidationSum: ...

    def train_round(self, number: int) -> Validation | None:
        self.train(number)
        return self.validation(number).ask(self.clients)


@dataclass(frozen=True)
class RoundResult:
    """One line of a run's history. Seconds and bytes are totals so far."""

    round: int
    valid_loss: float | None
    valid_score: float | None
    seconds: float
    bytes_up: int
    bytes_down: int
    logged: dict[str, float] = field(default_factory=dict)


@dataclass
class Progress:
    history: list[RoundResult] = field(default_factory=list)
    best_round: int = 0  # 0 until a round has given a model
    best_loss: float = math.inf
    seconds: float = 0.0
    diverged: bool = False
    cause: str = ""  # of the divergence, if a client is to blame
    is_over: bool | None = None  # by the learner's verdict

    def is_finished(self, schedule: Schedule) -> bool:
        if self.is_over is not None:
            return self.diverged or self.is_over
        return self.diverged or self.may_end_with(len(self.history), schedule)

    def may_end_with(self, number: int, schedule: Schedule) -> bool:
        """Whether the schedule ends with this round, unless a round up to it is a new best."""
        patience = schedule.patience or math.inf
        return number >= schedule.rounds or number - self.best_round >= patience


def run_rounds(
    learner: Learner,
    clients: Clients,
    schedule: Schedule,
    progress: Progress | None = None,
    after_round: Callable[[Progress], None] = lambda progress: None,
) -> Progress:
    """Train until the schedule ends, going on from `progress` if it is given.

    after_round: may find the latest round missing from the history, until `clients.settle()`.
    """
    progress = progress or Progress()
    rounds, number = _Rounds(learner, clients, schedule, progress), len(progress.history)
    while not progress.is_finished(schedule):
        number += 1
        rounds.run(number)
        try:
            after_round(progress)
        except Exception:
            clients.settle()  # a search goes on to use the same connections
            raise
    if DIVERGED_LOSS < progress.best_loss < math.inf:
        progress.diverged = True
    return progress


@dataclass
class _Rounds:
    learner: Learner
    clients: Clients
    schedule: Schedule
    progress: Progress
    _counted_until: float = 0.0  # by the learner's clock

    def run(self, number: int) -> None:
        self._counted_until = self.learner.clock()
        if isinstance(self.learner, TwoPartLearner):
            self._run_in_two_parts(self.learner, number)
        else:
            self._judge(number, self._bytes(), partial(self.learner.train_round, number))

    def _run_in_two_parts(self, learner: TwoPartLearner, number: int) -> None:
        clients, fault = self.clients, None
        try:
            learner.train(number)
        except DivergedError as error:
            fault = error
        clients.settle()
        if self.progress.diverged:  # in the round before, as has only now been learnt
            return
        judge = partial(self._judge, number, self._bytes())
        if fault:
            judge(partial(_raise, fault))
        elif self.progress.may_end_with(number, self.schedule):
            judge(partial(learner.validation(number).ask, clients))
        else:
            asked = learner.validation(number)
            clients.sum_later(
                asked.operation,
                *asked.arguments,
                to=asked.to,
                then=lambda total: judge(lambda: asked.read(total())),
            )
            self._count_seconds()

    def _judge(
        self, number: int, sent: np.ndarray, finish: Callable[[], Validation | None]
    ) -> None:
        """Finish a round, and enter it in the history. sent: the bytes up to `finish`."""
        learner, progress, before = self.learner, self.progress, self._bytes()
        loss = score = None
        logged: dict[str, float] = {}
        try:
            validation = finish()
            if validation is not None and not math.isfinite(validation.loss):
                raise DivergedError("the validation loss is not finite")
        except DivergedError as error:
            progress.diverged = True
            progress.cause = str(error) if isinstance(error, FedtabError) else ""
            log.info("round %d: diverged: %s", number, error)
        else:
            logged = learner.logged()
            if validation is None:
                log.info("round %d", number)
            else:
                loss, score = validation.loss, validation.score
                log.info("round %d: validation loss %.5g, score %.5g", number, loss, score)
            is_best = loss is None or self.schedule.keep_last or loss < progress.best_loss
            if verdict := learner.verdict():
                is_best, progress.is_over, progress.diverged = verdict
            if is_best:
                learner.keep()
                progress.best_round = number
                progress.best_loss = math.inf if loss is None else loss
        self._count_seconds()
        up, down = (sent + self._bytes() - before).tolist()
        progress.history.append(
            RoundResult(number, loss, score, progress.seconds, up, down, logged)
        )

    def _bytes(self) -> np.ndarray:
        return np.array([self.clients.traffic.bytes_up, self.clients.traffic.bytes_down])

    def _count_seconds(self) -> None:
        now = self.learner.clock()
        self.progress.seconds += now - self._counted_until
        self._counted_until = now


def _raise(error: Exception) -> None:
    raise error
