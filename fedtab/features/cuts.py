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

# Columns share the round trips that find their cuts, within bounds on a message's size and on the
# sorted copy that the clients hold meanwhile.
_COLUMNS_AT_ONCE, _CELLS_AT_ONCE = 256, 2**23


def agree_on_cuts(
    clients: Clients, columns: list[int], rows: int, bins: int, fewest_rows: int = 0
) -> dict[int, tuple[int, np.ndarray]]:
    """For each of these numeric columns, the number of values that it has, and its cuts."""
    found: dict[int, tuple[int, np.ndarray]] = {}
    step = max(1, min(_COLUMNS_AT_ONCE, _CELLS_AT_ONCE // max(rows, 1)))
    for block in (columns[first : first + step] for first in range(0, len(columns), step)):
        present = clients.sum("open_columns", block).tolist()
        cuts = find_cuts(partial(clients.sum, "count_below"), present, bins, fewest_rows)
        found |= zip(block, zip(present, cuts, strict=True), strict=True)
    return found


def find_cuts(
    count_below: Callable[[list[np.ndarray]], np.ndarray],
    rows: Sequence[int],
    bins: int,
    fewest_rows: int = 0,
) -> list[np.ndarray]:
    """Fewer than `bins` ascending float32 cuts for each column. A cut's own value lies below it.

    With at most `bins` distinct values, each gets a bin. Otherwise bins are about equally full.
    count_below: given edges for each column, how many of its values are less than each, end to end.
    rows: the values that each column has.
    fewest_rows: a range with fewer values is not searched further, so that they stay unknown.
    """
    searches = [_Ranges(count, bins, fewest_rows) for count in rows]
    for _ in range(_STEPS):
        edges = [search.divide() for search in searches]
        ends = np.cumsum([len(own) for own in edges])
        if not ends.any():
            break
        for search, counts in zip(searches, np.split(count_below(edges), ends[:-1]), strict=True):
            search.take(counts)
    return [search.cuts() for search in searches]


class _Ranges:
    """The ranges of keys in which a column has values. Each step divides the fullest ones."""

    def __init__(self, rows: int, bins: int, fewest_rows: int) -> None:
        # Each range is (first key, keys, rows in it, rows below it).
        self._ranges = np.array([[-(2**31)], [2**32], [rows], [0]], np.int64)
        self._bins, self._fewest_rows = bins, max(fewest_rows, 1)

    def divide(self) -> np.ndarray:
        """Return the edges below which `take` needs the counts."""
        counts = self._ranges[2]
        # The number in the lowest bits makes equally full ranges compare in a fixed way.
        fullness = (counts << 20) + np.arange(len(counts))
        is_among_fullest = fullness >= np.sort(fullness)[-self._bins :][0]
        self._is_chosen = is_among_fullest & (counts >= self._fewest_rows)
        first, size = self._ranges[:2, self._is_chosen, None]
        self._edges = first + size // _PARTS * np.arange(_PARTS)
        return _value(self._edges[:, 1:].ravel())

    def take(self, answers: np.ndarray) -> None:
        size, counts, below = self._ranges[1:, self._is_chosen, None]
        below_edges = np.hstack([below, answers.reshape(-1, _PARTS - 1), below + counts])
        found = self._edges, size // _PARTS, np.diff(below_edges), below_edges[:, :-1]
        parts = np.stack(np.broadcast_arrays(*found))
        self._ranges = np.hstack([self._ranges[:, ~self._is_chosen], parts[:, parts[2] > 0]])

    def cuts(self) -> np.ndarray:
        first, size, counts = self._ranges[:3, np.argsort(self._ranges[0])]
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
