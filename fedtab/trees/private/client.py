"""A private run's client. It offers no count and no validation, and every sum leaves with noise."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from fedtab.federation.client import Cohort, Operations, Terms
from fedtab.federation.noise import ClientNoise
from fedtab.randomness import stream
from fedtab.settings.trees import BoostingSettings
from fedtab.trees.boosting.client import Margins
from fedtab.trees.horizontal.client import Group, HorizontalClient
from fedtab.trees.node_rows import RowTerms
from fedtab.trees.private.budget import RESIDUAL_CLIP, UNIT, plan_releases
from fedtab.trees.private.public import (
    TARGET_STEPS,
    complete_bounds,
    public_binning,
    public_objective,
    undeclared,
)


class ClippedMargins(Margins):
    """Only regression has derivatives that need a bound."""

    def unit(self) -> float:
        return UNIT

    def terms(self, expected: np.ndarray, first: int) -> RowTerms:
        if not self.objective.is_regression:
            return super().terms(expected, first)
        target = self.targets.train.clip(-TARGET_STEPS / 2, TARGET_STEPS / 2)
        residual = (target - expected).clip(-RESIDUAL_CLIP, RESIDUAL_CLIP)
        return (residual * UNIT).astype(np.int64), np.full(expected.shape, int(UNIT))


class PrivateClient(HorizontalClient):
    operations: ClassVar[Operations] = {
        "undeclared_ranges": "each",
        "use_ranges": "nothing",
        **HorizontalClient.growing,
        "sum_histograms": "sum",
        "sum_leaves": "sum",
    }

    def __init__(self, cohort: Cohort, settings: BoostingSettings) -> None:
        # The budget doesn't pay for validation, so those rows are set aside from the start.
        shards = [replace(own, valid=own.valid.take(np.arange(0))) for own in cohort.shards]
        super().__init__(replace(cohort, shards=shards), settings, ClippedMargins)
        self._settings = settings

    def undeclared_ranges(self, client: int) -> np.ndarray:
        """The lowest and highest value, or NaN, of each column that has no `bounds`: [columns, 2].

        No budget covers them, and the run's record says so.
        """
        rows = self.cohort.shards[self.cohort.numbers.index(client)].train
        places = {column.name: index for index, column in enumerate(self.schema.columns)}
        names = undeclared(self.schema, self._settings.bounds or {})
        columns = (rows.features[:, places[n]] if n in places else rows.target for n in names)
        ends = [[end.reduce(v, initial=np.nan) for end in (np.fmin, np.fmax)] for v in columns]
        return np.array(ends, np.float64)

    def use_ranges(self, ranges: np.ndarray) -> None:
        settings = self._settings
        bounds = complete_bounds(self.schema, settings.bounds or {}, ranges)
        objective = public_objective(self.schema, bounds)
        self._plan = plan_releases(settings, objective, len(self.schema.columns))
        self.prepare(public_binning(self.schema, bounds, settings.bins), objective)

    def start_trees(self, number: int, first: int, count: int) -> None:
        if first == 0:
            seed = secrets.randbits(128) if self.cohort.has_secret_noise else self.cohort.seed
            random = stream(seed, "noise", number)
            self._noise = ClientNoise(random, self.cohort.numbers, self.cohort.clients, UNIT)
        super().start_trees(number, first, count)

    def sum_histograms(
        self, nodes: np.ndarray, sampled: np.ndarray | None, out: np.ndarray | None = None
    ) -> Terms:
        """Every cell travels in full: which are empty is as secret as their sums."""
        layout = self.layout(nodes, sampled)
        return self._release("histograms", lambda group: group.histograms(nodes, layout))

    def sum_leaves(self) -> Terms:
        return self._release("leaves", Group.sum_leaves)

    def _release(self, kind: str, term: Callable[[Group], Any]) -> Terms:
        """Each group's sums over its training rows, with noise."""
        noise, terms = self._plan[kind].noise, list(map(term, self.rows[:1]))
        if not self.is_masked:
            terms[0] += self._noise.in_full(noise, terms[0].shape)
            return terms[0]
        shares = self._noise.shares(noise, terms[0].shape)
        plain = chain(terms, map(term, self.rows[1:]))
        return self.by_client(own + share for own, share in zip(plain, shares, strict=True))


def start(cohort: Cohort, settings: BoostingSettings) -> PrivateClient:
    return PrivateClient(cohort, settings)
