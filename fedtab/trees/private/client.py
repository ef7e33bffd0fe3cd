"""A private run's client. It offers no count and no validation, and every sum leaves with noise."""

import secrets
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from fedtab.federation.client import Cohort, Operations, Terms
from fedtab.federation.noise import ClientNoise
from fedtab.randomness import stream
from fedtab.settings.trees import BoostingSettings
from fedtab.trees.boosting.client import Margins
from fedtab.trees.boosting.gradients import fixed_point_terms
from fedtab.trees.horizontal.client import HorizontalClient
from fedtab.trees.node_rows import NodeRows, RowTerms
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

    def round_terms(self) -> Iterator[RowTerms]:
        if not self.objective.is_regression:
            return fixed_point_terms(self.objective, self.targets.train, self.train, UNIT)
        target = self.targets.train.clip(-TARGET_STEPS / 2, TARGET_STEPS / 2)
        residual = (target - self.train[0]).clip(-RESIDUAL_CLIP, RESIDUAL_CLIP)
        return iter([((residual * UNIT).astype(np.int64), np.full(len(target), int(UNIT)))])


class PrivateClient(HorizontalClient):
    operations: ClassVar[Operations] = {
        "undeclared_ranges": "each",
        "use_ranges": "nothing",
        **HorizontalClient.growing,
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

    def start_tree(self, number: int, output: int) -> None:
        if output == 0:
            seed = secrets.randbits(128) if self.cohort.has_secret_noise else self.cohort.seed
            random = stream(seed, "noise", number)
            self._noise = ClientNoise(random, self.cohort.numbers, self.cohort.clients, UNIT)
        super().start_tree(number, output)

    def sum_leaves(self) -> Terms:
        return self.release("leaves", NodeRows.sum_leaves)

    def release(self, kind: str, term: Callable[[NodeRows], Any]) -> Terms:
        noise, terms = self._plan[kind].noise, list(map(term, self.train[:1]))
        if not self.is_masked:
            terms[0] += self._noise.in_full(noise, terms[0].shape)
            return terms[0]
        shares = self._noise.shares(noise, terms[0].shape)
        plain = chain(terms, map(term, self.train[1:]))
        return self.by_client(own + share for own, share in zip(plain, shares, strict=True))


def start(cohort: Cohort, settings: BoostingSettings) -> PrivateClient:
    return PrivateClient(cohort, settings)
