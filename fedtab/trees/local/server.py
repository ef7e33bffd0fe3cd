"""The round that bagging, cyclic training and FEL share: clients send trees, not histograms."""

import numpy as np

from fedtab.errors import DivergedError
from fedtab.federation.learner import Details, Federation
from fedtab.federation.rounds import TwoPartLearner, ValidationSum
from fedtab.settings.trees import BoostedSettings
from fedtab.trees.binning import Binning
from fedtab.trees.ensemble import BoostedTrees, EnsembleLearner
from fedtab.trees.local.schemes import SCHEMES
from fedtab.trees.server import agree, validation_sum, weight_warnings
from fedtab.trees.tree import pack_trees, unpack_trees


class LocalLearner(EnsembleLearner, TwoPartLearner):
    """Bins and intercept are agreed first, so every client's trees have all the outputs."""

    def __init__(self, federation: Federation, settings: BoostedSettings) -> None:
        self.clients, self._scheme = federation.clients, SCHEMES[settings.algorithm]
        self._binning, objective = agree(federation, settings.bins)
        super().__init__(objective, BoostedTrees)
        self._sizes = np.array(self.clients.gather("own_rows"))
        self._warnings = weight_warnings(objective, settings)

    def train(self, number: int) -> None:
        turns = self._scheme.turns(self._sizes, number)
        replies = self.clients.gather(
            "boost", number, to={turn.client: [turn.weight] for turn in turns}
        )
        trees = [tree for packed in replies for tree in unpack_trees(packed)]
        if not all(np.isfinite(tree.values).all() for tree in trees):
            raise DivergedError("a leaf's value is not finite")
        self.trees += trees
        self.clients.tell("add_trees", pack_trees(trees), [turn.client for turn in turns])

    def validation(self, number: int) -> ValidationSum:
        return validation_sum(self.objective)

    def binning(self) -> Binning:
        return self._binning

    def details(self) -> Details:
        able = np.count_nonzero(self._sizes)
        heard = len(self.model().trees) // self.objective.outputs
        if not 0 < heard < able:
            return {"warnings": self._warnings} if self._warnings else {}
        warning = (
            "The model holds trees of only some clients: its best round came before the others "
            "had their turn."
        )
        return {"warnings": [*self._warnings, warning]}


def start(federation: Federation, settings: BoostedSettings) -> LocalLearner:
    return LocalLearner(federation, settings)
