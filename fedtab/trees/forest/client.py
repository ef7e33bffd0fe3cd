"""F-RF's client: its part of each bootstrap, and the trees' votes on its validation rows."""

import numpy as np

from fedtab.federation.client import Cohort
from fedtab.settings.trees import ForestSettings
from fedtab.trees.client import Targets
from fedtab.trees.forest.sampling import bootstrap_unit, bootstrap_weights
from fedtab.trees.horizontal.client import HorizontalClient, Tally
from fedtab.trees.node_rows import NodeRows, RowTerms

_LEAST_PROBABILITY = 1e-15  # keeps the validation loss finite when no tree votes for a row's class


class Votes(Tally):
    def __init__(self, targets: Targets, seed: int) -> None:
        self._targets, self._objective, self._seed = targets, targets.objective, seed
        self._unit = int(bootstrap_unit(self._objective.rows))
        self.outputs = self._objective.outputs
        self._votes = np.zeros((self.outputs, len(targets.valid)))
        self.arrays = {"votes": self._votes}

    def start_tree(self, number: int, output: int) -> RowTerms:
        self._trees, target = number, self._targets.train
        draws = bootstrap_weights(self._seed, number, self._targets.row_id)
        weight = draws * self._unit
        if self._objective.is_regression or self._objective.is_binary:
            return draws * (target * self._unit).astype(np.int64), weight
        return weight, weight, target

    def finish_tree(self, values: np.ndarray, train: NodeRows, valid: NodeRows) -> None:
        valid.add_leaf_values(values, self._votes)

    def sum_validation(self) -> np.ndarray:
        margins = self._votes / self._trees
        if not self._objective.is_regression:
            shares = self._objective.predictions(margins).T
            logs = np.log(np.maximum(shares, _LEAST_PROBABILITY))
            margins = np.diff(logs, axis=0) if self._objective.is_binary else logs
        return self._targets.sum_validation(margins)


TALLY = Votes


def start(cohort: Cohort, settings: ForestSettings) -> HorizontalClient:
    return HorizontalClient(cohort, settings, Votes)
