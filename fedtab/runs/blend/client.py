"""Client code: a mix's validation loss, and its derivatives by the members' weights."""

from typing import ClassVar

import numpy as np

from fedtab.data.schema import Rows
from fedtab.federation.client import Client, Cohort, Operations, Terms
from fedtab.federation.learner import Arrays
from fedtab.metrics import LEAST_PROBABILITY
from fedtab.runs.blend.model import BlendModel
from fedtab.settings.blend import BlendSettings


class BlendClient(Client):
    operations: ClassVar[Operations] = {
        "predict_members": "nothing",
        "sum_weighted_targets": "sum",
        "sum_mix": "sum",
    }

    def __init__(self, cohort: Cohort, settings: BlendSettings) -> None:
        super().__init__(cohort)
        self.is_masked = settings.secure_aggregation

    def predict_members(self, arrays: Arrays) -> None:
        blend = BlendModel.from_arrays(arrays, self.schema)
        parts = [shard.valid for shard in self.cohort.shards]
        self._predicted = [blend.predict_each(r.features) if len(r) else None for r in parts]

    def sum_weighted_targets(self, centre: float) -> Terms:
        """The `moments` of the training rows, by which a squared error is scaled."""
        parts = (shard.train for shard in self.cohort.shards)
        return self.by_client(r.weights @ np.vander(r.target - centre, 3, True) for r in parts)

    def sum_mix(self, weights: np.ndarray) -> Terms:
        """The rows, their weight, loss and score, and then the loss's gradient and Hessian."""

        def term(rows: Rows, predicted: np.ndarray | None) -> np.ndarray:
            if predicted is None:
                return np.zeros(4 + len(weights) + len(weights) ** 2)
            if self.schema.task == "regression":
                errors = predicted - rows.target[:, None]
                mixed = errors @ weights
                losses = scores = mixed**2
                slopes, factors = 2 * mixed[:, None] * errors, errors * 2**0.5
            else:
                of_truth = np.maximum(predicted[range(len(rows)), rows.target], LEAST_PROBABILITY)
                mixed = of_truth @ weights
                losses, factors = -np.log(mixed), of_truth / mixed[:, None]
                slopes, scores = -factors, (predicted @ weights).argmax(axis=1) == rows.target
            own = rows.weights
            totals = [len(rows), own.sum(), own @ losses, own @ scores]
            return np.concatenate([totals, own @ slopes, ((factors.T * own) @ factors).ravel()])

        parts = (shard.valid for shard in self.cohort.shards)
        return self.by_client(map(term, parts, self._predicted))


def start(cohort: Cohort, settings: BlendSettings) -> BlendClient:
    return BlendClient(cohort, settings)
