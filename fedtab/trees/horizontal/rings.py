"""Histograms as they travel under masks, where a message's form must tell nothing of its sender.

So the form follows from facts about all rows together. The splits above a node rule out some of
its bins. All columns have the same total, so each but the first leaves out its widest bin. And
each number has a ring of its own, as narrow as the size of its bin and the node's weight allow.
A message is these numbers' bits end to end, lowest first.
"""

from dataclasses import dataclass

import numpy as np
from numba import int64, uint64

from fedtab.compiled import helper, kernel
from fedtab.federation.fixed_point import Narrow
from fedtab.trees.histograms import CellForm, Layout
from fedtab.trees.objective import Objective
from fedtab.trees.tree import MASK_BYTES

_LEAST_SIZE = 7  # smaller bins look alike to the clients


def bin_sizes(
    bins: np.ndarray, widths: np.ndarray, weight: np.ndarray | None, objective: Objective
) -> np.ndarray:
    """The rows in each bin of each column. A row counts as often as it outweighs an average one."""
    sizes = None
    if weight is not None:
        whole = np.ceil(weight) * (objective.rows / objective.whole_weight)
        sizes = np.ceil(np.maximum(weight / objective.mean_weight, whole))
    counts = [np.bincount(own, sizes, width) for own, width in zip(bins.T, widths, strict=True)]
    return np.concatenate(counts).astype(np.int64)


def bin_bits(sizes: np.ndarray, rows: int, form: CellForm) -> np.ndarray:
    """The rings of a bin's response and weight in any node, as uint8 [bins, 2]. 0 if it is empty.

    sizes: the sum of all clients' `bin_sizes`.
    """
    shares = np.clip(sizes, min(_LEAST_SIZE, rows), rows)[:, None] / rows
    largest = np.array(form.largest, np.float64) * shares ** np.array(form.powers)
    bits = _bit_lengths(largest, np.array(form.shifts)) + np.array([form.is_signed, 0])
    return np.where(sizes[:, None] > 0, bits.clip(max=64), 0).astype(np.uint8)


def node_bits(weights: np.ndarray, form: CellForm) -> np.ndarray:
    """The rings that hold these nodes' weights, as uint8. A root's weight is given as 0."""
    return np.where(weights > 0, _bit_lengths(weights, form.shifts[1]), 64).astype(np.uint8)


def _bit_lengths(largest: np.ndarray, shift: np.ndarray | int) -> np.ndarray:
    """With room for the rounding of floats."""
    return np.maximum(np.frexp(largest * (1 + 2.0**-40))[1] - shift, 1)


