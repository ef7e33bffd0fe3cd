"""Client code: which rows are in which node of the growing trees."""

from dataclasses import dataclass

import numpy as np
from numba import uint64

from fedtab.compiled import kernel
from fedtab.trees.compiled import ROWS_AHEAD, Threads, prefetch
from fedtab.trees.histograms import MARK_WORDS, CellForm, Layout, add_rows

_NONE = np.empty(0, np.int64)
_NO_BYTES = np.empty((0, 0), np.uint8)
_START, _STOP, _TREE, _IS_SPLIT = range(4)  # the columns of a span

RowTerms = tuple[np.ndarray, ...]  # the arguments of `NodeRows.start_trees`


@kernel("b1(u1[:, ::1], i8[::1], i8[::1], i8[::1], i8[:, ::1])")
def _mark(
    bins: np.ndarray, starts: np.ndarray, ends: np.ndarray, numbers: np.ndarray, marks: np.ndarray
) -> bool:
    """Give each client's cells a bit each, and set those of each row. Return whether they fit."""
    start, count = 0, 0
    for end in ends:
        first = count
        for row in range(start, end):
            for column in range(bins.shape[1]):
                cell = starts[column] + bins[row, column]
                if numbers[cell] < first:
                    numbers[cell], count = count, count + 1
                bit = numbers[cell] - first
                if bit >= 64 * marks.shape[1]:
                    return False
                marks[row, bit >> 6] |= 1 << (bit & 63)
        start = end
    return True


class Meter:
    """Tells the size of each client's packed histograms, while all add to the same cells.

    rows: how many each client has. They lie end to end in `bins`.
    """

    def __init__(
        self, bins: np.ndarray, rows: np.ndarray, widths: np.ndarray, form: CellForm
    ) -> None:
        owner = np.arange(len(rows), dtype=np.uint32).repeat(rows)
        ends, cells = np.cumsum(rows, dtype=np.int64), int(widths.sum())
        is_small = len(bins) < len(rows) * cells  # otherwise it is as quick to look at every cell
        marks = np.zeros((len(bins) * is_small, MARK_WORDS), np.int64)
        if is_small and not _mark(bins, widths.cumsum() - widths, ends, np.full(cells, -1), marks):
            marks = marks[:0].copy()
        self.arguments = widths, owner, ends, form.packing, marks
        self._clients, self._cells, self.numbers = len(rows), cells, form.numbers

    def scratch(self, numbers: int) -> tuple[np.ndarray, ...]:
        """The last arguments of `add_rows`, for one thread. numbers: those of a cell."""
        zeros, sizes = np.zeros(self._clients + numbers + self._cells, np.int64), self._clients
        return zeros[:sizes], zeros[sizes : sizes + numbers], zeros[sizes + numbers :]


_NO_METER = Meter(_NO_BYTES, _NONE, _NONE, CellForm(1, (0, 0), (0, 0), is_signed=False))


@dataclass(frozen=True)
class Reading:
    """A meter's result.

    size: the bytes of all clients together.
    lengths: uint8 [nodes, numbers], the bits that a cell's numbers need, apart from any sign. They
        are of use only with a single client.
    """

    size: int
    lengths: np.ndarray


