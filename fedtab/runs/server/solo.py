"""The server's side of SOLO, in which each client trains alone and keeps its own best round.

The server only watches: its history is that of the clients' best models so far, over all validation
rows. Training alone needs none of these messages, so they don't count. Of a vertical federation
only the label holder can train, and its model then serves all rows.
"""

import numpy as np

from fedtab.federation.learner import (
    Arrays,
    Details,
    Federation,
    Learner,
    Model,
    PersonalModels,
    Verdict,
    gather_models,
)
from fedtab.federation.validation import Validation
from fedtab.runs.model import restorer
from fedtab.runs.server.scoring import target_variance
from fedtab.settings.base import ModelSettings


class SoloLearner(Learner):
    def __init__(self, federation: Federation, settings: ModelSettings) -> None:
        self._clients, self._restore = federation.clients, restorer(federation.schema, settings)
        self._to, self._seconds = [0] if federation.holdings else None, 0.0
        self._variance = None
        if federation.schema.task == "regression":
            with self._clients.uncounted():
                self._variance = target_variance(self._clients, "sum_targets", self._to) or 1.0

    def train_round(self, number: int) -> Validation | None:
        with self._clients.uncounted():
            sums = self._clients.sum("train_alone", number, to=self._to).tolist()
        loss, score, rows, seconds, *self._counts = sums
        self._seconds += seconds
        # A client's own loss is relative to its own variance, which may be tiny.
        return Validation.from_sums(score / self._variance if self._variance else loss, score, rows)

    def verdict(self) -> Verdict | None:
        if not self._counts:
            return None
        improved, going_on, diverged = self._counts
        return Verdict(improved > 0, not going_on, has_diverged=diverged > 0 and not going_on)

    def clock(self) -> float:
        """The clients' times, added up."""
        return float(self._seconds)

    def keep(self) -> None:
        self._clients.tell("keep", to=self._to)

    def model(self) -> Model | PersonalModels:
        personal = gather_models(self._clients, self._restore, self._to)
        return personal.models[0] or personal if self._to else personal

    def state(self) -> Arrays:
        return {"seconds": np.array(self._seconds)}

    def resume(self, state: Arrays) -> None:
        self._seconds = float(state["seconds"])

    def details(self) -> Details:
        return {"bytes_computed": False}


def start(federation: Federation, settings: ModelSettings) -> SoloLearner:
    return SoloLearner(federation, settings)
