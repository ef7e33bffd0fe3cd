"""The server's source of histograms when clients hold different rows: it asks for their sums."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from fedtab.federation.clients import Clients
from fedtab.federation.learner import Federation
from fedtab.settings.trees import JointSettings
from fedtab.trees.binning import Binning
from fedtab.trees.histograms import CellForm, Layout
from fedtab.trees.horizontal.packing import add_packed
from fedtab.trees.horizontal.rings import Paths, bin_bits, node_bits
from fedtab.trees.objective import Objective
from fedtab.trees.server import agree
from fedtab.trees.tree import Tree, bytes_in_use


class HorizontalSource:
    """See `fedtab.trees.ensemble.TreeSource`. Here every cell travels, in full."""

    grows_together = True

    def __init__(self, clients: Clients, binning: Binning, objective: Objective) -> None:
        self._clients, self._binning, self.objective = clients, binning, objective
        self.widths, self.is_categorical = binning.widths, binning.is_categorical
        self._in_use, self._column_type = (
            bytes_in_use(self.widths),
            np.min_scalar_type(len(self.widths)),
        )

    def start_trees(self, number: int, first: int, count: int) -> None:
        self._clients.tell("start_trees", number, first, count)
        self._nodes = count

    def add_histograms(
        self, nodes: np.ndarray, weights: np.ndarray, layout: Layout, cells: np.ndarray
    ) -> None:
        request = "sum_histograms", self._narrow(nodes), layout.sampled(len(self.widths))
        self._ask(request, nodes, weights, layout, cells)
        self._clients.traffic.add_batch(len(nodes), self._clients.count)

    def split(self, nodes: np.ndarray, columns: np.ndarray, masks: np.ndarray) -> None:
        in_use = masks[self._in_use.take(columns, axis=0)]
        self._clients.tell("split", self._narrow(nodes), columns.astype(self._column_type), in_use)
        self._nodes += 2 * len(nodes)

    def finish_trees(self, trees: Sequence[Tree]) -> None:
        # The clients already have the splits.
        self._clients.tell("finish_trees", [tree.values for tree in trees])

    def binning(self) -> Binning:
        return self._binning

    def _ask(
        self,
        request: tuple,
        nodes: np.ndarray,
        weights: np.ndarray,
        layout: Layout,
        cells: np.ndarray,
    ) -> None:
        self._clients.sum(*request, out=cells)

    def _narrow(self, nodes: np.ndarray) -> np.ndarray:
        return nodes.astype(np.min_scalar_type(self._nodes))


class PackedSource(HorizontalSource):
    """See `fedtab.trees.horizontal.packing`."""

    def __init__(
        self, clients: Clients, binning: Binning, objective: Objective, form: CellForm
    ) -> None:
        super().__init__(clients, binning, objective)
        self._form = form

    def _ask(
        self,
        request: tuple,
        nodes: np.ndarray,
        weights: np.ndarray,
        layout: Layout,
        cells: np.ndarray,
    ) -> None:
        read = partial(add_packed, cells, layout, self.widths, self._form)
        self._clients.sum_packed(*request, out=cells, read=read)


class MaskedSource(HorizontalSource):
    """See `fedtab.trees.horizontal.rings`."""

    def __init__(
        self, clients: Clients, binning: Binning, objective: Objective, form: CellForm
    ) -> None:
        super().__init__(clients, binning, objective)
        self._form, self._bits = form, bin_bits(clients.sum("sum_bin_sizes"), objective.rows, form)
        clients.tell("use_bin_bits", self._bits)

    def start_trees(self, number: int, first: int, count: int) -> None:
        super().start_trees(number, first, count)
        self._paths = Paths(self.widths, self._bits, self._form, count)

    def split(self, nodes: np.ndarray, columns: np.ndarray, masks: np.ndarray) -> None:
        super().split(nodes, columns, masks)
        self._paths.split(nodes, columns, masks)

    def _ask(
        self,
        request: tuple,
        nodes: np.ndarray,
        weights: np.ndarray,
        layout: Layout,
        cells: np.ndarray,
    ) -> None:
        self._clients.tell("use_node_bits", bits := node_bits(weights, self._form))
        rings = self._paths.rings(nodes, bits, layout)
        total = np.zeros(len(rings.places), np.uint64)
        self._clients.sum_narrow(*request, read=partial(rings.add, total))
        rings.widen(total, layout, cells)


def connect(
    federation: Federation, settings: JointSettings, form: Callable[[Objective], CellForm]
) -> HorizontalSource:
    if settings.secure_aggregation:
        federation.clients.mask_sums()
    binning, objective = agree(federation, settings.bins)
    source = MaskedSource if settings.secure_aggregation else PackedSource
    return source(federation.clients, binning, objective, form(objective))
