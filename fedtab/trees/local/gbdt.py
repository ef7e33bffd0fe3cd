"""F-GBDT's grower, at work inside a client."""

from functools import partial

import numpy as np

from fedtab.federation.client import Cohort
from fedtab.settings.trees import BoostedSettings
from fedtab.trees.binning import Binning
from fedtab.trees.boosting.gradients import fixed_point_terms, gradient_unit, newton_steps
from fedtab.trees.compiled import Threads
from fedtab.trees.grower import Grower, Rules
from fedtab.trees.histograms import Layout
from fedtab.trees.local.client import LocalClient
from fedtab.trees.node_rows import NodeRows
from fedtab.trees.objective import Objective
from fedtab.trees.tree import Tree


class GrowerBooster:
    """The grower's source is whichever client is boosting, so all clients share its memory."""

    def __init__(
        self, settings: BoostedSettings, binning: Binning, objective: Objective, threads: Threads
    ) -> None:
        self._settings, self._objective, self._threads = settings, objective, threads
        self.widths, self.is_categorical = binning.widths, binning.is_categorical
        self._unit = gradient_unit(objective)
        rules = Rules(settings.depth, 1, self._unit, settings.l2, settings.min_child_weight)
        self._grower = Grower(self, rules, threads)

    def boost(
        self, client: int, bins: np.ndarray, target: np.ndarray, margins: np.ndarray
    ) -> list[Tree]:
        self._rows = NodeRows(bins, self._settings.depth, self._threads)
        trees = []
        for terms in fixed_point_terms(self._objective, target, margins, self._unit):
            self._rows.start_tree(*terms)
            trees.append(self._grower.grow(partial(newton_steps, self._settings)))
        return trees

    def add_histograms(self, nodes: np.ndarray, layout: Layout, cells: np.ndarray) -> None:
        self._rows.add_histograms(nodes, layout, cells)

    def split(self, nodes: np.ndarray, columns: np.ndarray, masks: np.ndarray) -> None:
        self._rows.split(nodes, columns, masks)


def start(cohort: Cohort, settings: BoostedSettings) -> LocalClient:
    return LocalClient(cohort, settings, GrowerBooster)
