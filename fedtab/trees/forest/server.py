"""F-RF's server: a random forest (Breiman 2001) on summed histograms.

Every tree is grown by all clients together, on a bootstrap of all their rows and with columns
drawn anew at each node. It splits by Gini impurity or squared error, and the forest averages the
class shares or means in the leaves.
"""

import math

import numpy as np

from fedtab.data.schema import Schema
from fedtab.federation.learner import Arrays, Federation
from fedtab.federation.validation import Validation
from fedtab.randomness import hash_keys
from fedtab.settings.trees import ForestSettings
from fedtab.trees.ensemble import Ensemble, JointLearner, TreeSource
from fedtab.trees.forest.sampling import bootstrap_unit, cell_form
from fedtab.trees.grower import ColumnSample, Grower, Rules
from fedtab.trees.horizontal.server import connect
from fedtab.trees.sampling import sample_columns, share_of
from fedtab.trees.server import read_validation

# Trees share round trips, within a bound on the clients' memory for each one's bootstrap.
TREES_AT_ONCE, _ROWS_AT_ONCE = 10, 2**22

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
    """A round is one tree. Several grow at once, so `trees` runs ahead of the rounds."""

    def __init__(
        self, federation: Federation, settings: ForestSettings, source: TreeSource
    ) -> None:
        super().__init__(federation, source, Forest)
        objective, self._wanted, self._round = self.objective, settings.trees, 0
        fitting = max(min(TREES_AT_ONCE, _ROWS_AT_ONCE // objective.rows), 1)
        self._at_once = fitting if source.grows_together else 1
        self._validations = np.empty((0, 0), np.int64)  # the sums after each of the latest trees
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
        if number > len(self.trees):
            self._grow(number, max(min(self._at_once, self._wanted + 1 - number), 1))
        self._round = number
        return read_validation(self.objective, self._validations[number - 1 - len(self.trees)])

    def keep(self) -> None:
        self._kept = self._round

    def state(self) -> Arrays:
        return super().state() | {"validations": self._validations}

    def resume(self, state: Arrays) -> None:
        super().resume(state)
        self._validations = state["validations"]

    def _grow(self, number: int, count: int) -> None:
        columns, drawn, sample = len(self.source.widths), self._columns_per_node, None
        if drawn < columns:
            keys = hash_keys(self.seed, "columns", range(number, number + count))
            sample = ColumnSample(
                drawn,
                lambda trees, places: sample_columns(keys[trees], columns, drawn, places),
                subtracts=False,
            )
        self.source.start_trees(number, 0, count)
        trees = self._grower.grow(count, self._means, sample)
        self.source.finish_trees(trees)
        self._validations = self.clients.sum("sum_validation", to=self.labelled)
        self.trees += trees

    def _means(self, sums: np.ndarray) -> np.ndarray:
        if sums[0, -1] == 0:  # the bootstrap of a tiny table drew no row
            return self.objective.expected(self.objective.intercept[:, None]).T
        return sums[:, :-1] / sums[:, -1:]


def _columns_per_node(columns: int, share: float | None, is_regression: bool) -> int:
    if share is not None:
        return share_of(columns, share)
    return math.ceil(columns / 3 if is_regression else math.sqrt(columns))


LEARNER = ForestLearner


def start(federation: Federation, settings: ForestSettings) -> ForestLearner:
    return ForestLearner(federation, settings, connect(federation, settings, cell_form))


def restore(arrays: Arrays, schema: Schema, settings: ForestSettings) -> Forest:
    return Forest.from_arrays(arrays, schema)
