"""Server code: the cuts that divide numeric columns into about equally full bins.

A numeric column's cuts are found from counts alone. The server holds the ranges of float32 values
that contain rows. In each step it divides the fullest ranges in 16 and asks how many rows lie below
the new edges. Counts add up over clients, so the cuts are the same for every division of the rows.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from fedtab.federation.clients import Clients

_PARTS = 16
_STEPS = 8  # 16**8 = 2**32: enough to narrow a range down to one float32
_INFINITY_KEY = 0x7F800000
_EXACT_BITS = 52  # float64 adds such integers without rounding

# Some ranges of one column: the first key of each as int32, and as uint8 how often it was divided.
Ranges = Sequence[np.ndarray]


def agree_on_cuts(
    clients: Clients, columns: list[int], rows: int, bins: int, fewest_rows: int = 0
) -> dict[int, tuple[int, np.ndarray]]:
    """For each of these numeric columns, the number of values that it has, and its cuts.

    All columns share the round trips. A row of weight 3 counts as three rows, except towards
    `fewest_rows`.
    """
    if not columns:
        return {}
    present, *weights = clients.sum("open_columns", columns).tolist()
    totals, size, row_bits = present, np.min_scalar_type(rows).itemsize, 0
    if weights:  # one integer then holds a weight and, in its lowest bits, a number of rows
        size, row_bits = 8, rows.bit_length()
        shift = weight_shift(max(weights[0]), min(62 - row_bits, _EXACT_BITS))
        totals = clients.sum("weigh_columns", shift, row_bits).tolist()
    count_below = partial(clients.sum, "count_below", size)
    cuts = find_cuts(count_below, totals, bins, fewest_rows, row_bits)
    return dict(zip(columns, zip(present, cuts, strict=True), strict=True))


def weight_shift(whole_weight: int, bits: int = _EXACT_BITS) -> int:
    """For `fixed_weights`, so that their sum has these bits. whole_weight: their ceilings' sum."""
    return bits - whole_weight.bit_length()


def fixed_weights(weight: np.ndarray, shift: int) -> np.ndarray:
    """Weights as integers above 0, whose sums are exact. With no shift, as whole numbers."""
    return np.ceil(np.ldexp(weight, shift)).astype(np.int64)


def find_cuts(
    count_below: Callable[[list[Ranges]], np.ndarray],
    rows: Sequence[int],
    bins: int,
    fewest_rows: int = 0,
    row_bits: int = 0,
) -> list[np.ndarray]:
    """Fewer than `bins` ascending float32 cuts for each column. A cut's own value lies below it.

    With at most `bins` distinct values, each gets a bin. Otherwise bins are about equally full.
    count_below: given ranges for each column, how many of its values are less than each of their
        `inner_edges`, end to end.
    rows: the values that each column has.
    fewest_rows: a range with fewer values is not searched further, so that they stay unknown.
    row_bits: if not 0, only this many of a count's lowest bits count rows. The rest weigh them.
    """
    searches = [_Search(count, bins, fewest_rows, row_bits) for count in rows]
    for _ in range(_STEPS):
        asked = [search.choose() for search in searches]
        ends = np.cumsum([len(first) for first, _ in asked]) * (_PARTS - 1)
        if not ends.any():
            break
        for search, counts in zip(searches, np.split(count_below(asked), ends[:-1]), strict=True):
            search.divide(counts)
    return [search.cuts() for search in searches]


def inner_edges(first: np.ndarray, divisions: np.ndarray) -> np.ndarray:
    """The float32 values that divide each of some `Ranges` in 16, end to end."""
    return _value(_first_keys(first, divisions)[:, 1:].ravel())


def _first_keys(first: np.ndarray, divisions: np.ndarray) -> np.ndarray:
    """Of the parts of each range, as int64 [ranges, 16]."""
    return first[:, None] + _keys_in(divisions + 1)[:, None] * np.arange(_PARTS)


def _keys_in(divisions: np.ndarray) -> np.ndarray:
    return 1 << 4 * (_STEPS - divisions.astype(np.int64))


class _Search:
    """The ranges of keys in which a column has values. Each step divides the fullest ones.

    A table may have thousands of columns, so they are kept in the narrowest types.
    """

    def __init__(self, rows: int, bins: int, fewest_rows: int, row_bits: int) -> None:
        self._first, self._divisions = np.array([-(2**31)], np.int32), np.zeros(1, np.uint8)
        kind = np.uint64 if row_bits else np.min_scalar_type(rows)
        self._counts, self._below = np.array([[rows], [0]], kind)
        self._bins, self._fewest_rows = bins, max(fewest_rows, 1)
        self._row_bits = row_bits

    def choose(self) -> Ranges:
        """The ranges whose counts `divide` needs."""
        # Of equally full ranges, the later ones are taken.
        fullest = np.argsort(self._counts >> self._row_bits, kind="stable")[-self._bins :]
        rows = self._counts[fullest]
        if self._row_bits:
            rows &= 2**self._row_bits - 1
        self._chosen = np.sort(fullest[rows >= self._fewest_rows])
        return self._first[self._chosen], self._divisions[self._chosen]

    def divide(self, answers: np.ndarray) -> None:
        old: tuple[np.ndarray, ...] = self._first, self._divisions, self._counts, self._below
        first, divisions, counts, below = (own[self._chosen] for own in old)
        below_edges = np.column_stack([below, answers.reshape(-1, _PARTS - 1), below + counts])
        counts = np.diff(below_edges)
        ranges, parts = counts.nonzero()
        first = _first_keys(first, divisions)[ranges, parts]
        new = first, divisions[ranges] + 1, counts[ranges, parts], below_edges[ranges, parts]
        is_kept = np.ones(len(self._first), bool)
        is_kept[self._chosen] = False
        self._first, self._divisions, self._counts, self._below = (
            np.concatenate([own[is_kept], more.astype(own.dtype)])
            for own, more in zip(old, new, strict=True)
        )

    def cuts(self) -> np.ndarray:
        order = np.argsort(self._first)
        first, size = self._first[order].astype(np.int64), _keys_in(self._divisions[order])
        counts = self._counts[order].astype(np.int64) >> self._row_bits
        starts_bin = np.flatnonzero(np.diff(_group(counts, self._bins))) + 1
        below = _value(first[starts_bin - 1] + size[starts_bin - 1] - 1)
        above = _value(first[starts_bin])
        middle = ((below.astype(np.float64) + above) / 2).astype(np.float32)
        return np.where(middle < above, middle, below)


def _group(counts: np.ndarray, bins: int) -> np.ndarray:
    """Number the ranges by bin. A very common value takes one bin; the rest share the others."""
    if len(counts) <= bins:
        return np.arange(len(counts))
    fullest = np.sort(counts)[::-1][:bins]
    rows_left = counts.sum() - (np.cumsum(fullest) - fullest)
    rows_per_bin = (rows_left / (bins - np.arange(bins))).min()
    capped = np.minimum(counts, rows_per_bin)
    return (np.cumsum(capped) - capped / 2) // rows_per_bin


def _value(keys: np.ndarray) -> np.ndarray:
    """Keys number the float32 values in ascending order, with key 0 for both zeros."""
    magnitude = np.minimum(np.abs(keys), _INFINITY_KEY).astype(np.int32).view(np.float32)
    return np.where(keys < 0, -magnitude, magnitude)
