"""Histograms as they travel under masks, where a message's form must tell nothing of any row.

So the form follows from what every client knows anyway. The splits above a node rule out some of
its bins. All columns have the same total, so each but the first leaves out one more bin. And the
number of training rows bounds every sum, and so the width of its ring.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from fedtab.compiled import kernel
from fedtab.federation.fixed_point import Narrow
from fedtab.trees.histograms import CellForm, Layout
from fedtab.trees.tree import MASK_BYTES


class Paths:
    """The splits so far of the trees that are growing, in the order in which they were made."""

    def __init__(self, widths: np.ndarray, trees: int) -> None:
        self._widths, self._trees = widths, trees
        self._splits: list[np.ndarray] = [
            np.empty(0, np.int64),
            np.empty(0, np.int64),
            np.empty((0, MASK_BYTES), np.uint8),
        ]

    def split(self, *splits: np.ndarray) -> None:
        self._splits = [np.concatenate(both) for both in zip(self._splits, splits, strict=True)]

    def cells(self, nodes: np.ndarray, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
        """The cells that travel, and those that follow from them, as [nodes, columns - 1]."""
        if nodes.max() >= self._trees + 2 * len(self._splits[0]):  # the kernel checks no bounds
            raise ValueError(f"There is no node {nodes.max()}")
        is_sent, implied = np.ones(layout.cells, bool), layout.offsets.copy()
        arguments = layout.columns, layout.offsets, self._widths, self._trees, *self._splits
        _rule_out(nodes, *arguments, is_sent, implied)
        return np.flatnonzero(is_sent), implied[:, 1:]


def narrow(blocks: Iterable[np.ndarray], sent: np.ndarray, form: CellForm) -> Iterator[Narrow]:
    """Each client's term, from its cells: the responses of those that travel, then any weights."""
    starts = sent * (form.outputs + 1)
    parts = [(starts[:, None] + np.arange(form.outputs)).ravel(), starts + 1]
    parts = parts[: 1 + (form.outputs == 1)]
    runs = [[len(part), bits] for part, bits in zip(parts, _ring_bits(form), strict=False)]
    places = np.concatenate(parts)
    for cells in blocks:
        numbers = cells.take(places)
        for run, shift in zip(
            (numbers[: runs[0][0]], numbers[runs[0][0] :]), form.shifts, strict=True
        ):
            if shift:
                run >>= shift
        yield Narrow(numbers, runs)


def widen(
    total: np.ndarray,
    sent: np.ndarray,
    implied: np.ndarray,
    layout: Layout,
    form: CellForm,
    cells: np.ndarray,
) -> None:
    """Fill `cells`, which are zeros, from the sum of the clients' `narrow` terms."""
    responses, weights = total[: len(sent) * form.outputs], total[len(sent) * form.outputs :]
    if form.is_signed:
        spare = 64 - _ring_bits(form)[0]
        responses = responses << spare >> spare
    responses = responses.reshape(len(sent), form.outputs) << form.shifts[0]
    if form.outputs == 1:
        cells[:, 0][sent], cells[:, 1][sent] = responses[:, 0], weights << form.shifts[1]
    else:
        cells[sent] = np.column_stack([responses, responses.sum(axis=1)])
    sums = np.add.reduceat(cells, layout.offsets.ravel()).reshape(*layout.offsets.shape, -1)
    cells[implied] = sums[:, :1] - sums[:, 1:]


def _ring_bits(form: CellForm) -> tuple[int, int]:
    response, weight = (
        (size >> shift).bit_length() for size, shift in zip(form.largest, form.shifts, strict=True)
    )
    return min(response + form.is_signed, 64), min(weight, 64)


@kernel(
    "void(i8[::1], i8[:, ::1], i8[:, ::1], i8[::1], i8, i8[::1], i8[::1], u1[:, ::1],"
    " b1[::1], i8[:, ::1])"
)
def _rule_out(
    nodes: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    widths: np.ndarray,
    roots: int,
    parents: np.ndarray,
    split_columns: np.ndarray,
    masks: np.ndarray,
    is_sent: np.ndarray,
    implied: np.ndarray,
) -> None:
    for place in range(len(nodes)):
        node = nodes[place]
        while node >= roots:
            split, side = (node - roots) >> 1, (node - roots) & 1
            for slot in range(columns.shape[1]):
                if columns[place, slot] == split_columns[split]:
                    for index in range(widths[split_columns[split]]):
                        if masks[split, index >> 3] >> (index & 7) & 1 != side:
                            is_sent[offsets[place, slot] + index] = False
            node = parents[split] if parents[split] < node else 0
        for slot in range(1, columns.shape[1]):
            for cell in range(
                offsets[place, slot], offsets[place, slot] + widths[columns[place, slot]]
            ):
                if is_sent[cell]:
                    implied[place, slot] = cell
            is_sent[implied[place, slot]] = False
