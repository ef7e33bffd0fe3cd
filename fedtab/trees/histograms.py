"""Histograms: per node, column and bin, the sums from which the server chooses splits.

A block of histograms is int64 [cells, outputs + 1]. A cell holds one bin's sum of responses for
each output, then its sum of weights. In boosting these are the negative gradient and the hessian.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped, unused-ignore]
from numba import int64, types, uint64
from numba.extending import intrinsic

from fedtab.compiled import helper, kernel
from fedtab.trees.compiled import ROWS_AHEAD, prefetch

LENGTH_BITS = 6  # in which a packed histogram states the length of its numbers
MARK_WORDS = 4  # that have a bit for each cell of a small client


@dataclass(frozen=True)
class CellForm:
    """What all sides know beforehand of a cell's numbers, and so need not send.

    With several outputs, the responses are class counts and the weight is their sum.
    shifts: for a response and for a weight, how many of the lowest bits are always zero.
    largest: for each of the two, what no sum over rows can exceed in size.
    powers: a share s of the rows cannot exceed `largest` times s to these.
    """

    outputs: int
    shifts: tuple[int, int]
    largest: tuple[int, int]
    is_signed: bool
    powers: tuple[float, float] = (1, 1)

    @property
    def numbers(self) -> int:
        """How many of a cell's numbers travel."""
        return max(self.outputs, 2)

    @cached_property
    def packing(self) -> np.ndarray:
        """For kernels: the shift of each number that travels, and whether it has a sign bit."""
        rows = [(self.shifts[0], self.is_signed)] * self.outputs + [(self.shifts[1], False)]
        return np.array(rows[: self.numbers], np.int64)


@dataclass(frozen=True)
class Layout:
    """Where the histograms of a block of nodes lie.

    columns: int64 [nodes, columns per node], ascending in each row.
    offsets: int64, of the same shape: the cell of each column's first bin.
    """

    columns: np.ndarray
    offsets: np.ndarray
    cells: int

    @classmethod
    def of(cls, columns: np.ndarray, widths: np.ndarray) -> Self:
        sizes = widths[columns]
        ends = sizes.cumsum().reshape(sizes.shape)
        return cls(columns, ends - sizes, int(ends[-1, -1]))

    def head(self, nodes: int) -> "Layout":
        cells = self.cells if nodes == len(self.offsets) else int(self.offsets[nodes, 0])
        return Layout(self.columns[:nodes], self.offsets[:nodes], cells)

    def sampled(self, columns: int) -> np.ndarray | None:
        """What `Layouts.of` needs to repeat this layout; None if nodes have all `columns`."""
        has_all = self.columns.shape[1] == columns
        return None if has_all else self.columns.astype(np.min_scalar_type(columns))


class Layouts:
    """Makes the layouts for columns with these numbers of bins."""

    def __init__(self, widths: np.ndarray) -> None:
        self._widths = widths
        self._all_columns = Layout.of(np.arange(len(widths))[None], widths)

    def of(self, nodes: int, sampled: np.ndarray | None) -> Layout:
        """sampled: each node's columns, if not all."""
        if sampled is not None:
            return Layout.of(sampled.astype(np.int64, copy=False), self._widths)
        if len(self._all_columns.columns) < nodes:
            columns = self._all_columns.columns[:1].repeat(nodes, axis=0)
            self._all_columns = Layout.of(columns, self._widths)
        return self._all_columns.head(nodes)


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Several `arange(start, start + size)`, laid end to end."""
    return np.arange(sizes.sum()) + np.repeat(starts - (sizes.cumsum() - sizes), sizes)


def _lower_add_pair(typing_context: Any, cells: Any, cell: Any, first: Any, second: Any) -> Any:
    """`cells[cell] += first, second` in one vector instruction, which numba does not find."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pair_type = ir.VectorType(ir.IntType(64), 2)
        pair = ir.Constant(pair_type, None)
        for lane in (0, 1):
            pair = builder.insert_element(pair, arguments[2 + lane], ir.IntType(32)(lane))
        data = context.make_array(cells)(context, builder, arguments[0]).data
        address = builder.gep(builder.bitcast(data, pair_type.as_pointer()), [arguments[1]])
        builder.store(builder.add(builder.load(address, align=8), pair), address, align=8)

    return types.void(cells, types.uint64, types.int64, types.int64), generate


_add_pair: Any = intrinsic(_lower_add_pair)


