"""Client code: which rows are in which node of the growing tree."""

import numpy as np
from numba import uint64

from fedtab.trees.compiled import ROWS_AHEAD, Threads, kernel, prefetch
from fedtab.trees.histograms import Layout, add_rows

_NO_OUTPUTS = np.empty(0, np.int64)

RowTerms = tuple[np.ndarray, ...]  # the arguments of `NodeRows.start_tree`


class NodeRows:
    def __init__(self, bins: np.ndarray, depth: int, threads: Threads) -> None:
        self._bins, self._threads = bins, threads
        self._scratch = np.empty(len(bins), np.uint32)
        # Node i has the rows `order[spans[i, 0]:spans[i, 1]]`, in ascending order.
        self._spans = np.zeros((2 ** (depth + 1), 2), np.int64)

    def start_tree(
        self, response: np.ndarray, weight: np.ndarray, output: np.ndarray = _NO_OUTPUTS
    ) -> None:
        """Put all rows of some weight in the root. Arguments are int64 [rows]: see `add_rows`."""
        self._terms = (response, weight, output)
        self.start_with(np.flatnonzero(weight != 0).astype(np.uint32))

    def start_with_all(self) -> None:
        """Start a tree for rows that follow its splits, but enter no histogram."""
        self.start_with(np.arange(len(self._bins), dtype=np.uint32))

    def start_with(self, rows: np.ndarray) -> None:
        self._order, self._size = rows, 1
        self._spans[0] = 0, len(rows)
        self._parents = [np.empty(0, np.int64)]

    def add_histograms(self, nodes: np.ndarray, layout: Layout, cells: np.ndarray) -> None:
        spans = self._spans[nodes]
        rows = (self._bins, self._order, spans, *self._terms)

        def add(first: int, stop: int) -> None:
            add_rows(cells, layout.columns, layout.offsets, first, stop, *rows)

        columns = layout.columns.shape[1]
        self._threads.share(add, columns, steps=int((spans[:, 1] - spans[:, 0]).sum()) * columns)

    def split(self, nodes: np.ndarray, columns: np.ndarray, masks: np.ndarray) -> None:
        _partition(
            self._bins, self._order, self._scratch, self._spans, self._size, nodes, columns, masks
        )
        self._size += 2 * len(nodes)
        self._parents.append(nodes)

    def sum_leaves(self) -> np.ndarray:
        """The response and weight in each leaf of the tree just grown, as int64 [leaves, 2]."""
        starts, stops = self._leaf_spans().T
        running = np.zeros((2, len(self._order) + 1), np.int64)
        for terms, sums in zip(self._terms, running, strict=False):
            np.cumsum(terms.take(self._order), out=sums[1:])
        return np.ascontiguousarray((running[:, stops] - running[:, starts]).T)

    def add_leaf_values(self, values: np.ndarray, totals: np.ndarray) -> None:
        """Add the tree's values [leaves, outputs] to its rows' totals [outputs, rows]."""
        spans = self._leaf_spans()
        if values.shape != (len(spans), len(totals)):  # the kernel checks no bounds
            raise ValueError(f"{values.shape} values came for {len(spans)} leaves")
        _add_by_span(self._order, spans, values, totals)

    def _leaf_spans(self) -> np.ndarray:
        is_leaf = np.ones(self._size, bool)
        is_leaf[np.concatenate(self._parents)] = False
        return self._spans[: self._size][is_leaf]


@kernel("void(u1[:, ::1], u4[::1], u4[::1], i8[:, ::1], i8, i8[::1], i8[::1], u1[:, ::1])")
def _partition(
    bins: np.ndarray,
    order: np.ndarray,
    scratch: np.ndarray,
    spans: np.ndarray,
    first_child: int,
    nodes: np.ndarray,
    columns: np.ndarray,
    masks: np.ndarray,
) -> None:
    for split in range(len(nodes)):
        start, stop = spans[nodes[split], 0], spans[nodes[split], 1]
        column = uint64(columns[split])
        middle, on_right = start, 0
        for position in range(uint64(start), uint64(stop)):
            if position + uint64(ROWS_AHEAD) < uint64(stop):
                coming = order[position + uint64(ROWS_AHEAD)]
                prefetch(bins, coming * bins.shape[1] + columns[split])
            row = order[position]
            index = bins[row, column]
            goes_right = masks[split, uint64(index >> 3)] >> (index & 7) & 1
            # Writing the row to both sides avoids a branch that cannot be predicted.
            order[uint64(middle)] = scratch[uint64(on_right)] = row
            middle += 1 - goes_right
            on_right += goes_right
        for position in range(on_right):
            order[uint64(middle + position)] = scratch[position]
        left = first_child + 2 * split
        spans[left, 0], spans[left, 1] = start, middle
        spans[left + 1, 0], spans[left + 1, 1] = middle, stop


@kernel("void(u4[::1], i8[:, ::1], f4[:, ::1], f8[:, ::1])")
def _add_by_span(
    order: np.ndarray, spans: np.ndarray, values: np.ndarray, totals: np.ndarray
) -> None:
    for output in range(len(totals)):
        for leaf in range(len(spans)):
            value = values[leaf, output]
            for position in range(uint64(spans[leaf, 0]), uint64(spans[leaf, 1])):
                totals[output, order[position]] += value
