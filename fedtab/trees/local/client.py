"""A client that boosts on its own rows, and sends whole trees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, ClassVar, Protocol

import numpy as np

from fedtab.federation.client import Cohort, Operations, Terms
from fedtab.federation.learner import Arrays
from fedtab.federation.messages import Message
from fedtab.settings.trees import BoostedSettings
from fedtab.trees.binning import Binning
from fedtab.trees.client import Targets, TreeClient, bin_rows
from fedtab.trees.compiled import Threads
from fedtab.trees.local.schemes import SCHEMES
from fedtab.trees.objective import Objective
from fedtab.trees.tree import Tree, pack_trees, unpack_trees


@dataclass(frozen=True)
class OwnRows:
    """One client's training rows."""

    bins: np.ndarray
    target: np.ndarray
    weight: np.ndarray | None
    row_id: np.ndarray
    margins: np.ndarray


class Booster(Protocol):
    def boost(self, client: int, number: int, rows: OwnRows) -> list[Tree]:
        """Grow round `number`'s tree for each output, from the rows' margins."""


BoosterMaker = Callable[
    [Any, Binning, Objective, Threads, int], Booster
]  # settings first, seed last


class LocalClient(TreeClient):
    operations: ClassVar[Operations] = {
        **TreeClient.operations,
        "own_rows": "each",
        "boost": "each",
        "add_trees": "nothing",
        "sum_validation": "sum",
    }

    def __init__(self, cohort: Cohort, settings: BoostedSettings, booster: BoosterMaker) -> None:
        super().__init__(cohort)
        self._settings, self._make_booster = settings, booster
        self._threads, self._weights = Threads(cohort.threads), dict[int, float]()
        ends = pairwise(accumulate((len(shard.train) for shard in cohort.shards), initial=0))
        self._rows = {c: slice(*own) for c, own in zip(cohort.numbers, ends, strict=True)}

    def prepare(self, binning: Binning, objective: Objective) -> None:
        self._targets = Targets(self.cohort.shards, objective)
        self._bins, self._valid_bins = bin_rows(self.cohort.shards, binning)
        self._margins = objective.first_margins(len(self._bins))
        self._valid_margins = objective.first_margins(len(self._valid_bins))
        given = self._settings, binning, objective, self._threads, self.cohort.seed
        self._booster = self._make_booster(*given)

    def own_rows(self, client: int) -> np.ndarray:
        """Their number, or their weight."""
        own, weight = self._rows[client], self._targets.weight
        return np.array(own.stop - own.start if weight is None else weight[own].sum())

    def boost(self, client: int, number: int, weight: float) -> Message:
        """Grow round `number`'s trees, whose leaves enter the model times `weight`."""
        own, self._weights[client] = self._rows[client], weight
        targets = self._targets
        weights = None if targets.weight is None else targets.weight[own]
        rows = OwnRows(
            self._bins[own], targets.train[own], weights, targets.row_id[own], self._margins[:, own]
        )
        trees = self._booster.boost(client, number, rows)
        return pack_trees([_scaled(tree, weight) for tree in trees], with_gains=True)

    def add_trees(self, packed: Message, growers: Sequence[int]) -> None:
        """Take in a round's trees: one for each output, from each of the `growers` in turn."""
        trees, outputs = unpack_trees(packed), len(self._margins)
        add_trees(self._valid_margins, trees, self._valid_bins)
        if not SCHEMES[self._settings.algorithm].is_independent:
            add_trees(self._margins, trees, self._bins)
            return
        for turn, client in enumerate(growers):
            if own := self._rows.get(client):
                grown = trees[turn * outputs : (turn + 1) * outputs]
                unweighted = [_scaled(tree, 1 / self._weights[client]) for tree in grown]
                add_trees(self._margins[:, own], unweighted, self._bins[own])

    def sum_validation(self) -> Terms:
        return self._targets.sum_validation(self._valid_margins)

    def state(self) -> Arrays:
        return {"margins": self._margins, "valid_margins": self._valid_margins}

    def resume(self, state: Arrays) -> None:
        self._margins, self._valid_margins = state["margins"].copy(), state["valid_margins"].copy()

    def close(self) -> None:
        self._threads.close()


def add_trees(margins: np.ndarray, trees: Sequence[Tree], bins: np.ndarray) -> None:
    for number, tree in enumerate(trees):
        margins[number % len(margins)] += tree.predict(bins)[0]


def _scaled(tree: Tree, factor: float) -> Tree:
    gain = None if tree.gain is None else tree.gain * factor
    with np.errstate(over="ignore"):
        return replace(tree, values=tree.values * factor, gain=gain)
