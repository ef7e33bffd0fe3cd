"""Trees that train alone, client after client. It answers `fedtab.runs.server.solo`.

Each client runs all its rounds at the first call, and then reports them one by one.
"""

import logging
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from fedtab.data.schema import Rows
from fedtab.federation.client import Client, Cohort, Operations, Shard, Terms
from fedtab.federation.learner import Details, Model, PersonalModels
from fedtab.federation.rounds import Progress
from fedtab.runs.client.training import fit_alone
from fedtab.runs.server.fitting import Fit, Fitter
from fedtab.settings.base import ModelSettings

log = logging.getLogger(__name__)


class SoloClient(Client):
    operations: ClassVar[Operations] = {
        "sum_targets": "sum",
        "train_alone": "sum",
        "keep": "nothing",
        "personal_model": "each",
    }

    def __init__(self, cohort: Cohort, settings: ModelSettings) -> None:
        super().__init__(cohort)
        self._settings, self._details = settings, Details()
        self._shards = dict(zip(cohort.numbers, cohort.shards, strict=False))
        if cohort.holdings and 0 in self._shards:
            whole = self._shards[0]
            self._shards[0] = Shard(self._own_columns(whole.train), self._own_columns(whole.valid))

    def train_alone(self, number: int) -> Terms:
        """The total loss and score of the models kept so far, their rows, and the round's time.

        Then the clients whose best round this is, those that go on, and those that diverge.
        """
        total = np.zeros(7)
        for client, course in self._courses.items():
            progress = self._fits[client].progress
            total[:3] += course[min(number, len(course)) - 1, :3]
            total[3] += course[number - 1, 3] if number <= len(course) else 0
            total[4:] += number == progress.best_round, number < len(course), _blew_up(progress)
        return total

    def keep(self) -> None:
        """Each client has kept its own best round."""

    def own_model(self, client: int) -> Model | None:
        model = self._fits[client].model if client in self._fits else None
        assert not isinstance(model, PersonalModels)
        return model

    def details(self) -> Details:
        return self._details

    @cached_property
    def _fits(self) -> dict[int, Fit]:
        fits = {}
        for client, shard in self._shards.items():
            if len(shard.train):
                log.info("client %d", client)
                fitter = Fitter(self._settings, Path(f"{self.cohort.checkpoint}-alone{client}"))
                fits[client] = fit_alone(fitter, self.cohort, shard)
        reported = (fit.details for fit in fits.values())
        self._details = max(reported, key=lambda d: d.get("worker_peak_mb", 0), default=Details())
        return fits

    @cached_property
    def _courses(self) -> dict[int, np.ndarray]:
        """For each client, what `train_alone` returns after each of its rounds: [rounds, 4]."""
        # A label holder is the only client, so its history shows each round as it was.
        shows_last = self._settings.schedule().keep_last or bool(self.cohort.holdings)
        courses = {}
        for client, fit in self._fits.items():
            history, kept = fit.progress.history, None
            course = courses[client] = np.zeros((len(history), 4))
            course[:, 3] = np.diff([line.seconds for line in history], prepend=0)
            for sums, line in zip(course, history, strict=True):
                if line.valid_loss is not None:
                    now = line.valid_loss, line.valid_score or 0.0, 1.0
                    kept = now if shows_last or kept is None else min(kept, now, key=lambda k: k[0])
                if kept:
                    sums[:3] = np.array(kept) * self._shards[client].valid.weights.sum()
        return courses

    def _own_columns(self, rows: Rows) -> Rows:
        """Trees ignore a column of gaps, so the label holder's model still takes whole rows."""
        features, own = np.full_like(rows.features, np.nan), self.cohort.holdings[0]
        features[:, own] = rows.features[:, own]
        return replace(rows, features=features)


def _blew_up(progress: Progress) -> bool:
    return progress.diverged and progress.history[-1].valid_loss is None


def start(cohort: Cohort, settings: ModelSettings) -> SoloClient:
    return SoloClient(cohort, settings)
