"""F-GBDT's server: second-order gradient boosting on summed histograms.

The protocols are those of FedTree (Li et al. 2023), with XGBoost's losses and gain. Cuts come from
summed counts and gradients are integers, so the model is that of pooled training.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fedtab.data.schema import Schema
from fedtab.errors import DivergedError
from fedtab.federation.learner import Arrays, Federation
from fedtab.federation.rounds import TwoPartLearner, ValidationSum
from fedtab.settings.trees import BoostingSettings
from fedtab.trees.boosting.gradients import cell_form, gradient_unit, newton_steps
from fedtab.trees.boosting.sampling import columns_of_trees
from fedtab.trees.ensemble import BoostedTrees, JointLearner, TreeSource
from fedtab.trees.grower import PACKED_ROOM, Grower, Rules
from fedtab.trees.horizontal.server import PackedSource, connect
from fedtab.trees.server import validation_sum, weight_warnings
from fedtab.trees.tree import Tree


class Booster(JointLearner):
    """Boosting without validation."""

    def __init__(
        self, federation: Federation, settings: BoostingSettings, source: TreeSource
    ) -> None:
        super().__init__(federation, source, BoostedTrees)
        self.settings, self._unit = settings, gradient_unit(source.objective)
        rules = Rules(settings.depth, 1, self._unit, settings.l2, settings.min_child_weight)
        room = PACKED_ROOM if isinstance(source, PackedSource) else 1
        self._grower = Grower(source, rules, self.threads, room)
        self.warnings += weight_warnings(self.objective, settings)

    def train(self, number: int) -> None:
        """Add a tree for each output."""
        added, outputs = [], self.objective.outputs
        count = outputs if self.source.grows_together else 1
        for first in range(0, outputs, count):
            self.source.start_trees(number, first, count)
            trees = self.grow_trees(number, range(first, first + count))
            if not all(np.isfinite(tree.values).all() for tree in trees):
                raise DivergedError("a leaf's value is not finite")
            self.source.finish_trees(trees)
            added += trees
        self.trees += added

    def grow_trees(self, number: int, outputs: range) -> list[Tree]:
        settings, columns = self.settings, len(self.source.widths)
        sample = columns_of_trees(settings, self.seed, number, outputs, columns)
        trees = self._grower.grow(len(outputs), partial(newton_steps, settings), sample)
        return self._refitted(trees) if settings.gradient_bits else trees

    def _refitted(self, trees: Sequence[Tree]) -> list[Tree]:
        """Rounded gradients chose the splits. The leaves take their values from the exact ones."""
        sums = self.clients.sum("sum_leaves") / self._unit
        with np.errstate(over="ignore"):
            values = newton_steps(self.settings, sums).astype(np.float32)
        parts = np.split(values, np.cumsum([len(tree.values) for tree in trees[:-1]], dtype=int))
        return [replace(tree, values=own) for tree, own in zip(trees, parts, strict=True)]


class BoostingLearner(Booster, TwoPartLearner):
    def validation(self, number: int) -> ValidationSum:
        return validation_sum(self.objective, self.labelled)


LEARNER = BoostingLearner


def start(federation: Federation, settings: BoostingSettings) -> BoostingLearner:
    source = connect(federation, settings, partial(cell_form, settings))
    return BoostingLearner(federation, settings, source)


def restore(arrays: Arrays, schema: Schema, settings: BoostingSettings) -> BoostedTrees:
    return BoostedTrees.from_arrays(arrays, schema)
