"""Cut points for one numeric column, found from counts alone.

The server holds the ranges of float32 values that contain rows. In each step it divides the
fullest ranges in 16 and asks how many rows lie below the new edges. Counts add up over clients, so
the cuts are the same for every division of the rows.
"""

from collections.abc import Callable

import numpy as np

_PARTS = 16
_STEPS = 8  # 16**8 = 2**32: enough to narrow a range down to one float32
_INFINITY_KEY = 0x7F800000


def find_cuts(count_below: Callable[[np.ndarray], np.ndarray], rows: int, bins: int) -> np.ndarray:
    """Return fewer than `bins` ascending float32 cuts; a value equal to a cut lies below it.

    `count_below(edges)` tells how many of the column's `rows` values are less than each edge.
    With at most `bins` distinct values, each gets a bin. Otherwise bins are about equally full.
    """
    if rows == 0:
        return np.empty(0, np.float32)
    first, size, counts = _occupied_ranges(count_below, rows, bins)
    starts_bin = np.flatnonzero(np.diff(_group(counts, bins))) + 1
    below = _value(first[starts_bin - 1] + size[starts_bin - 1] - 1)
    above = _value(first[starts_bin])
    middle = ((below.astype(np.float64) + above) / 2).astype(np.float32)
    return np.where(middle < above, middle, below)


def _occupied_ranges(
    count_below: Callable[[np.ndarray], np.ndarray], rows: int, bins: int
) -> np.ndarray:
    """Return the first key, the number of keys and the rows of each range, as [3, ranges]."""
    # Each range is (first key, keys, rows in it, rows below it).
    ranges = np.array([[-(2**31)], [2**32], [rows], [0]], np.int64)
    for _ in range(_STEPS):
        counts = ranges[2]
        # The number in the lowest bits makes equally full ranges compare in a fixed way.
        fullness = (counts << 20) + np.arange(len(counts))
        is_chosen = fullness >= np.sort(fullness)[-bins:][0]
        first, size, counts, below = ranges[:, is_chosen, None]
        size = size // _PARTS
        edges = first + size * np.arange(_PARTS)
        answers = count_below(_value(edges[:, 1:].ravel())).reshape(len(edges), -1)
        below_edges = np.hstack([below, answers, below + counts])
        parts = np.stack(
            np.broadcast_arrays(edges, size, np.diff(below_edges), below_edges[:, :-1])
        )
        ranges = np.hstack([ranges[:, ~is_chosen], parts[:, parts[2] > 0]])
    return ranges[:3, np.argsort(ranges[0])]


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