@dataclass(frozen=True)
class Rings:
    """The numbers of a block of histograms that travel.

    places: int64, where each lies in the flattened cells.
    bits: uint8, the width of each one's ring.
    implied: int64 [nodes, columns], the cell that each column but the first leaves out.
    size: the bytes of a message.
    """

    form: CellForm
    places: np.ndarray
    bits: np.ndarray
    implied: np.ndarray
    size: int

    def term(self, cells: np.ndarray) -> Narrow:
        numbers = np.empty(len(self.places), np.int64)
        _gather(cells, self.places, *self.form.shifts, numbers)
        return Narrow(numbers, self.pack)

    def pack(self, numbers: np.ndarray) -> np.ndarray:
        words = np.zeros(self.size // 8 + 2, np.uint64)
        _pack(numbers, self.bits, words)
        return words.view(np.uint8)[: self.size]

    def add(self, total: np.ndarray, sent: np.ndarray) -> bool:
        """Add a client's message to a uint64 for each place. Return whether it sent one."""
        if len(sent) != self.size:
            return False
        words = np.zeros(self.size // 8 + 2, np.uint64)
        words.view(np.uint8)[: self.size] = sent
        _add(words, self.bits, total)
        return True

    def widen(self, total: np.ndarray, layout: Layout, cells: np.ndarray) -> None:
        """Fill `cells`, which are zeros, from the sum of all messages."""
        _scatter(total, self.places, self.bits, *self.form.shifts, self.form.is_signed, cells)
        _imply(cells, layout.offsets, self.implied)


class Paths:
    """The splits so far of the trees that are growing, in the order in which they were made.

    bits: from `bin_bits`.
    """

    def __init__(self, widths: np.ndarray, bits: np.ndarray, form: CellForm, trees: int) -> None:
        self._widths, self._form, self._trees = widths, form, trees
        self._starts = widths.cumsum() - widths
        self._bits = np.minimum(bits, 64).reshape(widths.sum(), 2)
        self._splits: list[np.ndarray] = [
            np.empty(0, np.int64),
            np.empty(0, np.int64),
            np.empty((0, MASK_BYTES), np.uint8),
        ]

    def split(self, *splits: np.ndarray) -> None:
        self._splits = [np.concatenate(both) for both in zip(self._splits, splits, strict=True)]

    def rings(self, nodes: np.ndarray, most_bits: np.ndarray, layout: Layout) -> Rings:
        """most_bits: the nodes' `node_bits`."""
        known = self._trees + 2 * len(self._splits[0])
        if nodes.max() >= known or len(most_bits) != len(nodes):  # the kernels check no bounds
            raise ValueError(f"Nodes {nodes} are not among the {known} known, or lack their rings")
        form, is_sent, implied = self._form, np.ones(layout.cells, bool), layout.offsets.copy()
        where = layout.columns, layout.offsets, self._widths
        _rule_out(nodes, *where, self._trees, *self._splits, is_sent)
        places = np.empty(layout.cells * form.numbers, np.int64)
        bits = np.empty(len(places), np.uint8)
        bounds = self._starts, self._bits, most_bits, form.outputs, form.is_signed
        count, length = _list_numbers(*where, *bounds, is_sent, implied, places, bits)
        return Rings(form, places[:count], bits[:count], implied, -(-length // 8))


@kernel("void(i8[::1], i8[:, ::1], i8[:, ::1], i8[::1], i8, i8[::1], i8[::1], u1[:, ::1], b1[::1])")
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


@kernel(
    "UniTuple(i8, 2)(i8[:, ::1], i8[:, ::1], i8[::1], i8[::1], u1[:, ::1], u1[::1], i8, b1,"
    " b1[::1], i8[:, ::1], i8[::1], u1[::1])"
)
def _list_numbers(
    columns: np.ndarray,
    offsets: np.ndarray,
    widths: np.ndarray,
    starts: np.ndarray,
    by_bin: np.ndarray,
    by_node: np.ndarray,
    outputs: int,
    is_signed: bool,
    is_sent: np.ndarray,
    implied: np.ndarray,
    places: np.ndarray,
    bits: np.ndarray,
) -> tuple[int, int]:
    """Return how many travel, and their bits. Responses without a sign are parts of the weight."""
    count, length = 0, 0
    for node in range(len(columns)):
        most_weight = max(int64(by_node[node]), 1)
        most_response = 64 if is_signed else most_weight
        for slot in range(columns.shape[1]):
            column, first, widest = columns[node, slot], offsets[node, slot], -1
            for index in range(widths[column] if slot else 0):
                if is_sent[first + index] and by_bin[starts[column] + index, 0] > widest:
                    implied[node, slot], widest = first + index, by_bin[starts[column] + index, 0]
            if slot:
                is_sent[implied[node, slot]] = False
            for index in range(widths[column]):
                cell, own = uint64(first + index), uint64(starts[column] + index)
                if is_sent[cell] and by_bin[own, 0] and by_bin[own, 1]:
                    response = min(int64(by_bin[own, 0]), most_response)
                    for number in range(max(outputs, 2)):
                        width = response
                        if number == outputs:
                            width = min(int64(by_bin[own, 1]), most_weight)
                        places[uint64(count)] = int64(cell) * (outputs + 1) + number
                        bits[uint64(count)] = width
                        count, length = count + 1, length + width
    return count, length


@helper
def _is_weight(place: int, cells: np.ndarray) -> bool:
    """With several outputs, no weight travels."""
    return (cells.shape[1] == 2) & (place & 1 == 1)


@kernel("void(i8[:, ::1], i8[::1], i8, i8, i8[::1])")
def _gather(
    cells: np.ndarray, places: np.ndarray, shift: int, weight_shift: int, numbers: np.ndarray
) -> None:
    flat = cells.reshape(cells.size)
    for index in range(uint64(len(places))):
        place = places[index]
        numbers[index] = flat[uint64(place)] >> (
            weight_shift if _is_weight(place, cells) else shift
        )


@kernel("void(u8[::1], u1[::1], u8[::1])")
def _pack(numbers: np.ndarray, bits: np.ndarray, words: np.ndarray) -> None:
    position, one, last = uint64(0), uint64(1), uint64(63)
    for index in range(uint64(len(bits))):
        word, shift, spare = position >> uint64(6), position & last, uint64(64 - bits[index])
        kept = numbers[index] << spare >> spare
        words[word] |= kept << shift
        words[word + one] = kept >> one >> (last - shift)
        position += uint64(bits[index])


@kernel("void(u8[::1], u1[::1], u8[::1])")
def _add(words: np.ndarray, bits: np.ndarray, total: np.ndarray) -> None:
    """What lies above a number's bits is left in, since it reaches none of them."""
    position, one, last = uint64(0), uint64(1), uint64(63)
    for index in range(uint64(len(bits))):
        word, shift = position >> uint64(6), position & last
        total[index] += words[word] >> shift | words[word + one] << one << (last - shift)
        position += uint64(bits[index])


@kernel("void(u8[::1], i8[::1], u1[::1], i8, i8, b1, i8[:, ::1])")
def _scatter(
    total: np.ndarray,
    places: np.ndarray,
    bits: np.ndarray,
    shift: int,
    weight_shift: int,
    is_signed: bool,
    cells: np.ndarray,
) -> None:
    flat, outputs = cells.reshape(cells.size), cells.shape[1] - 1
    for index in range(uint64(len(places))):
        place, spare = places[index], uint64(64 - bits[index])
        high, is_weight = total[index] << spare, _is_weight(place, cells)
        value = int64(high) >> int64(spare) if is_signed and not is_weight else int64(high >> spare)
        flat[uint64(place)] = value << (weight_shift if is_weight else shift)
    for cell in range(len(cells) if outputs > 1 else 0):
        for output in range(outputs):
            cells[cell, outputs] += cells[cell, output]


@kernel("void(i8[:, ::1], i8[:, ::1], i8[:, ::1])")
def _imply(cells: np.ndarray, offsets: np.ndarray, implied: np.ndarray) -> None:
    """Give each column the total of its node's first."""
    firsts, slots = offsets.reshape(offsets.size), offsets.shape[1]
    for node in range(len(offsets)):
        for number in range(cells.shape[1]):
            total = 0
            for slot in range(slots):
                after, own = node * slots + slot + 1, 0
                stop = firsts[after] if after < len(firsts) else len(cells)
                for cell in range(offsets[node, slot], stop):
                    own += cells[uint64(cell), uint64(number)]
                if slot:
                    cells[implied[node, slot], number] = total - own
                else:
                    total = own