class NodeRows:
    """Several trees grow at once. Their roots are the first nodes, and all share one numbering."""

    def __init__(self, bins: np.ndarray, threads: Threads) -> None:
        self._bins, self._threads = bins, threads
        self._order, self._scratch = np.empty(0, np.uint32), np.empty(len(bins), np.uint32)
        # Node i has the rows `order[spans[i, 0]:spans[i, 1]]`, in ascending order.
        self._spans = np.empty((0, 4), np.int64)

    def start_trees(
        self, response: np.ndarray, weight: np.ndarray, output: np.ndarray = _NONE
    ) -> None:
        """Put all rows of some weight in the roots. Arguments are int64: see `add_rows`."""
        self._terms = (response, weight, output)
        self.start_with(weight != 0)

    def start_with_all(self, trees: int = 1) -> None:
        """Start trees for rows that follow their splits, but enter no histogram."""
        self.start_with(np.ones((trees, len(self._bins)), bool))

    def start_with(self, is_in: np.ndarray) -> None:
        """is_in: bool [trees, rows]."""
        if len(self._order) <= is_in.size:
            self._order = np.empty(is_in.size + 1, np.uint32)
        self._size, self._trees = 0, len(is_in)
        self._add_nodes(self._trees)
        _fill_roots(is_in, self._order, self._spans)

    def add_histograms(self, nodes: np.ndarray, layout: Layout, cells: np.ndarray) -> None:
        self._add(nodes, layout, cells, _NO_METER, _NO_BYTES)

    def add_metered(
        self, nodes: np.ndarray, layout: Layout, cells: np.ndarray, meter: Meter
    ) -> Reading:
        """`add_histograms` to cells that are zeros."""
        lengths = np.zeros((len(nodes), meter.numbers), np.uint8)
        bits, *more = self._add(nodes, layout, cells, meter, lengths)
        # For each node, one more bit says whether the client has any of its rows.
        return Reading(int((sum(more, bits) + (len(nodes) + 7) >> 3).sum()), lengths)

    def split(self, nodes: np.ndarray, columns: np.ndarray, masks: np.ndarray) -> None:
        first = self._size
        self._add_nodes(2 * len(nodes))
        _partition(
            self._bins, self._order, self._scratch, self._spans, first, nodes, columns, masks
        )

    def sum_leaves(self, terms: RowTerms = ()) -> np.ndarray:
        """The response and weight in each leaf, tree after tree, as int64 [leaves, 2].

        terms: others than those that the trees were started with.
        """
        spans = np.concatenate(self._leaf_spans())
        sums = np.empty((len(spans), 2), np.int64)
        _sum_by_span(self._order, spans, *(terms or self._terms)[:2], sums)
        return sums

    def add_leaf_values(self, values: np.ndarray, totals: np.ndarray, tree: int = 0) -> None:
        """Add a tree's values [leaves, outputs] to its rows' totals [outputs, rows]."""
        spans = self._leaf_spans()[tree]
        if values.shape != (len(spans), len(totals)):  # the kernel checks no bounds
            raise ValueError(f"{values.shape} values came for {len(spans)} leaves")
        _add_by_span(self._order, spans, values, totals)

    def _add(
        self,
        nodes: np.ndarray,
        layout: Layout,
        cells: np.ndarray,
        meter: Meter,
        lengths: np.ndarray,
    ) -> list[np.ndarray]:
        """Return the bits that each thread metered for each client."""
        spans, columns, metered = self._spans.take(nodes, axis=0), layout.columns.shape[1], []
        rows = (self._bins, self._order, spans, *self._terms, *meter.arguments, lengths)

        def add(first: int, stop: int) -> None:
            scratch = meter.scratch(cells.shape[1])
            add_rows(cells, layout.columns, layout.offsets, first, stop, *rows, *scratch)
            metered.append(scratch[0])

        is_alone = self._threads.count == 1
        steps = 0 if is_alone else int((spans[:, _STOP] - spans[:, _START]).sum()) * columns
        self._threads.share(add, columns, steps)
        return metered

    def _add_nodes(self, count: int) -> None:
        self._size += count
        self._leaves: list[np.ndarray] = []
        if len(self._spans) < self._size:
            self._spans = np.vstack([self._spans, np.zeros((self._size, 4), np.int64)])

    def _leaf_spans(self) -> list[np.ndarray]:
        """For each tree."""
        if not self._leaves:
            spans = self._spans[: self._size]
            self._leaves = [leaves := spans[spans[:, _IS_SPLIT] == 0]]
            if self._trees > 1:
                leaves = leaves[leaves[:, _TREE].argsort(kind="stable")]
                self._leaves = np.split(leaves, np.bincount(leaves[:, _TREE]).cumsum()[:-1])
        return self._leaves


@kernel("void(b1[:, ::1], u4[::1], i8[:, ::1])")
def _fill_roots(is_in: np.ndarray, order: np.ndarray, spans: np.ndarray) -> None:
    stop = 0
    for tree in range(len(is_in)):
        start = stop
        for row in range(is_in.shape[1]):
            order[uint64(stop)] = row
            stop += is_in[tree, row]
        spans[tree, _START], spans[tree, _STOP] = start, stop
        spans[tree, _TREE], spans[tree, _IS_SPLIT] = tree, 0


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
        start, stop = spans[nodes[split], _START], spans[nodes[split], _STOP]
        column = uint64(columns[split])
        middle, on_right = start, 0
        for position in range(uint64(start), uint64(stop)):
            coming = order[min(position + uint64(ROWS_AHEAD), uint64(len(order) - 1))]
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
        spans[left, _START], spans[left, _STOP] = start, middle
        spans[left + 1, _START], spans[left + 1, _STOP] = middle, stop
        spans[left, _TREE] = spans[left + 1, _TREE] = spans[nodes[split], _TREE]
        spans[left, _IS_SPLIT] = spans[left + 1, _IS_SPLIT] = 0
        spans[nodes[split], _IS_SPLIT] = 1


@kernel("void(u4[::1], i8[:, ::1], f4[:, ::1], f8[:, ::1])")
def _add_by_span(
    order: np.ndarray, spans: np.ndarray, values: np.ndarray, totals: np.ndarray
) -> None:
    for output in range(len(totals)):
        for leaf in range(len(spans)):
            value = values[leaf, output]
            for position in range(uint64(spans[leaf, _START]), uint64(spans[leaf, _STOP])):
                totals[output, order[position]] += value


@kernel("void(u4[::1], i8[:, ::1], i8[:, ::1], i8[:, ::1], i8[:, ::1])")
def _sum_by_span(
    order: np.ndarray,
    spans: np.ndarray,
    responses: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    for leaf in range(len(spans)):
        tree, response, weight = uint64(spans[leaf, _TREE]), 0, 0
        for position in range(uint64(spans[leaf, _START]), uint64(spans[leaf, _STOP])):
            response += responses[tree, order[position]]
            weight += weights[tree, order[position]]
        sums[leaf, 0], sums[leaf, 1] = response, weight