def _lower_bit_length(typing_context: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zeros = builder.ctlz(arguments[0], ir.IntType(1)(0))
        return builder.sub(ir.IntType(64)(64), zeros)

    return types.int64(types.int64), generate


_bit_length: Any = intrinsic(_lower_bit_length)


def _lower_bit_count(typing_context: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


_bit_count: Any = intrinsic(_lower_bit_count)


@helper
def _count_changed(numbers: np.ndarray, first: int, step: int, size: int, last: np.ndarray) -> int:
    """Count where `numbers[first::step]` differs from `last[:size]`, which takes its values."""
    changed = 0
    for cell in range(uint64(size)):
        number = numbers[uint64(first) + cell * uint64(step)]
        changed += number != last[cell]
        last[cell] = number
    return changed


@kernel(
    "void(i8[:, ::1], i8[:, ::1], i8[:, ::1], i8, i8, u1[:, ::1], u4[::1], i8[:, ::1],"
    " i8[:, ::1], i8[:, ::1], i8[::1], i8[::1], u4[::1], i8[::1], i8[:, ::1],"
    " i8[:, ::1], u1[:, ::1], i8[::1], i8[::1], i8[::1])"
)
def add_rows(
    cells: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    first: int,
    stop: int,
    bins: np.ndarray,
    order: np.ndarray,
    spans: np.ndarray,
    responses: np.ndarray,
    weights: np.ndarray,
    output: np.ndarray,
    widths: np.ndarray,
    owner: np.ndarray,
    ends: np.ndarray,
    packing: np.ndarray,
    marks: np.ndarray,
    lengths: np.ndarray,
    bits: np.ndarray,
    sizes: np.ndarray,
    last: np.ndarray,
) -> None:
    """Add each node's rows, `order[start:stop]` by its span, to its columns `first` to `stop`.

    responses, weights: [trees, rows]. A span also names its node's tree.
    output: the output that each row's response belongs to, if there are several.

    The arguments from `widths` on are those of a `Meter`, and `ends` is empty without one. A
    node's rows ascend, so its clients come one after another. After each, its occupied cells are
    counted. With many rows, those are the cells whose weight has changed. With few, it is quicker
    to visit them again, and stamp them. Both ways use `last`, which starts as zeros. Quicker
    still is to join the rows' `marks`, if there are any and the node has all columns.
    """
    # Unsigned indices spare numba the check for negative ones, and views would cost it a lock.
    outputs, step, slots = uint64(cells.shape[1] - 1), cells.shape[1], stop - first
    has_all_columns, is_metered = columns.shape[1] == bins.shape[1], len(ends) > 0
    shift, weight_shift, signs = packing[0, 0], packing[-1, 0], packing[:, 1].sum()
    is_marked = has_all_columns and len(marks) > 0
    numbers, stamp, ahead = cells.reshape(cells.size), 0, uint64(ROWS_AHEAD)
    for node in range(uint64(len(spans))):
        position, end, tree = uint64(spans[node, 0]), uint64(spans[node, 1]), uint64(spans[node, 2])
        base, size, has_many_rows = offsets[node, first], 0, False
        if is_metered:
            size = offsets[node, stop - 1] + widths[columns[node, stop - 1]] - base
            visits = int64(end - position) * slots * (3 if outputs == 1 else 1)
            has_many_rows = not is_marked and visits > size * (len(ends) + 1)
            for cell in range(uint64(size if has_many_rows else 0)):
                last[cell] = 0
        while position < end:
            start, client, limit = position, uint64(0), len(bins)
            if is_metered:
                client = uint64(owner[order[position]])
                limit = ends[client]
            response_size, weight_size, a, b, c, d = 0, 0, 0, 0, 0, 0
            while position < end and order[position] < limit:
                coming = order[min(position + ahead, uint64(len(order) - 1))]
                prefetch(bins, coming * bins.shape[1] + columns[node, uint64(first)])
                prefetch(responses, int64(tree) * len(bins) + coming)
                prefetch(weights, int64(tree) * len(bins) + coming)
                row = order[position]
                position += uint64(1)
                response, weight = responses[tree, row], weights[tree, row]
                response_size += abs(response)
                weight_size += weight
                if is_marked:
                    prefetch(marks, coming * MARK_WORDS)
                    prefetch(owner, int64(coming))
                    a, b = a | marks[row, 0], b | marks[row, 1]
                    c, d = c | marks[row, 2], d | marks[row, 3]
                if outputs > 1:
                    row_output = uint64(output[row])
                    sizes[row_output] += response
                    for slot in range(uint64(first), uint64(stop)):
                        cell = uint64(offsets[node, slot] + bins[row, uint64(columns[node, slot])])
                        cells[cell, row_output] += response
                        cells[cell, outputs] += weight
                elif has_all_columns:
                    for slot in range(uint64(first), uint64(stop)):
                        cell = uint64(offsets[node, slot] + bins[row, slot])
                        _add_pair(cells, cell, response, weight)
                else:
                    for slot in range(uint64(first), uint64(stop)):
                        cell = uint64(offsets[node, slot] + bins[row, uint64(columns[node, slot])])
                        _add_pair(cells, cell, response, weight)
            if not is_metered:
                break

            occupied = slots
            if is_marked:  # the first thread counts for all
                occupied = _bit_count(a) + _bit_count(b) + _bit_count(c) + _bit_count(d)
                occupied *= first == 0
            elif has_many_rows and outputs == 1:  # a constant step lets it use vector instructions
                occupied = _count_changed(numbers, 2 * base + 1, 2, size, last)
            elif has_many_rows:
                occupied = _count_changed(numbers, step * (base + 1) - 1, step, size, last)
            elif position - start > 1:
                occupied, stamp = 0, stamp - 1  # unlike any weight
                for again in range(start, position):
                    row = order[again]
                    for slot in range(uint64(first), uint64(stop)):
                        index = bins[row, uint64(columns[node, slot])]
                        cell = uint64(offsets[node, slot] - base + index)
                        occupied += last[cell] != stamp
                        last[cell] = stamp
            cell_bits = signs
            if outputs == 1:
                lengths[node, 0] = length = _bit_length(response_size >> shift)
                lengths[node, 1] = weight_length = _bit_length(weight_size >> weight_shift)
                cell_bits += length + weight_length
            for number in range(outputs if outputs > 1 else uint64(0)):
                length = _bit_length(sizes[number] >> shift)
                lengths[node, number], sizes[number] = length, 0
                cell_bits += length
            # As `fedtab.trees.horizontal.packing` writes it. Threads add up their parts.
            bits[client] += size + cell_bits * (occupied - slots)
            if first == 0:
                bits[client] += LENGTH_BITS * len(packing) + cell_bits
