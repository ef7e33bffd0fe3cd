"""Server code: the members' weights, by Newton's method on the summed validation loss.

The weights maximise the validation rows' likelihood, with one made-up row in favour of each
member. That keeps them positive, and near to equal where the rows are too few to tell.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fedtab.data.schema import Schema
from fedtab.errors import DivergedError
from fedtab.federation.learner import Arrays, Details, Federation, Learner
from fedtab.federation.validation import Validation
from fedtab.runs.blend.model import BlendModel, Member
from fedtab.runs.server.scoring import target_variance
from fedtab.settings.blend import BlendSettings

MOST_SUMS = 100
CONVERGED = 1e-6  # the Newton decrement, in log-likelihood
MOST_SHRINKAGE = 0.9  # the share of a weight that one step may take away
LEAST_ERROR = 1e-30  # of the target's variance


class Point(NamedTuple):
    """The objective at some weights, and the Newton step from them."""

    weights: np.ndarray
    validation: Validation | None
    objective: float
    step: np.ndarray
    decrement: float


class BlendLearner(Learner):
    """One round does all the work."""

    def __init__(
        self, federation: Federation, settings: BlendSettings, members: Sequence[Member]
    ) -> None:
        self._clients, self._schema, self._members = federation.clients, federation.schema, members
        self._weights = np.full(len(members), 1 / len(members))
        if settings.secure_aggregation:
            self._clients.mask_sums()
        self._clients.tell("predict_members", self.model().arrays())
        self._variance = None
        if self._schema.task == "regression":
            self._variance = target_variance(self._clients, "sum_weighted_targets", None) or 1.0

    def train_round(self, number: int) -> Validation | None:
        best, share = self._evaluate(self._weights), 1.0
        for _ in range(MOST_SUMS):
            if best.decrement <= CONVERGED:
                break
            tried = self._evaluate(best.weights + share * best.step)
            best, share = (tried, 1.0) if tried.objective <= best.objective else (best, share / 2)
        self._weights = best.weights / best.weights.sum()
        return best.validation

    def keep(self) -> None:
        """There is only one round."""

    def model(self) -> BlendModel:
        return BlendModel(self._schema, self._members, self._weights)

    def state(self) -> Arrays:
        return {"weights": self._weights}

    def resume(self, state: Arrays) -> None:
        self._weights = state["weights"]

    def details(self) -> Details:
        names = (member.name for member in self._members)
        return {"blend": dict(zip(names, self._weights.tolist(), strict=True))}

    def _evaluate(self, weights: np.ndarray) -> Point:
        count, sums = len(weights), self._clients.sum("sum_mix", weights)
        if not np.isfinite(sums).all():
            raise DivergedError("a member's predictions are not finite")
        (rows, weight, loss, score), gradient, hessian = np.split(sums, [4, 4 + count])
        if not rows:
            return Point(weights, None, 0.0, np.zeros(count), 0.0)
        if self._variance:  # a normal likelihood, whose variance is the mix's own squared error
            error = loss + LEAST_ERROR * self._variance * weight
            objective, scale = rows / 2 * math.log(error), rows / 2 / error
        else:
            objective, scale = rows * loss / weight, rows / weight
        gradient = scale * gradient - 1 / weights
        hessian = scale * hessian.reshape(count, count) + np.diag(weights**-2)
        # Of all steps that leave the weights' sum as it is, the best.
        free, even = np.linalg.solve(hessian, np.column_stack([gradient, np.ones(count)])).T
        step = even * free.sum() / even.sum() - free
        decrement = -gradient @ step
        step /= max(1, (-step / weights).max() / MOST_SHRINKAGE)
        validation = Validation.from_sums(loss / (self._variance or 1), score, weight)
        return Point(weights, validation, objective - np.log(weights).sum(), step, decrement)


def start(
    federation: Federation, settings: BlendSettings, members: Sequence[Member]
) -> BlendLearner:
    return BlendLearner(federation, settings, members)


def restore(arrays: Arrays, schema: Schema, settings: BlendSettings) -> BlendModel:
    return BlendModel.from_arrays(arrays, schema)
