"""F-RF's server: a random forest (Breiman 2001) on summed histograms.

Every tree is grown by all clients together, on a bootstrap of all their rows and with columns
drawn anew at each node. It splits by Gini impurity or squared error, and the forest averages the
class shares or means in the leaves.
"""

import math
from functools import partial

import numpy as np

from fedtab.data.schema import Schema
from fedtab.federation.learner import Arrays, Federation
from fedtab.federation.validation import Validation
from fedtab.settings.trees import ForestSettings
from fedtab.trees.ensemble import Ensemble, JointLearner, TreeSource
from fedtab.trees.forest.sampling import bootstrap_unit, sample_columns
from fedtab.trees.grower import Grower, Rules
from fedtab.trees.horizontal.server import connect

_CLASSES_LEAK = (
    "Encryption does not hide a forest's classes: a node of one class grows no further, which "
    "shows every party which rows share a class. Boosting has no such rule."
)


class Forest(Ensemble):
    def first_totals(self, rows: int) -> np.ndarray:
        return np.zeros((self.objective.outputs, rows), order="F")  # as the trees give them

    def add(self, totals: np.ndarray, number: int, values: np.ndarray) -> None:
        totals += values

    def expected(self, totals: np.ndarray) -> np.ndarray:
        return totals / len(self.trees)


class ForestLearner(JointLearner):
    def __init__(
        self, federation: Federation, settings: ForestSettings, source: TreeSource
    ) -> None:
        super().__init__(federation, source, Forest)
        objective, self._seed = self.objective, federation.seed
        if settings.encryption and not objective.is_regression:
            self.warnings.append(_CLASSES_LEAK)
        self._columns_per_node = _columns_per_node(
            len(source.widths), settings.column_share, objective.is_regression
        )
        rules = Rules(
            settings.depth,
            objective.outputs,
            bootstrap_unit(objective.rows),
            l2=0.0,
            least_weight=settings.min_leaf_rows or (5 if objective.is_regression else 1),
            counts_classes=not objective.is_regression,
        )
        self._grower = Grower(source, rules, self.threads)

    def train_round(self, number: int) -> Validation | None:
        columns, count = len(self.source.widths), self._columns_per_node
        sample = partial(sample_columns, self._seed, number, columns, count)
        self.source.start_tree(number, 0)
        tree = self._grower.grow(self._means, sample if count < columns else None)
        self.trees.append(tree)
        self.source.finish_tree(tree.values)
        return self.source.validate()

    def _means(self, sums: np.ndarray) -> np.ndarray:
        if sums[0, -1] == 0:  # the bootstrap of a tiny table drew no row
            return self.objective.expected(self.objective.intercept[:, None]).T
        return sums[:, :-1] / sums[:, -1:]


def _columns_per_node(columns: int, share: float | None, is_regression: bool) -> int:
    if share is not None:
        return max(round(share * columns), 1)
    return math.ceil(columns / 3 if is_regression else math.sqrt(columns))


LEARNER = ForestLearner


def start(federation: Federation, settings: ForestSettings) -> ForestLearner:
    return ForestLearner(federation, settings, connect(federation, settings))


def restore(arrays: Arrays, schema: Schema, settings: ForestSettings) -> Forest:
    return Forest.from_arrays(arrays, schema)
