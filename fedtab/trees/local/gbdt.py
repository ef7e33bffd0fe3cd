"""F-GBDT's grower, at work inside a client."""

from functools import partial

import numpy as np

from fedtab.federation.client import Cohort
from fedtab.settings.trees import BoostingSettings
from fedtab.trees.binning import Binning
from fedtab.trees.boosting.gradients import Gradients, gradient_unit, newton_steps
from fedtab.trees.boosting.sampling import columns_of_trees, leave_out_rows
from fedtab.trees.compiled import Threads
from fedtab.trees.grower import Grower, Rules
from fedtab.trees.histograms import Layout
from fedtab.trees.local.client import LocalClient, OwnRows
from fedtab.trees.node_rows import NodeRows
from fedtab.trees.objective import Objective
from fedtab.trees.tree import Tree


class GrowerBooster:
    """The grower's source is whichever client is boosting, so all clients share its memory."""

    def __init__(
        self,
        settings: BoostingSettings,
        binning: Binning,
        objective: Objective,
        threads: Threads,
        seed: int,
    ) -> None:
        self._settings, self._objective, self._threads = settings, objective, threads
        self.widths, self.is_categorical = binning.widths, binning.is_categorical
        self._unit, self._seed = gradient_unit(objective), seed
        rules = Rules(settings.depth, 1, self._unit, settings.l2, settings.min_child_weight)
        self._grower = Grower(self, rules, threads)

    def boost(self, client: int, number: int, rows: OwnRows) -> list[Tree]:
        settings, objective, outputs = self._settings, self._objective, range(len(rows.margins))
        expected = objective.expected(rows.margins)
        terms = Gradients(objective, rows.target, rows.weight, self._unit).terms(expected, 0)
        leave_out_rows(settings, self._seed, number, rows.row_id, *terms)
        self._rows = NodeRows(rows.bins, self._threads)
        self._rows.start_trees(*terms)
        sample = columns_of_trees(settings, self._seed, number, outputs, len(self.widths))
        return self._grower.grow(len(outputs), partial(newton_steps, settings), sample)

    def add_histograms(
        self, nodes: np.ndarray, weights: np.ndarray, layout: Layout, cells: np.ndarray
    ) -> None:
        self._rows.add_histograms(nodes, layout, cells)

    def split(self, nodes: np.ndarray, columns: np.ndarray, masks: np.ndarray) -> None:
        self._rows.split(nodes, columns, masks)


def start(cohort: Cohort, settings: BoostingSettings) -> LocalClient:
    return LocalClient(cohort, settings, GrowerBooster)
