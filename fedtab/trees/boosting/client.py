"""F-GBDT's client: the margins of its rows, and their gradients."""

from collections.abc import Iterator

import numpy as np

from fedtab.federation.client import Cohort
from fedtab.settings.trees import BoostingSettings
from fedtab.trees.boosting.gradients import fixed_point_terms, gradient_unit
from fedtab.trees.client import Targets
from fedtab.trees.horizontal.client import HorizontalClient, Tally
from fedtab.trees.node_rows import NodeRows, RowTerms


class Margins(Tally):
    outputs = 1

    def __init__(self, targets: Targets, seed: int) -> None:
        self.targets, self.objective = targets, targets.objective
        self.train = self.objective.first_margins(len(targets.train))
        self.valid = self.objective.first_margins(len(targets.valid))
        self.arrays = {"margins": self.train, "valid_margins": self.valid}

    def start_tree(self, number: int, output: int) -> RowTerms:
        if output == 0:  # all trees of a round fit the margins from before the round
            self._waiting = self.round_terms()
        self._output = slice(output, output + 1)
        return next(self._waiting)

    def finish_tree(self, values: np.ndarray, train: NodeRows, valid: NodeRows) -> None:
        train.add_leaf_values(values, self.train[self._output])
        valid.add_leaf_values(values, self.valid[self._output])

    def sum_validation(self) -> np.ndarray:
        return self.targets.sum_validation(self.valid)

    def round_terms(self) -> Iterator[RowTerms]:
        unit = gradient_unit(self.objective)
        return fixed_point_terms(self.objective, self.targets.train, self.train, unit)


TALLY = Margins


def start(cohort: Cohort, settings: BoostingSettings) -> HorizontalClient:
    return HorizontalClient(cohort, settings, Margins)
