"""F-GBDT: second-order gradient boosting on summed histograms.

The protocol is the horizontal one of FedTree (Li et al. 2023), with XGBoost's losses and gain.
Cuts come from summed counts and gradients are integers, so the model is that of pooled training.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from fedtab.data.schema import Schema
from fedtab.federation.learner import Arrays, DivergedError, Federation, Validation
from fedtab.settings.trees import BoostingSettings
from fedtab.trees.agreement import receive_validation
from fedtab.trees.cohort import BinnedCohort
from fedtab.trees.ensemble import Ensemble, EnsembleLearner
from fedtab.trees.grower import Grower, Rules
from fedtab.trees.horizontal import HorizontalSource, NodeRows
from fedtab.trees.objective import Objective
from fedtab.trees.sums import fixed_point_unit
from fedtab.trees.tree import Tree


class BoostedTrees(Ensemble):
    """Each round has one tree per output, in the order of the outputs."""

    def expected(self, bins: np.ndarray) -> np.ndarray:
        return self.objective.expected(_margins(self.objective, self.trees, bins))


def _margins(objective: Objective, trees: Sequence[Tree], bins: np.ndarray) -> np.ndarray:
    margins = objective.intercept[:, None].repeat(len(bins), axis=1)
    for number, tree in enumerate(trees):
        margins[number % objective.outputs] += tree.predict(bins)[0]
    return margins


def _largest_residual(objective: Objective) -> float:
    # The squares of a standardised target sum to the number of rows, and no learning rate up to
    # 2 raises that sum. A residual of four times its root therefore means divergence.
    return 4 * math.sqrt(objective.rows) if objective.is_regression else 1.0


class BoostingClients:
    """Client code: the margins of a cohort's rows, and their gradients."""

    def __init__(self, cohort: BinnedCohort, rows: NodeRows, unit: float) -> None:
        self._cohort, self._objective, self._rows, self._unit = cohort, cohort.objective, rows, unit
        self.replay([])

    def replay(self, trees: Sequence[Tree]) -> None:
        self._margins = _margins(self._objective, trees, self._cohort.bins)
        self._valid_margins = _margins(self._objective, trees, self._cohort.valid_bins)

    def start_trees(self) -> Iterator[int]:
        """Start a round's trees one after the other, all from the margins before the round."""
        for output, expected in enumerate(self._objective.expected(self._margins)):
            residual, hessian = self._derivatives(output, expected)
            # A weight of at least one step tells an occupied bin from an empty one.
            weight = np.maximum((hessian * self._unit).astype(np.int64), 1)
            self._rows.start_tree((residual * self._unit).astype(np.int64), weight)
            yield output

    def finish_tree(self, output: int, tree: Tree) -> None:
        self._rows.add_leaf_values(tree, self._margins[output])
        self._valid_margins[output] += tree.predict(self._cohort.valid_bins)[0]

    def sum_validation(self) -> np.ndarray:
        return self._cohort.sum_validation(self._valid_margins)

    def _derivatives(self, output: int, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The negative gradient and the hessian of the loss, by one output's margin."""
        target = self._cohort.target
        if self._objective.is_binary:
            return target - expected, expected * (1 - expected)
        if not self._objective.is_regression:
            return (target == output) - expected, 2 * expected * (1 - expected)
        residual = target - expected
        if np.abs(residual).max(initial=0) > _largest_residual(self._objective):
            raise DivergedError("the residuals keep growing")
        return residual, np.ones(len(residual))


class BoostingLearner(EnsembleLearner):
    def __init__(self, federation: Federation, settings: BoostingSettings) -> None:
        super().__init__(federation, settings.bins, BoostedTrees)
        self._settings = settings
        unit = fixed_point_unit(self.objective.rows, _largest_residual(self.objective))
        cohort = BinnedCohort(federation.clients, self.binning, self.objective)
        rows = NodeRows(cohort.bins, settings.depth, self.threads)
        self._clients = BoostingClients(cohort, rows, unit)
        rules = Rules(settings.depth, 1, unit, settings.l2, settings.min_child_weight)
        self._grower = Grower(
            HorizontalSource(rows, self.channel), self.binning, rules, self.threads
        )

    def train_round(self, number: int) -> Validation | None:
        self.trees += [self._grow_tree(output) for output in self._clients.start_trees()]
        return receive_validation(self.channel, self.objective, self._clients.sum_validation())

    def replay(self) -> None:
        self._clients.replay(self.trees)

    def _grow_tree(self, output: int) -> Tree:
        tree = self._grower.grow(self._newton_steps)
        if not np.isfinite(tree.values).all():
            raise DivergedError("a leaf's value is not finite")
        self.channel.broadcast(tree.values)  # the clients already have the splits
        self._clients.finish_tree(output, tree)
        return tree

    def _newton_steps(self, sums: np.ndarray) -> np.ndarray:
        return self._settings.learning_rate * sums[:, :1] / (sums[:, 1:] + self._settings.l2)


def start(federation: Federation, settings: BoostingSettings) -> BoostingLearner:
    return BoostingLearner(federation, settings)


def restore(arrays: Arrays, schema: Schema, settings: BoostingSettings) -> BoostedTrees:
    return BoostedTrees.from_arrays(arrays, schema)
