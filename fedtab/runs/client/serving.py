"""Predicting a client's own rows with a trained model."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from fedtab.federation.client import Client, Cohort, Operations
from fedtab.federation.learner import Arrays, Model, PersonalModels
from fedtab.registry import role_of
from fedtab.runs.model import restorer
from fedtab.runs.serving import predict_rows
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
