"""F-GBDT's server: second-order gradient boosting on summed histograms.

The protocols are those of FedTree (Li et al. 2023), with XGBoost's losses and gain. Cuts come from
summed counts and gradients are integers, so the model is that of pooled training.
"""

from functools import partial

import numpy as np

from fedtab.data.schema import Schema
from fedtab.errors import DivergedError
from fedtab.federation.learner import Arrays, Federation
from fedtab.federation.validation import Validation
from fedtab.settings.trees import BoostingSettings
from fedtab.trees.boosting.gradients import gradient_unit, newton_steps
from fedtab.trees.ensemble import BoostedTrees, JointLearner, TreeSource
from fedtab.trees.grower import Grower, Rules
from fedtab.trees.horizontal.server import connect
from fedtab.trees.tree import Tree


class BoostingLearner(JointLearner):
    def __init__(
        self, federation: Federation, settings: BoostingSettings, source: TreeSource
    ) -> None:
        super().__init__(federation, source, BoostedTrees)
        self.settings = settings
        unit = gradient_unit(source.objective)
        rules = Rules(settings.depth, 1, unit, settings.l2, settings.min_child_weight)
        self._grower = Grower(source, rules, self.threads)

    def train_round(self, number: int) -> Validation | None:
        self.boost(number)
        return self.source.validate()

    def boost(self, number: int) -> None:
        """Add a tree for each output."""
        trees = []
        for output in range(self.objective.outputs):
            self.source.start_tree(number, output)
            tree = self.grow_tree()
            if not np.isfinite(tree.values).all():
                raise DivergedError("a leaf's value is not finite")
            self.source.finish_tree(tree.values)
            trees.append(tree)
        self.trees += trees

    def grow_tree(self) -> Tree:
        return self._grower.grow(partial(newton_steps, self.settings))


LEARNER = BoostingLearner


def start(federation: Federation, settings: BoostingSettings) -> BoostingLearner:
    return BoostingLearner(federation, settings, connect(federation, settings))


def restore(arrays: Arrays, schema: Schema, settings: BoostingSettings) -> BoostedTrees:
    return BoostedTrees.from_arrays(arrays, schema)
