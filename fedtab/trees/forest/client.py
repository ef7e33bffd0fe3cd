"""F-RF's client: its part of each bootstrap, and the trees' votes on its validation rows."""

from collections.abc import Sequence

import numpy as np

from fedtab.federation.client import Cohort
from fedtab.settings.trees import ForestSettings
from fedtab.trees.client import Targets
from fedtab.trees.forest.sampling import bootstrap_unit, bootstrap_weights, cell_form
from fedtab.trees.horizontal.client import HorizontalClient, Tally, client_for
from fedtab.trees.node_rows import NodeRows, RowTerms

_LEAST_PROBABILITY = 1e-15  # keeps the validation loss finite when no tree votes for a row's class


class Votes(Tally):
    def __init__(self, targets: Targets, settings: ForestSettings, seed: int) -> None:
        self._targets, self._objective, self._seed = targets, targets.objective, seed
        objective = self._objective
        self.form, unit = cell_form(objective), bootstrap_unit(objective.rows)
        # Weights count relative to their mean, so that `min_leaf_rows` keeps its meaning.
        size = unit if targets.weight is None else targets.weight / objective.mean_weight * unit
        self._weight = np.maximum(size, 1).astype(np.int64)  # of one draw of each row
        if objective.is_regression:
            self._response = (targets.train * size).astype(np.int64)
        elif objective.is_binary:
            self._response = targets.train * self._weight
        self._votes = np.zeros((self.form.outputs, len(targets.valid)))
        self.arrays = {"votes": self._votes}

    def start_trees(self, number: int, first: int, count: int) -> RowTerms:
        self._first, target, row_id = number, self._targets.train, self._targets.row_id
        draws = np.empty((count, len(target)), np.int64)
        for tree in range(count):
            draws[tree] = bootstrap_weights(self._seed, number + tree, row_id)
        if self._objective.is_regression or self._objective.is_binary:
            return draws * self._response, np.multiply(draws, self._weight, out=draws)
        draws *= self._weight
        return draws, draws, target

    def finish_trees(
        self, values: Sequence[np.ndarray], train: Sequence[NodeRows], valid: NodeRows
    ) -> None:
        self._validations = []
        for tree, own in enumerate(values):
            valid.add_leaf_values(own, self._votes, tree)
            self._validations.append(self._validate(trees=self._first + tree))

    def sum_validation(self) -> np.ndarray:
        return np.stack(self._validations)

    def _validate(self, trees: int) -> np.ndarray:
        margins = self._votes / trees
        if not self._objective.is_regression:
            shares = self._objective.predictions(margins).T
            logs = np.log(np.maximum(shares, _LEAST_PROBABILITY))
            margins = np.diff(logs, axis=0) if self._objective.is_binary else logs
        return self._targets.sum_validation(margins)


TALLY = Votes


def start(cohort: Cohort, settings: ForestSettings) -> HorizontalClient:
    return client_for(cohort, settings, Votes)
