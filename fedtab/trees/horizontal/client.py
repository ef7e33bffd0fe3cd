"""A client's part in growing trees: it sums histograms, and follows the server's splits."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from fedtab.features.value_counts import train_weights
from fedtab.federation.client import Cohort, Operations, Terms
from fedtab.federation.learner import Arrays
from fedtab.settings.trees import JointSettings
from fedtab.trees.binning import Binning
from fedtab.trees.client import Targets, TreeClient, bin_rows
from fedtab.trees.compiled import Threads
from fedtab.trees.histograms import CellForm, Layout, Layouts
from fedtab.trees.horizontal.packing import pack_cells
from fedtab.trees.horizontal.rings import Paths, bin_sizes
from fedtab.trees.node_rows import Meter, NodeRows, RowTerms
from fedtab.trees.objective import Objective
from fedtab.trees.tree import bytes_in_use

_BYTES_AT_ONCE = 2**24  # of cells that wait to be packed


class Tally(ABC):
    """What the trees so far predict for a group's rows, and so what the next trees should fit.

    arrays: all its state. They are changed in place only.
    follows_all: it needs the leaves of the training rows that a tree gave no weight, too.
    exact: the terms of the growing trees, if `start_trees` gave rounded ones.
    """

    form: CellForm
    arrays: Arrays
    follows_all = False
    exact: RowTerms = ()

    @abstractmethod
    def __init__(self, targets: Targets, settings: Any, seed: int) -> None: ...

    @abstractmethod
    def start_trees(self, number: int, first: int, count: int) -> RowTerms:
        """What each training row adds to the histograms of `count` trees.

        In boosting they are round `number`'s, for the outputs from `first` on. In a forest they
        are those of this round and the following ones.
        """

    @abstractmethod
    def finish_trees(
        self, values: Sequence[np.ndarray], train: Sequence[NodeRows], valid: NodeRows
    ) -> None:
        """Take in the trees just grown, given each one's leaf values and where the rows ended."""

    @abstractmethod
    def sum_validation(self) -> np.ndarray:
        """See `Targets.sum_validation`. A forest has a row for each of the trees just grown."""


class Group:
    """The rows that share histograms: those of all clients in the cohort, or of one under masks."""

    def __init__(self, tally: Tally, bins: np.ndarray, valid: np.ndarray, threads: Threads) -> None:
        self.tally, self.valid = tally, NodeRows(valid, threads)
        self.bins, self.train = bins, NodeRows(bins, threads)
        self._weightless = [NodeRows(bins, threads)] if tally.follows_all else []

    def start_trees(self, number: int, first: int, count: int) -> None:
        terms = self.tally.start_trees(number, first, count)
        self.train.start_trees(*terms)
        self.valid.start_with_all(count)
        for rows in self._weightless:
            rows.start_with(terms[1] == 0)

    def histograms(self, nodes: np.ndarray, layout: Layout) -> np.ndarray:
        cells = np.zeros((layout.cells, self.tally.form.outputs + 1), np.int64)
        self.train.add_histograms(nodes, layout, cells)
        return cells

    def split(self, *splits: np.ndarray) -> None:
        for rows in (self.train, self.valid, *self._weightless):
            rows.split(*splits)

    def sum_leaves(self) -> np.ndarray:
        others = (rows.sum_leaves(self.tally.exact) for rows in self._weightless)
        return sum(others, self.train.sum_leaves(self.tally.exact))

    def finish_trees(self, values: Sequence[np.ndarray]) -> None:
        self.tally.finish_trees(values, [self.train, *self._weightless], self.valid)


