"""Predicting a client's own rows with a trained model, and scoring its test rows.

This is the only code that uses test rows.
"""

from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from fedtab import metrics
from fedtab.data.schema import Rows
from fedtab.federation.client import Client, Cohort, Operations, Terms, moments
from fedtab.federation.learner import Arrays, Model, PersonalModels
from fedtab.registry import role_of
from fedtab.runs.model import restorer
from fedtab.runs.serving import is_served, predict_rows
from fedtab.settings.base import ModelSettings
from fedtab.settings.learners import JOINT_CLIENT


class Serving(Client):
    """Other client objects `stage` rows, and take what is `predicted` at a later call.

    In between, the parties of a vertical federation may have to predict them together.
    joint: their `JointPrediction`.
    """

    operations: ClassVar[Operations] = {
        "predicts_jointly": "each",
        "serve_model": "nothing",
        "serve_own_model": "each",
    }

    def __init__(self, cohort: Cohort, restore: Callable[[Arrays], Model], joint: Any) -> None:
        super().__init__(cohort)
        self._restore, self.joint = restore, joint
        self._own: list[Model | None] = [None] * cohort.clients
        self.model: Any = None
        self.has_labels = not cohort.holdings or 0 in cohort.numbers

    def predicts_jointly(self, client: int) -> bool:
        return self.joint is not None

    def serve_model(self, arrays: Arrays) -> None:
        self.model = self._restore(arrays)

    def serve_own_model(self, client: int, arrays: Arrays | None) -> None:
        self._own[client] = self._restore(arrays) if arrays else None
        self.model = PersonalModels(self._own)

    def stage(self, features: np.ndarray, owner: np.ndarray) -> None:
        self._staged = features, owner
        if self.joint:
            self.joint.stage(features)

    def predicted(self) -> np.ndarray:
        if self.joint:
            return self.joint.predicted()
        return predict_rows(self.model, self.schema, *self._staged)


def serving_parts(cohort: Cohort, settings: ModelSettings) -> list[Any]:
    """A `Serving`, and then its joint prediction if the cohort needs one."""
    restore = restorer(cohort.schema, settings)
    lacks_columns = len(cohort.numbers) < len(cohort.holdings)
    if lacks_columns and not role_of(settings.algorithm).is_alone:
        joint = import_module(JOINT_CLIENT).JointPrediction(cohort, restore)
        return [Serving(cohort, restore, joint), joint]
    return [Serving(cohort, restore, None)]


class Scorer(Client):
    """Answers `fedtab.runs.scoring`. Only a simulation lets single predictions out."""

    operations: ClassVar[Operations] = {
        "stage_test_rows": "nothing",
        "predict_test_rows": "sum",
        "sum_test_errors": "sum",
        "sum_test_targets": "sum",
        "count_test_classes": "sum",
        "count_scores": "sum",
        "count_forecasts": "sum",
        "own_scores": "each",
        "test_predictions": "rows",
    }

    def __init__(self, serving: Serving, read_test: Callable[[], tuple[Rows, np.ndarray]]) -> None:
        super().__init__(serving.cohort)
        self._serving, self._read_test = serving, read_test

    def stage_test_rows(self) -> None:
        self._test, self._dealt = self._read_test()
        self._owner = self._dealt
        if not (has_model := is_served(self._serving.model, self._dealt)).all():
            self._test, self._owner = self._test.take(has_model), self._dealt[has_model]
        self._serving.stage(self._test.features, self._owner)

    @cached_property
    def _predicted(self) -> np.ndarray:
        return self._serving.predicted()

    def predict_test_rows(self) -> Terms:
        """Count the rows with a model, those without, and the numbers that are not finite."""
        rows, not_finite = len(self._test), np.count_nonzero(~np.isfinite(self._predicted))
        return np.array([rows, len(self._dealt) - rows, not_finite])

    def sum_test_errors(self) -> Terms:
        with np.errstate(all="ignore"):
            return metrics.error_sums(self._test.target, self._predicted)

    def sum_test_targets(self, centre: float) -> Terms:
        return moments(self._test.target, centre)

    def count_test_classes(self) -> Terms:
        return metrics.class_counts(self._test.target, self._predicted)

    def count_scores(self, label: int) -> Terms:
        return metrics.score_histogram(self._test.target == label, self._predicted[:, label])

    def count_forecasts(self) -> Terms:
        return metrics.score_histogram(*metrics.forecasts(self._test.target, self._predicted))

    def own_scores(self, client: int) -> dict[str, float]:
        own = np.flatnonzero(self._owner == client)
        scores = metrics.score(self._test.target[own], self._predicted[own]) if len(own) else {}
        return {"test_rows": int(np.count_nonzero(self._dealt == client)), **scores}

    def test_predictions(self) -> tuple[Rows, np.ndarray]:
        return self._test, self._predicted
