"""What the tree models have in common: a list of trees that grows round by round."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from fedtab.data.schema import Schema
from fedtab.errors import FedtabError
from fedtab.federation.learner import Arrays, Details, Federation, Learner
from fedtab.trees.binning import Binning
from fedtab.trees.compiled import Threads
from fedtab.trees.grower import HistogramSource
from fedtab.trees.objective import Objective
from fedtab.trees.tree import Tree, trees_from_arrays, trees_to_arrays

_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Ensemble(ABC):
    binning: Binning
    objective: Objective
    trees: Sequence[Tree]

    @abstractmethod
    def first_totals(self, rows: int) -> np.ndarray:
        """What the trees' values are added to: [outputs, rows]."""

    @abstractmethod
    def add(self, totals: np.ndarray, number: int, values: np.ndarray) -> None:
        """Add the values [its outputs, rows] that tree `number` gives."""

    @abstractmethod
    def expected(self, totals: np.ndarray) -> np.ndarray:
        """From the totals of all trees, what `Objective.expected` gives."""

    def predict(self, features: np.ndarray) -> np.ndarray:
        expected = []
        # Every tree reads the same bins, so take as many rows as stay in the processor's cache.
        for batch in np.array_split(features, features.size // _CELLS_AT_ONCE + 1):
            bins, totals = self.binning.apply(batch), self.first_totals(len(batch))
            for number, tree in enumerate(self.trees):
                self.add(totals, number, tree.predict(bins))
            expected.append(self.expected(totals))
        return self.objective.predictions(np.hstack(expected))

    def arrays(self) -> Arrays:
        return self.binning.arrays() | self.objective.arrays() | trees_to_arrays(self.trees)

    @classmethod
    def from_arrays(cls, arrays: Arrays, schema: Schema) -> Self:
        objective = Objective.from_arrays(arrays, schema.task)
        binning, trees = Binning.from_arrays(arrays, schema), trees_from_arrays(arrays)
        if not all(tree.is_sound(len(binning.columns)) for tree in trees):
            raise FedtabError("The model's trees are damaged. Delete the run to train it again.")
        return cls(binning, objective, trees)


class BoostedTrees(Ensemble):
    """The trees come in sets of one per output, in the order of the outputs."""

    def first_totals(self, rows: int) -> np.ndarray:
        return self.objective.first_margins(rows)

    def add(self, totals: np.ndarray, number: int, values: np.ndarray) -> None:
        totals[number % len(totals)] += values[0]

    def expected(self, totals: np.ndarray) -> np.ndarray:
        return self.objective.expected(totals)


class EnsembleLearner(Learner):
    """The trees are the server's whole state."""

    def __init__(self, objective: Objective, model_type: type[Ensemble]) -> None:
        self.objective, self._model_type = objective, model_type
        self.trees: list[Tree] = []
        self._kept = 0

    @abstractmethod
    def binning(self) -> Binning:
        """For the stored model."""

    def keep(self) -> None:
        self._kept = len(self.trees)

    def model(self) -> Ensemble:
        return self._model_type(self.binning(), self.objective, self.trees[: self._kept])

    def state(self) -> Arrays:
        return trees_to_arrays(self.trees) | {"kept_trees": np.array(self._kept)}

    def resume(self, state: Arrays) -> None:
        self.trees, self._kept = trees_from_arrays(state), int(state["kept_trees"])


class TreeSource(HistogramSource, Protocol):
    """The server's way to the rows, which a horizontal and a vertical federation each offer.

    grows_together: more than one tree may be started at once.
    """

    objective: Objective
    grows_together: bool

    def start_trees(self, number: int, first: int, count: int) -> None:
        """Have the clients start `count` trees: see `Tally.start_trees`."""

    def finish_trees(self, trees: Sequence[Tree]) -> None:
        """Give them the values of the leaves."""

    def binning(self) -> Binning: ...


class JointLearner(EnsembleLearner):
    """What F-GBDT and F-RF have in common when all clients grow each tree together."""

    def __init__(
        self, federation: Federation, source: TreeSource, model_type: type[Ensemble]
    ) -> None:
        super().__init__(source.objective, model_type)
        self.source, self.threads = source, Threads(federation.threads)
        self.clients, self.seed = federation.clients, federation.seed
        self.labelled = [0] if federation.holdings else None  # the clients that can validate
        self.warnings: list[str] = []

    def binning(self) -> Binning:
        return self.source.binning()

    def details(self) -> Details:
        return {"warnings": self.warnings} if self.warnings else {}

    def close(self) -> None:
        self.threads.close()
