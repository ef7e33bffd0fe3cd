"""Client code: predicting rows whose columns lie with different parties, in different processes.

The rows go down each tree as they do in training, so a party shows only the side that a row takes
at a split on one of its columns. The label holder ends with the predictions.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from fedtab.federation.client import Client, Cohort, Operations
from fedtab.federation.learner import Arrays
from fedtab.federation.messages import Message
from fedtab.trees.binning import ColumnBins
from fedtab.trees.compiled import Threads
from fedtab.trees.vertical.routing import OwnColumns, Router


class JointPrediction(Client):
    """Answers `fedtab.trees.vertical.server.predict_jointly`, between `stage` and `predicted`."""

    operations: ClassVar[Operations] = {
        "bin_staged_rows": "each",
        "use_trees": "nothing",
        "start_descent": "nothing",
        "staged_sides": "each",
        "descend": "nothing",
        "finish_descent": "nothing",
    }

    def __init__(self, cohort: Cohort, restore: Callable[[Arrays], Any]) -> None:
        super().__init__(cohort)
        self._restore = restore

    def stage(self, features: np.ndarray) -> None:
        """Every party must stage its own columns of the same rows."""
        self._features = features
        self._router = Router([len(features)], Threads(1))

    def predicted(self) -> np.ndarray:
        """The label holder's result, as `Model.predict` gives it."""
        return self._model.objective.predictions(self._model.expected(self._totals))

    def bin_staged_rows(self, client: int, count: int, own: Message) -> None:
        """own: the position, the index and the table of each of its columns that trees split on."""
        columns = self.schema.columns
        bins = {p: ColumnBins(index, columns[index].is_categorical, t) for p, index, t in own}
        self._party = OwnColumns(bins, count, self._features)

    def use_trees(self, arrays: Arrays) -> None:
        self._model = self._restore(arrays)
        self._totals = self._model.first_totals(len(self._features))

    def start_descent(self) -> None:
        self._router.routings[0].start_with_all()

    def staged_sides(self, client: int, *splits: np.ndarray) -> np.ndarray:
        return self._router.sides(self._party, *splits)

    def descend(self, *sides: Message) -> None:
        self._router.route(*sides)

    def finish_descent(self, number: int) -> None:
        leaves = self._model.trees[number].values
        values = np.zeros((leaves.shape[1], len(self._features)))
        self._router.routings[0].add_leaf_values(leaves, values)
        self._model.add(self._totals, number, values)
