"""The loop over rounds that every model shares: history, the best round, patience, divergence."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from fedtab.errors import DivergedError, FedtabError
from fedtab.federation.clients import Clients
from fedtab.federation.learner import Learner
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
        done = len(self.history)
        out_of_patience = (
            schedule.patience is not None and done - self.best_round >= schedule.patience
        )
        return self.diverged or done >= schedule.rounds or out_of_patience


def run_rounds(
    learner: Learner,
    clients: Clients,
    schedule: Schedule,
    progress: Progress | None = None,
    after_round: Callable[[Progress], None] = lambda progress: None,
) -> Progress:
    """Train until the schedule ends, going on from `progress` if it is given."""
    progress = progress or Progress()
    while not progress.is_finished(schedule):
        _run_round(learner, clients, schedule, progress)
        after_round(progress)
    if DIVERGED_LOSS < progress.best_loss < math.inf:
        progress.diverged = True
    return progress


def _run_round(learner: Learner, clients: Clients, schedule: Schedule, progress: Progress) -> None:
    number = len(progress.history) + 1
    started = learner.clock()
    loss = score = None
    try:
        validation = learner.train_round(number)
        if validation is not None and not math.isfinite(validation.loss):
            raise DivergedError("the validation loss is not finite")
    except DivergedError as error:
        progress.diverged = True
        progress.cause = str(error) if isinstance(error, FedtabError) else ""
        log.info("round %d: diverged: %s", number, error)
    else:
        if validation is None:
            log.info("round %d", number)
        else:
            loss, score = validation.loss, validation.score
            log.info("round %d: validation loss %.5g, score %.5g", number, loss, score)
        is_best = loss is None or schedule.keep_last or loss < progress.best_loss
        if verdict := learner.verdict():
            is_best, progress.is_over, progress.diverged = verdict
        if is_best:
            learner.keep()
            progress.best_round = number
            progress.best_loss = math.inf if loss is None else loss
    progress.seconds += learner.clock() - started
    totals = (progress.seconds, clients.traffic.bytes_up, clients.traffic.bytes_down)
    progress.history.append(RoundResult(number, loss, score, *totals, learner.logged()))
