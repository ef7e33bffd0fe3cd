"""A client's part in growing a tree: it sums histograms, and follows the server's splits."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from fedtab.federation.client import Cohort, Operations, Terms
from fedtab.federation.learner import Arrays
from fedtab.settings.trees import JointSettings
from fedtab.trees.binning import Binning
from fedtab.trees.client import Targets, TreeClient, bin_rows
from fedtab.trees.compiled import Threads
from fedtab.trees.histograms import Layouts
from fedtab.trees.node_rows import NodeRows, RowTerms
from fedtab.trees.objective import Objective


class Tally(ABC):
    """What the trees so far predict for a group's rows, and so what the next tree should fit.

    outputs: of each tree.
    arrays: all its state. They are changed in place only.
    """

    outputs: int
    arrays: Arrays

    @abstractmethod
    def __init__(self, targets: Targets, seed: int) -> None: ...

    @abstractmethod
    def start_tree(self, number: int, output: int) -> RowTerms:
        """What each training row adds to a histogram of this round's tree for this output."""

    @abstractmethod
    def finish_tree(self, values: np.ndarray, train: NodeRows, valid: NodeRows) -> None:
        """Take in the tree just grown, given its leaves' values and where the rows ended."""

    @abstractmethod
    def sum_validation(self) -> np.ndarray:
        """See `Targets.sum_validation`."""


class HorizontalClient(TreeClient):
    """tallies, train, valid: one for each group."""

    growing: ClassVar[Operations] = {
        "start_tree": "nothing",
        "sum_histograms": "sum",
        "split": "nothing",
        "finish_tree": "nothing",
    }
    operations: ClassVar[Operations] = {**TreeClient.operations, **growing, "sum_validation": "sum"}

    def __init__(self, cohort: Cohort, settings: JointSettings, tally: type[Tally]) -> None:
        super().__init__(cohort, settings.secure_aggregation)
        self._depth, self._tally, self._threads = settings.depth, tally, Threads(cohort.threads)

    def prepare(self, binning: Binning, objective: Objective) -> None:
        self._layouts = Layouts(binning.widths)
        self.tallies = [self._tally(Targets(g, objective), self.cohort.seed) for g in self.groups]
        self.train, self.valid = (
            [NodeRows(bins, self._depth, self._threads) for bins in part]
            for part in zip(*(bin_rows(group, binning) for group in self.groups), strict=True)
        )

    def start_tree(self, number: int, output: int) -> None:
        for tally, train, valid in zip(self.tallies, self.train, self.valid, strict=True):
            train.start_tree(*tally.start_tree(number, output))
            valid.start_with_all()

    def sum_histograms(
        self, nodes: np.ndarray, sampled: np.ndarray | None, out: np.ndarray | None = None
    ) -> Terms:
        layout = self._layouts.of(len(nodes), sampled)
        shape = layout.cells, self.tallies[0].outputs + 1

        def histograms(rows: NodeRows) -> np.ndarray:
            cells = np.zeros(shape, np.int64) if out is None else out
            rows.add_histograms(nodes, layout, cells)
            return cells

        return self.release("histograms", histograms)

    def split(self, nodes: np.ndarray, columns: np.ndarray, masks: np.ndarray) -> None:
        for rows in (*self.train, *self.valid):
            rows.split(nodes, columns, masks)

    def finish_tree(self, values: np.ndarray) -> None:
        for tally, train, valid in zip(self.tallies, self.train, self.valid, strict=True):
            tally.finish_tree(values, train, valid)

    def sum_validation(self) -> Terms:
        return self.by_group(tally.sum_validation() for tally in self.tallies)

    def release(self, kind: str, term: Callable[[NodeRows], Any]) -> Terms:
        """Each group's sums over its training rows. A private client adds noise to them here."""
        return self.by_group(map(term, self.train))

    def state(self) -> Arrays:
        names = self.tallies[0].arrays
        return {name: np.hstack([tally.arrays[name] for tally in self.tallies]) for name in names}

    def resume(self, state: Arrays) -> None:
        for name, joined in state.items():
            parts = [tally.arrays[name] for tally in self.tallies]
            ends = np.cumsum([part.shape[1] for part in parts])[:-1]
            for part, saved in zip(parts, np.hsplit(joined, ends), strict=True):
                part[:] = saved

    def close(self) -> None:
        self._threads.close()
