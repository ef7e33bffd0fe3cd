"""Histograms: per node, column and bin, the sums from which the server chooses splits.

A block of histograms is int64 [cells, outputs + 1]. A cell holds one bin's sum of responses for
each output, then its sum of weights. In boosting these are the negative gradient and the hessian.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped, unused-ignore]
from numba import types, uint64
from numba.extending import intrinsic

from fedtab.trees.compiled import ROWS_AHEAD, kernel, prefetch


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


@kernel(
    "void(i8[:, ::1], i8[:, ::1], i8[:, ::1], i8, i8,"
    " u1[:, ::1], u4[::1], i8[:, ::1], i8[::1], i8[::1], i8[::1])"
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
    response: np.ndarray,
    weight: np.ndarray,
    output: np.ndarray,
) -> None:
    """Add each node's rows, `order[start:stop]` by its span, to its columns `first` to `stop`.

    `output` names the output that each row's response belongs to, if there are several.
    """
    # Unsigned indices spare numba the check for negative ones.
    outputs = uint64(cells.shape[1] - 1)
    has_all_columns = columns.shape[1] == bins.shape[1]
    for node in range(len(spans)):
        for position in range(uint64(spans[node, 0]), uint64(spans[node, 1])):
            if position + uint64(ROWS_AHEAD) < uint64(spans[node, 1]):
                coming = order[position + uint64(ROWS_AHEAD)]
                prefetch(bins, coming * bins.shape[1] + columns[node, uint64(first)])
                prefetch(response, coming)
                prefetch(weight, coming)
            row = order[position]
            row_response, row_weight = response[row], weight[row]
            if outputs > 1:
                row_output = uint64(output[row])
                for slot in range(uint64(first), uint64(stop)):
                    cell = uint64(offsets[node, slot] + bins[row, uint64(columns[node, slot])])
                    cells[cell, row_output] += row_response
                    cells[cell, outputs] += row_weight
            elif has_all_columns:
                for slot in range(uint64(first), uint64(stop)):
                    cell = uint64(offsets[node, slot] + bins[row, slot])
                    _add_pair(cells, cell, row_response, row_weight)
            else:
                for slot in range(uint64(first), uint64(stop)):
                    cell = uint64(offsets[node, slot] + bins[row, uint64(columns[node, slot])])
                    _add_pair(cells, cell, row_response, row_weight)
