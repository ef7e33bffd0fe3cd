"""Server code that grows trees level by level, several at once, for boosting and forests alike.

A level of all the trees is one request to the source, while its histograms fit in memory. A larger
one is cut into blocks, and each block's subtrees are finished before the next. So the server holds
at most a fixed pool of histograms, however many trees, nodes and clients there are.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numba import uint64

from fedtab.compiled import kernel
from fedtab.trees.compiled import Threads
from fedtab.trees.histograms import Layout, Layouts
from fedtab.trees.splits import NO_SPLIT, find_splits
from fedtab.trees.tree import MASK_BYTES, Tree, split_gains

POOL_BYTES = 192 * 2**20
BLOCK_BYTES = 64 * 2**20  # of one request
# Only the occupied cells of a packed request travel, so it may be this many times as large. That
# holds a whole level of depth 6 for 784 columns and 10 classes, and the pool holds two.
PACKED_ROOM = 8
_LEAST_GAIN = 1e-6  # as in XGBoost: less may be rounding

# Nodes are the rows of an int64 table with these columns, and then their sums. A root's place is 1,
# and the children of place p have 2p and 2p + 1. The start is that of its histograms in the pool.
NUMBER, TREE, PLACE, START, SUMS = range(5)


class HistogramSource(Protocol):
    """Whoever holds the rows. When trees start, they are all in the roots: nodes 0, 1 and so on.

    widths, is_categorical: the bins of the columns that trees may split on. See `Binning`.
    """

    widths: np.ndarray
    is_categorical: np.ndarray

    def add_histograms(
        self, nodes: np.ndarray, weights: np.ndarray, layout: Layout, cells: np.ndarray
    ) -> None:
        """Add the histograms of these nodes, over all rows, to `cells`, which are zeros.

        weights: the nodes' own, as their parents' histograms gave them. A root's is 0.
        """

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


@dataclass(frozen=True)
class ColumnSample:
    """The columns that nodes may split on.

    draw: maps some nodes' trees and places to their ascending columns, [nodes, count].
    subtracts: all nodes of a tree have the same ones, so a node and its parent give its sibling.
    """

    count: int
    draw: Callable[[np.ndarray, np.ndarray], np.ndarray]
    subtracts: bool


class Grower:
    def __init__(
        self, source: HistogramSource, rules: Rules, threads: Threads, room: int = 1
    ) -> None:
        """room: a request may hold this many times `BLOCK_BYTES`."""
        self._source, self._rules, self._threads = source, rules, threads
        self._block_bytes = room * BLOCK_BYTES
        self._widths, self._is_categorical = source.widths, source.is_categorical
        self._least_weight = int(min(max(rules.least_weight * rules.unit, 1), 2**62 - 1))
        # Reused from tree to tree, since fresh memory costs more than filling it.
        self._pool = np.empty((0, rules.outputs + 1), np.int64)
        self._layouts = Layouts(self._widths)
        self._most_cells = np.sort(self._widths)[::-1].cumsum()  # of a node, by its columns

    def grow(
        self,
        count: int,
        leaf_values: Callable[[np.ndarray], np.ndarray],
        sample: ColumnSample | None = None,
    ) -> list[Tree]:
        """Grow trees whose `leaf_values` follow from the leaves' sums, [leaves, outputs + 1]."""
        self._sample, self._subtracts = sample, sample is None or sample.subtracts
        self._reserve(count)
        roots = np.zeros((count, SUMS + self._rules.outputs + 1), np.int64)
        roots[:, NUMBER] = roots[:, TREE] = np.arange(count)
        roots[:, PLACE] = 1
        self._trees, self._size, self._nodes = count, count, [roots]
        self._splits: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._grow_asking_all(roots, top=0, depth=0)
        return list(self._finish(count, leaf_values))

    def _reserve(self, trees: int) -> None:
        depth, cell_bytes = self._rules.depth, 8 * self._pool.shape[1]
        node = self._node_cells = int(
            self._most_cells[self._sample.count - 1 if self._sample else -1]
        )
        self._block_nodes = max(self._block_bytes // (node * cell_bytes), 1)
        self._pool_nodes = max(max(POOL_BYTES, 2 * self._block_bytes) // (node * cell_bytes), depth)
        held = self._pool_nodes if self._subtracts else self._block_nodes
        cells = node * min(held, trees << depth - 1)
        if len(self._pool) < cells:
            self._pool = np.empty((cells, self._pool.shape[1]), np.int64)

    def _blocks(self, count: int, top: int, depth: int) -> Iterator[slice]:
        """Divide a level's requests. Each of the levels to come keeps a share of the pool."""
        size = self._block_nodes
        if self._subtracts:
            free = self._pool_nodes + -top // self._node_cells
            size = min(size, free // (self._rules.depth - depth))
        return (slice(first, first + size) for first in range(0, count, size))

    def _grow_asking_all(self, nodes: np.ndarray, top: int, depth: int) -> None:
        """top: the cells below it in the pool belong to nodes that wait."""
        for part in self._blocks(len(nodes), top, depth):
            block = nodes[part]
            layout = self._request(block, top, depth)
            held = layout.cells if self._subtracts else 0
            self._grow_block(block, layout.columns, layout.offsets + top, top + held, depth)

    def _grow_asking_lighter(self, pairs: np.ndarray, top: int, depth: int) -> None:
        """Request the lighter of each two siblings. The other takes what is left of the parent."""
        for part in self._blocks(len(pairs), top, depth):
            block = pairs[part]
            nodes = np.empty((2 * len(block), block.shape[2]), np.int64)
            _lighter_first(block, nodes)
            layout = self._request(nodes[: len(block)], top, depth)
            columns, offsets = np.empty((2, len(nodes), layout.columns.shape[1]), np.int64)
            _subtract(
                self._pool, nodes, layout.columns, layout.offsets, layout.cells, columns, offsets
            )
            if self._trees > 1:  # tree after tree, so that a tree's gradients stay in the cache
                order = nodes[:, TREE].argsort(kind="stable")
                nodes, columns, offsets = nodes[order], columns[order], offsets[order]
            self._grow_block(nodes, columns, offsets, top + layout.cells, depth)

    def _grow_block(
        self, nodes: np.ndarray, columns: np.ndarray, offsets: np.ndarray, top: int, depth: int
    ) -> None:
        children = self._split(nodes, columns, offsets)
        if depth + 1 == self._rules.depth or len(children) == 0:
            return
        is_open = self._may_split(children[:, SUMS:])
        if self._subtracts:
            pairs = children.reshape(-1, 2, children.shape[1])[is_open[::2] | is_open[1::2]]
            self._grow_asking_lighter(pairs, top, depth + 1)
        else:
            self._grow_asking_all(children[is_open], top, depth + 1)

    def _may_split(self, sums: np.ndarray) -> np.ndarray:
        weight = sums[:, -1]
        is_open = weight >= 2 * self._least_weight
        if self._rules.counts_classes:
            largest = sums[:, :-1].max(axis=1)
            is_open &= (largest > 0) & (largest < weight)
        return is_open

    def _request(self, nodes: np.ndarray, top: int, depth: int) -> Layout:
        """Put these nodes' histograms in the pool from `top` on, and note where each starts."""
        sampled = self._sample.draw(nodes[:, TREE], nodes[:, PLACE]) if self._sample else None
        layout = self._layouts.of(len(nodes), sampled)
        cells = self._pool[top : top + layout.cells]
        cells.fill(0)
        self._source.add_histograms(nodes[:, NUMBER].copy(), nodes[:, -1], layout, cells)
        nodes[:, START] = layout.offsets[:, 0] + top
        if depth == 0:
            for root, start, column in zip(
                nodes, layout.offsets[:, 0], layout.columns[:, 0], strict=True
            ):
                root[SUMS:] = cells[start : start + self._widths[column]].sum(axis=0)
        return layout

    def _split(self, nodes: np.ndarray, columns: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Split the nodes that gain by it, and return their children, left and right in turn."""
        chosen, masks, left = self._find_splits(columns, offsets, nodes[:, SUMS:].copy())
        found = (chosen != NO_SPLIT).nonzero()[0]
        split = nodes[:, NUMBER].take(found), chosen.take(found), masks.take(found, axis=0)
        children = np.empty((2 * len(found), nodes.shape[1]), np.int64)
        _make_children(nodes, found, left, self._size, children)
        self._size += len(children)
        self._nodes.append(children)
        self._splits.append(split)
        self._source.split(*split)
        return children

    def _find_splits(
        self, columns: np.ndarray, offsets: np.ndarray, totals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        chosen = np.empty(len(totals), np.int64)
        masks = np.zeros((len(totals), MASK_BYTES), np.uint8)
        left = np.empty_like(totals)
        unit = self._rules.unit

        def search(first: int, stop: int) -> None:
            part = slice(first, stop)
            find_splits(
                *(self._pool, columns[part], offsets[part]),
                *(self._widths, self._is_categorical, totals[part]),
                *(self._rules.l2 * unit, self._least_weight, _LEAST_GAIN * unit),
                *(chosen[part], masks[part], left[part]),
                *(np.empty(8 * MASK_BYTES, np.int64), np.empty(8 * MASK_BYTES)),
            )

        self._threads.share(search, len(totals), steps=2 * totals.size * self._node_cells)
        return chosen, masks, left

    def _finish(
        self, count: int, leaf_values: Callable[[np.ndarray], np.ndarray]
    ) -> Iterator[Tree]:
        """Part the trees, each with its nodes in the order in which they arose."""
        nodes, size = np.concatenate(self._nodes), self._size
        parents, columns, masks = map(np.concatenate, zip(*self._splits, strict=True))
        column, child = np.zeros(size, np.int32), np.arange(size, dtype=np.int32)
        mask = np.zeros((size, MASK_BYTES), np.uint8)
        column[parents], child[parents], mask[parents] = columns, np.arange(count, size, 2), masks
        sums, renumbered = nodes[:, SUMS:] / self._rules.unit, np.empty(size, np.int32)
        with np.errstate(over="ignore"):
            gain = split_gains(sums, child, self._rules.l2)
        order, first = nodes[:, TREE].argsort(kind="stable"), 0
        for stop in np.bincount(nodes[:, TREE]).cumsum().tolist():
            own, first = order[first:stop], stop
            renumbered[own], own_child = np.arange(len(own)), child.take(own)
            with np.errstate(over="ignore"):
                values = leaf_values(sums.take(own[own_child == own], axis=0)).astype(np.float32)
            own_child = renumbered.take(own_child)
            yield Tree(column.take(own), own_child, mask.take(own, axis=0), values, gain.take(own))


@kernel("void(i8[:, ::1], i8[::1], i8[:, ::1], i8, i8[:, ::1])")
def _make_children(
    nodes: np.ndarray, found: np.ndarray, left: np.ndarray, first: int, children: np.ndarray
) -> None:
    """They keep their parent's start, until one of them gets histograms of its own."""
    for child in range(len(children)):
        parent, side = found[child >> 1], child & 1
        children[child, NUMBER], children[child, TREE] = first + child, nodes[parent, TREE]
        children[child, PLACE] = 2 * nodes[parent, PLACE] + side
        children[child, START] = nodes[parent, START]
        for index in range(left.shape[1]):
            on_left = left[parent, index]
            children[child, SUMS + index] = (
                nodes[parent, SUMS + index] - on_left if side else on_left
            )


@kernel("void(i8[:, :, ::1], i8[:, ::1])")
def _lighter_first(pairs: np.ndarray, nodes: np.ndarray) -> None:
    """Fill `nodes` with the lighter of each pair, and then with the heavier ones."""
    for pair in range(len(pairs)):
        lighter = int(pairs[pair, 1, -1] < pairs[pair, 0, -1])
        for index in range(nodes.shape[1]):
            nodes[pair, index] = pairs[pair, lighter, index]
            nodes[len(pairs) + pair, index] = pairs[pair, 1 - lighter, index]


@kernel("void(i8[:, ::1], i8[:, ::1], i8[:, ::1], i8[:, ::1], i8, i8[:, ::1], i8[:, ::1])")
def _subtract(
    pool: np.ndarray,
    nodes: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    cells: int,
    all_columns: np.ndarray,
    all_offsets: np.ndarray,
) -> None:
    """Take the lighter nodes' histograms, which have this layout, from those of their parents.

    Also write the columns of all `nodes`, and their offsets in the pool.
    """
    numbers, step, pairs = pool.reshape(pool.size), pool.shape[1], len(columns)
    for pair in range(pairs):
        size = (offsets[pair + 1, 0] if pair + 1 < pairs else cells) - offsets[pair, 0]
        known, parent = uint64(step * nodes[pair, START]), uint64(step * nodes[pairs + pair, START])
        for number in range(uint64(step * size)):
            numbers[parent + number] -= numbers[known + number]
        for node in (pair, pairs + pair):
            for slot in range(columns.shape[1]):
                all_columns[node, slot] = columns[pair, slot]
                all_offsets[node, slot] = (
                    nodes[node, START] + offsets[pair, slot] - offsets[pair, 0]
                )
