"""Server code that grows one tree level by level, for boosting and forests alike.

A level is one request to the source while its histograms fit in `BLOCK_BYTES`. A larger one is
cut into blocks, and each block's subtrees are finished before the next, so that the server holds
at most one block per level however many nodes and clients there are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fedtab.trees.compiled import Threads
from fedtab.trees.histograms import Layout, Layouts
from fedtab.trees.splits import NO_SPLIT, find_splits
from fedtab.trees.tree import MASK_BYTES, Tree, split_gains

BLOCK_BYTES = 32 * 2**20
_LEAST_GAIN = 1e-6  # as in XGBoost: less may be rounding

# Maps nodes' places to the ascending columns that each may split on. The root's place is 1, and
# the children of place p have 2p and 2p + 1.
ColumnSampler = Callable[[np.ndarray], np.ndarray]


class HistogramSource(Protocol):
    """Whoever holds the rows. When a tree starts, they are all in node 0.

    widths, is_categorical: the bins of the columns that trees may split on. See `Binning`.
    """

    widths: np.ndarray
    is_categorical: np.ndarray

    def add_histograms(self, nodes: np.ndarray, layout: Layout, cells: np.ndarray) -> None:
        """Add the histograms of these nodes, over all rows, to `cells`, which are zeros."""

    def split(self, nodes: np.ndarray, columns: np.ndarray, masks: np.ndarray) -> None:
        """Move these nodes' rows to their children, which take the next free numbers in turn."""


@dataclass(frozen=True)
class Rules:
    """How trees grow.

    unit: the integer that stands for 1 in the histograms.
    counts_classes: responses are class counts, so a node with one class needs no histogram.
    """

    depth: int
    outputs: int
    unit: float
    l2: float
    least_weight: float
    counts_classes: bool = False


