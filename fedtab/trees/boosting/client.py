"""F-GBDT's client: the margins of its rows, and their gradients."""

from collections.abc import Sequence

import numpy as np

from fedtab.federation.client import Cohort
from fedtab.randomness import hash_keys, hashes
from fedtab.settings.trees import BoostingSettings
from fedtab.trees.boosting.gradients import Gradients, cell_form, gradient_unit, rounded
from fedtab.trees.boosting.sampling import leave_out_rows
from fedtab.trees.client import Targets
from fedtab.trees.horizontal.client import HorizontalClient, Tally, client_for
from fedtab.trees.node_rows import NodeRows, RowTerms


class Margins(Tally):
    def __init__(self, targets: Targets, settings: BoostingSettings, seed: int) -> None:
        self.targets, self.objective = targets, targets.objective
        self._settings, self._seed = settings, seed
        self.form = cell_form(settings, self.objective)
        self.follows_all = settings.row_share < 1 or settings.gradient_bits is not None
        self._gradients = Gradients(self.objective, targets.train, targets.weight, self.unit())
        self.train = self.objective.first_margins(len(targets.train))
        self.valid = self.objective.first_margins(len(targets.valid))
        self.arrays = {"margins": self.train, "valid_margins": self.valid}
        self._expected = np.empty_like(self.train)

    def start_trees(self, number: int, first: int, count: int) -> RowTerms:
        if first == 0:  # all trees of a round fit the margins from before the round
            self._expected = self.objective.expected(self.train, out=self._expected)
        self._first, row_id = first, self.targets.row_id
        terms = self.terms(self._expected[first : first + count], first)
        leave_out_rows(self._settings, self._seed, number, row_id, *terms)
        if self._settings.gradient_bits is None:
            return terms
        self.exact, (response, weight) = terms, np.empty((2, *terms[0].shape), np.int64)
        key = hash_keys(self._seed, "rounding", [number])[0]
        for tree in range(count):
            random = hashes(key, row_id * self.objective.outputs + first + tree)
            response[tree], weight[tree] = rounded(
                terms[0][tree], terms[1][tree], self.form, random
            )
        return response, weight

    def finish_trees(
        self, values: Sequence[np.ndarray], train: Sequence[NodeRows], valid: NodeRows
    ) -> None:
        for tree, own in enumerate(values):
            output = slice(self._first + tree, self._first + tree + 1)
            valid.add_leaf_values(own, self.valid[output], tree)
            for rows in train:
                rows.add_leaf_values(own, self.train[output], tree)

    def sum_validation(self) -> np.ndarray:
        return self.targets.sum_validation(self.valid)

    def terms(self, expected: np.ndarray, first: int) -> RowTerms:
        return self._gradients.terms(expected, first)

    def unit(self) -> float:
        return gradient_unit(self.objective)


TALLY = Margins


def start(cohort: Cohort, settings: BoostingSettings) -> HorizontalClient:
    return client_for(cohort, settings, Margins)
