"""A client's histograms as they travel without masks: the occupied cells, in few bits.

The message is a string of bits, lowest first. For each node in turn it has:

- one bit, which is 0 if the client has none of the node's rows. Then that is all.
- for each number of a cell, the bits that it takes in this node, apart from any sign. They hold
  the sum of its terms' sizes, which no cell can exceed.
- for each column, one bit for each bin that is 1 if the bin has rows, and then those bins' numbers.
  All columns have the same total, so each but the first leaves out its last such bin.

`add_rows` tells the length of this message without making it, which is all that a simulation needs.
"""

from collections.abc import Iterable

import numpy as np
from numba import int64, uint64

from fedtab.compiled import helper, kernel
from fedtab.trees.histograms import LENGTH_BITS, CellForm, Layout
from fedtab.trees.tree import MASK_BYTES

_SPARE_WORDS = 2  # after the last whole one, so that any number can be written and read as two


def pack_cells(
    parts: Iterable[tuple[np.ndarray, Layout, np.ndarray, int]], widths: np.ndarray, form: CellForm
) -> np.ndarray:
    """parts: of a few nodes at a time, the cells, layout, and `Reading`'s lengths and size."""
    whole, last, used = [], np.zeros(1, np.uint64), 0
    for cells, layout, lengths, size in parts:
        words = np.zeros(size // 8 + 1 + _SPARE_WORDS, np.uint64)
        words[:1], where = last, (layout.columns, layout.offsets, widths)
        stop = _pack(cells, *where, form.packing, lengths, words, used)
        assert -(-(stop - used) // 8) == size
        whole.append(words[: stop // 64].view(np.uint8))
        last, used = words[stop // 64 :][:1], stop % 64
    return np.concatenate([*whole, last.view(np.uint8)[: -(-used // 8)]])


def add_packed(
    cells: np.ndarray, layout: Layout, widths: np.ndarray, form: CellForm, sent: np.ndarray
) -> bool:
    """Add a client's histograms to `cells`. Return whether it sent such a message."""
    words = np.zeros(len(sent) // 8 + _SPARE_WORDS, np.uint64)
    words.view(np.uint8)[: len(sent)] = sent
    scratch = np.empty((3, form.numbers), np.int64), np.empty(8 * MASK_BYTES, np.int64)
    bits = _unpack(cells, layout.columns, layout.offsets, widths, form.packing, words, *scratch)
    return -(-bits // 8) == len(sent)


@helper
def _write(words: np.ndarray, position: int, number: int, bits: int) -> int:
    """Return the next position. Nothing is written beyond the words."""
    word, shift = uint64(min(position >> 6, len(words) - 2)), uint64(position & 63)
    if bits:
        kept = uint64(number) << uint64(64 - bits) >> uint64(64 - bits)
        words[word] |= kept << shift
        words[word + uint64(1)] |= kept >> uint64(1) >> (uint64(63) - shift)
    return position + bits


@helper
def _read(words: np.ndarray, position: int, bits: int, is_signed: int) -> int:
    """Beyond the words it reads nonsense, but no other memory."""
    if bits == 0:
        return 0
    word, shift = uint64(min(position >> 6, len(words) - 2)), uint64(position & 63)
    found = words[word] >> shift | words[word + uint64(1)] << uint64(1) << (uint64(63) - shift)
    found <<= uint64(64 - bits)
    return int64(found) >> (64 - bits) if is_signed else int64(found >> uint64(64 - bits))


@kernel("i8(i8[:, ::1], i8[:, ::1], i8[:, ::1], i8[::1], i8[:, ::1], u1[:, ::1], u8[::1], i8)")
def _pack(
    cells: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    widths: np.ndarray,
    packing: np.ndarray,
    lengths: np.ndarray,
    words: np.ndarray,
    position: int,
) -> int:
    weight, one = cells.shape[1] - 1, int64(1)
    for node in range(len(columns)):
        has_rows = int64(0)
        for number in range(len(packing)):
            has_rows |= lengths[node, number] > 0
        position = _write(words, position, has_rows, one)
        if not has_rows:
            continue
        for number in range(len(packing)):
            position = _write(words, position, int64(lengths[node, number]), one * LENGTH_BITS)
        for slot in range(columns.shape[1]):
            first = offsets[node, slot]
            stop, last = first + widths[columns[node, slot]], first
            for cell in range(first, stop):
                is_occupied = cells[cell, weight] != 0
                position = _write(words, position, int64(is_occupied), one)
                last = cell if is_occupied else last
            for cell in range(first, last if slot else stop):
                if cells[cell, weight] != 0:
                    for number in range(len(packing)):
                        value = cells[cell, number] >> packing[number, 0]
                        bits = lengths[node, number] + packing[number, 1]
                        position = _write(words, position, value, bits)
    return int(position)


@kernel("i8(i8[:, ::1], i8[:, ::1], i8[:, ::1], i8[::1], i8[:, ::1], u8[::1], i8[:, ::1], i8[::1])")
def _unpack(
    cells: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    widths: np.ndarray,
    packing: np.ndarray,
    words: np.ndarray,
    scratch: np.ndarray,
    occupied: np.ndarray,
) -> int:
    """Return the number of bits read, or -8 if a column lacks the node's rows."""
    position, weight, one, no = int64(0), cells.shape[1] - 1, int64(1), int64(0)
    bits, total, rest = scratch[0], scratch[1], scratch[2]
    for node in range(len(columns)):
        position += 1
        if not _read(words, position - 1, one, no):
            continue
        for number in range(len(packing)):
            bits[number] = _read(words, position, one * LENGTH_BITS, no) + packing[number, 1]
            position, total[number] = position + LENGTH_BITS, 0
        for slot in range(columns.shape[1]):
            count = 0
            for index in range(widths[columns[node, slot]]):
                occupied[count] = offsets[node, slot] + index
                count += _read(words, position, one, no)
                position += 1
            if count == 0:
                return -8
            for number in range(len(packing)):
                rest[number] = total[number]
            for place in range(count):
                for number in range(len(packing)):
                    value = rest[number]
                    if slot == 0 or place < count - 1:
                        value = _read(words, position, bits[number], packing[number, 1])
                        value <<= packing[number, 0]
                        position += bits[number]
                    rest[number] -= value
                    total[number] += value if slot == 0 else 0
                    cells[occupied[place], number] += value
                    if weight == len(packing):
                        cells[occupied[place], weight] += value
    return int(position)