class Grower:
    def __init__(self, source: HistogramSource, rules: Rules, threads: Threads) -> None:
        self._source, self._rules, self._threads = source, rules, threads
        self._widths, self._is_categorical = source.widths, source.is_categorical
        self._least_weight = int(min(max(rules.least_weight * rules.unit, 1), 2**62 - 1))
        self._sample: ColumnSampler | None = None
        # Reused from tree to tree, since fresh memory costs more than filling it.
        self._blocks = [np.empty((0, rules.outputs + 1), np.int64)] * rules.depth
        self._layouts = Layouts(self._widths)
        self._most_cells = np.sort(self._widths)[::-1].cumsum()  # of a node, by its columns
        nodes = 2 ** (rules.depth + 1)
        self._column, self._child = np.zeros((2, nodes), np.int32)
        self._mask = np.zeros((nodes, MASK_BYTES), np.uint8)
        self._totals = np.zeros((nodes, rules.outputs + 1), np.int64)
        self._place = np.ones(nodes, np.int64)
        self._size = 0

    def grow(
        self, leaf_values: Callable[[np.ndarray], np.ndarray], sample: ColumnSampler | None = None
    ) -> Tree:
        """Grow a tree whose `leaf_values` follow from the leaves' sums, [leaves, outputs + 1]."""
        self._column[: self._size], self._mask[: self._size] = 0, 0
        self._sample, self._size, self._child[0] = sample, 1, 0
        root = np.zeros(1, np.int64)
        layout, cells = self._request(root, depth=0)
        self._totals[0] = cells[: self._widths[layout.columns[0, 0]]].sum(axis=0)
        self._grow_block(root, layout, cells, depth=0)
        column, child, mask = (a[: self._size] for a in (self._column, self._child, self._mask))
        sums = self._totals[: self._size] / self._rules.unit
        with np.errstate(over="ignore"):
            values = leaf_values(sums[child == np.arange(self._size)]).astype(np.float32)
            gain = split_gains(sums, child, self._rules.l2)
        return Tree(column.copy(), child.copy(), mask.copy(), values, gain)

    def _grow_block(self, nodes: np.ndarray, layout: Layout, cells: np.ndarray, depth: int) -> None:
        parents, children = self._split(nodes, layout, cells)
        if depth + 1 == self._rules.depth or len(parents) == 0:
            return
        is_open = self._may_split(self._totals[children])
        node_cells = self._most_cells[layout.columns.shape[1] - 1]
        nodes_per_block = max(BLOCK_BYTES // int(node_cells * cells[0].nbytes), 2)
        if self._sample is not None:  # siblings draw different columns: nothing to subtract
            waiting = children[is_open]
            for first in range(0, len(waiting), nodes_per_block):
                block = waiting[first : first + nodes_per_block]
                self._grow_block(block, *self._request(block, depth + 1), depth + 1)
            return
        by_node = cells.reshape(len(nodes), -1)
        pairs = np.flatnonzero(is_open.any(axis=1))
        for first in range(0, len(pairs), nodes_per_block // 2):
            block = pairs[first : first + nodes_per_block // 2]
            parent_cells = [by_node[parent] for parent in parents[block]]
            self._grow_block(*self._subtract(children[block], parent_cells, depth + 1), depth + 1)

    def _may_split(self, totals: np.ndarray) -> np.ndarray:
        weight = totals[..., -1]
        is_open = weight >= 2 * self._least_weight
        if self._rules.counts_classes:
            largest = totals[..., :-1].max(axis=-1)
            is_open &= (largest > 0) & (largest < weight)
        return is_open

    def _request(self, nodes: np.ndarray, depth: int) -> tuple[Layout, np.ndarray]:
        layout = self._layout(nodes)
        cells = self._block(depth, layout.cells)
        cells.fill(0)
        self._source.add_histograms(nodes, layout, cells)
        return layout, cells

    def _subtract(
        self, pairs: np.ndarray, parent_cells: list[np.ndarray], depth: int
    ) -> tuple[np.ndarray, Layout, np.ndarray]:
        """Request the lighter of each two siblings; the other has the rest of their parent."""
        right_is_lighter = self._totals[pairs, -1].argmin(axis=1)
        lighter, heavier = pairs[:, 0] + right_is_lighter, pairs[:, 1] - right_is_lighter
        nodes = np.concatenate([lighter, heavier])
        layout = self._layout(nodes)
        cells = self._block(depth, layout.cells)
        self._request(lighter, depth)  # fills the first half of `cells`
        known, derived = cells.reshape(2, len(pairs), -1)
        for pair, parent in enumerate(parent_cells):
            np.subtract(parent, known[pair], out=derived[pair])
        return nodes, layout, cells

    def _layout(self, nodes: np.ndarray) -> Layout:
        sampled = None if self._sample is None else self._sample(self._place[nodes])
        return self._layouts.of(len(nodes), sampled)

    def _block(self, depth: int, cells: int) -> np.ndarray:
        if len(self._blocks[depth]) < cells:
            self._blocks[depth] = np.empty((cells, self._rules.outputs + 1), np.int64)
        return self._blocks[depth][:cells]

    def _split(
        self, nodes: np.ndarray, layout: Layout, cells: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Split the nodes that gain by it. Return their positions and children, [splits, 2]."""
        totals = self._totals[nodes]
        columns, masks, left = self._find_splits(layout, cells, totals)
        found = (columns != NO_SPLIT).nonzero()[0]
        parents, columns, masks, left = nodes[found], columns[found], masks[found], left[found]
        new = slice(self._size, self._size + 2 * len(found))
        children = np.arange(new.start, new.stop).reshape(-1, 2)
        self._size = new.stop
        self._column[parents], self._mask[parents] = columns, masks
        self._child[parents], self._child[new] = children[:, 0], children.ravel()
        self._totals[new][0::2], self._totals[new][1::2] = left, totals[found] - left
        self._place[new] = (2 * self._place[parents, None] + (0, 1)).ravel()
        self._source.split(parents, columns, masks)
        return found, children

    def _find_splits(
        self, layout: Layout, cells: np.ndarray, totals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        columns = np.empty(len(totals), np.int64)
        masks = np.zeros((len(totals), MASK_BYTES), np.uint8)
        left = np.empty_like(totals)
        unit = self._rules.unit

        def search(first: int, stop: int) -> None:
            part = slice(first, stop)
            find_splits(
                *(cells, layout.columns[part], layout.offsets[part]),
                *(self._widths, self._is_categorical, totals[part]),
                *(self._rules.l2 * unit, self._least_weight, _LEAST_GAIN * unit),
                *(columns[part], masks[part], left[part]),
                *(np.empty(8 * MASK_BYTES, np.int64), np.empty(8 * MASK_BYTES)),
            )

        self._threads.share(search, len(totals), steps=2 * cells.size)
        return columns, masks, left