class HorizontalClient(TreeClient):
    """Its histograms travel packed. rows: one `Group` for each of `groups`."""

    growing: ClassVar[Operations] = {
        "start_trees": "nothing",
        "split": "nothing",
        "finish_trees": "nothing",
    }
    operations: ClassVar[Operations] = {
        **TreeClient.operations,
        **growing,
        "sum_histograms": "packed sum",
        "sum_leaves": "sum",
        "sum_validation": "sum",
    }

    def __init__(self, cohort: Cohort, settings: JointSettings, tally: type[Tally]) -> None:
        super().__init__(cohort, settings.secure_aggregation)
        self.settings, self._tally, self._threads = settings, tally, Threads(cohort.threads)

    def prepare(self, binning: Binning, objective: Objective) -> None:
        self.widths, self._layouts = binning.widths, Layouts(binning.widths)
        self._in_use, self.rows = bytes_in_use(self.widths), []
        for group in self.groups:
            tally = self._tally(Targets(group, objective), self.settings, self.cohort.seed)
            self.rows.append(Group(tally, *bin_rows(group, binning), self._threads))
        self.form = self.rows[0].tally.form
        sizes = np.array([len(own.train) for own in self.groups[0]])
        self._meter = Meter(self.rows[0].bins, sizes, self.widths, self.form)

    def start_trees(self, number: int, first: int, count: int) -> None:
        for group in self.rows:
            group.start_trees(number, first, count)

    def sum_histograms(
        self, nodes: np.ndarray, sampled: np.ndarray | None, out: np.ndarray | None = None
    ) -> Any:
        (group,), layout = self.rows, self.layout(nodes, sampled)
        if out is not None:
            return group.train.add_metered(nodes, layout, out, self._meter).size
        numbers = self.form.outputs + 1
        step = max(len(nodes) * _BYTES_AT_ONCE // (layout.cells * 8 * numbers), 1)

        def summed(part: slice) -> tuple[np.ndarray, Layout, np.ndarray, int]:
            own = self.layout(nodes[part], None if sampled is None else sampled[part])
            cells = np.zeros((own.cells, numbers), np.int64)
            reading = group.train.add_metered(nodes[part], own, cells, self._meter)
            return cells, own, reading.lengths, reading.size

        parts = (summed(slice(first, first + step)) for first in range(0, len(nodes), step))
        return pack_cells(parts, self.widths, self.form)

    def split(self, nodes: np.ndarray, columns: np.ndarray, in_use: np.ndarray) -> None:
        is_in_use = self._in_use.take(columns, axis=0)
        masks = np.zeros(is_in_use.shape, np.uint8)
        masks[is_in_use] = in_use
        self.follow(nodes.astype(np.int64), columns.astype(np.int64), masks)

    def follow(self, *splits: np.ndarray) -> None:
        for group in self.rows:
            group.split(*splits)

    def sum_leaves(self) -> Terms:
        return self.by_group(group.sum_leaves() for group in self.rows)

    def finish_trees(self, values: Sequence[np.ndarray]) -> None:
        for group in self.rows:
            group.finish_trees(values)

    def sum_validation(self) -> Terms:
        return self.by_group(group.tally.sum_validation() for group in self.rows)

    def layout(self, nodes: np.ndarray, sampled: np.ndarray | None) -> Layout:
        return self._layouts.of(len(nodes), sampled)

    def state(self) -> Arrays:
        parts = [group.tally.arrays for group in self.rows]
        return {name: np.hstack([own[name] for own in parts]) for name in parts[0]}

    def resume(self, state: Arrays) -> None:
        for name, joined in state.items():
            parts = [group.tally.arrays[name] for group in self.rows]
            ends = np.cumsum([part.shape[1] for part in parts])[:-1]
            for part, saved in zip(parts, np.hsplit(joined, ends), strict=True):
                part[:] = saved

    def close(self) -> None:
        self._threads.close()


class MaskedClient(HorizontalClient):
    """See `fedtab.trees.horizontal.rings`."""

    operations: ClassVar[Operations] = {
        **HorizontalClient.operations,
        **dict.fromkeys(("sum_bin_sizes", "sum_histograms"), "sum"),
        **dict.fromkeys(("use_bin_bits", "use_node_bits"), "nothing"),
    }

    def prepare(self, binning: Binning, objective: Objective) -> None:
        super().prepare(binning, objective)
        self._objective = objective

    def sum_bin_sizes(self) -> Terms:
        weights = (train_weights(own) if self._objective.weighted else None for own in self.groups)
        return self.by_client(
            bin_sizes(group.bins, self.widths, weight, self._objective)
            for group, weight in zip(self.rows, weights, strict=True)
        )

    def use_bin_bits(self, bits: np.ndarray) -> None:
        self._bin_bits = bits

    def use_node_bits(self, bits: np.ndarray) -> None:
        """For the next request."""
        self._node_bits = bits

    def start_trees(self, number: int, first: int, count: int) -> None:
        super().start_trees(number, first, count)
        self._paths = Paths(self.widths, self._bin_bits, self.form, count)

    def sum_histograms(
        self, nodes: np.ndarray, sampled: np.ndarray | None, out: np.ndarray | None = None
    ) -> Terms:
        layout = self.layout(nodes, sampled)
        rings = self._paths.rings(nodes.astype(np.int64), self._node_bits, layout)
        return self.by_client(rings.term(group.histograms(nodes, layout)) for group in self.rows)

    def follow(self, *splits: np.ndarray) -> None:
        super().follow(*splits)
        self._paths.split(*splits)


def client_for(cohort: Cohort, settings: JointSettings, tally: type[Tally]) -> HorizontalClient:
    kind = MaskedClient if settings.secure_aggregation else HorizontalClient
    return kind(cohort, settings, tally)
