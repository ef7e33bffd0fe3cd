"""The best split of each node, from its summed histograms.

A node scores the sum over outputs of response**2 / (weight + l2), and a split gains what its two
sides score above the node. That is XGBoost's gain (Chen and Guestrin 2016, eq. 7). With l2 = 0 it
is the fall in squared error, or in Gini impurity when the responses are class counts.
"""

from typing import Any

import numpy as np
from numba import int64, uint64

from fedtab.compiled import helper, kernel
from fedtab.trees.binning import MISSING

NO_SPLIT = -1


@helper
def _best_prefix(
    cells: np.ndarray,
    offset: int,
    order: np.ndarray,
    count: int,
    total: np.ndarray,
    left: np.ndarray,
    l2: float,
    least_weight: int,
) -> tuple[float, int]:
    """Find how many of `order[:count]` should go left, and the score of the two sides."""
    outputs = uint64(len(total) - 1)
    best_score, best_size, weight, response = 0.0, 0, 0, 0
    for output in range(outputs):
        left[output] = 0
    for position in range(count - 1):
        cell = uint64(offset + order[position])
        weight += cells[cell, outputs]
        if outputs == 1:
            response += cells[cell, 0]
            on_left, on_right = float(response), float(total[0] - response)
            left_squares, right_squares = on_left * on_left, on_right * on_right
        else:
            left_squares, right_squares = 0.0, 0.0
            for output in range(outputs):
                left[output] += cells[cell, output]
                on_left, on_right = float(left[output]), float(total[output] - left[output])
                left_squares += on_left * on_left
                right_squares += on_right * on_right
        right_weight = total[outputs] - weight
        score = left_squares / (weight + l2) + right_squares / (right_weight + l2)
        if score > best_score and weight >= least_weight and right_weight >= least_weight:
            best_score, best_size = score, position + 1
    return best_score, best_size


@helper
def _arrange(
    cells: np.ndarray,
    offset: int,
    width: int,
    is_categorical: bool,
    attempt: int,
    order: np.ndarray,
    keys: np.ndarray,
) -> int:
    """Put a column's occupied bins in an order whose prefixes are candidates, and count them.

    Numeric bins ascend, with the gaps first in attempt 0 and last in attempt 1. Categories, gaps
    among them, ascend by the mean response of output `attempt`: for one output the best subset is
    then a prefix (Fisher 1958).
    """
    outputs = uint64(cells.shape[1] - 1)
    gaps_last = 0 if is_categorical else attempt
    count = 0
    for index in range(gaps_last, width):
        order[uint64(count)] = index
        count += cells[uint64(offset + index), outputs] > 0
    if gaps_last:
        order[count] = MISSING
        count += 1
    if is_categorical:
        for placed in range(count):  # an insertion sort: stable, and quick to compile
            index, position = order[placed], placed
            key = cells[offset + index, attempt] / cells[offset + index, outputs]
            while position > 0 and keys[position - 1] > key:
                order[position], keys[position] = order[position - 1], keys[position - 1]
                position -= 1
            order[position], keys[position] = index, key
    return count


@helper
def _write_mask(
    mask: np.ndarray,
    order: np.ndarray,
    count: int,
    size: int,
    is_categorical: bool,
    right_is_heavier: bool,
) -> None:
    """Send `order[size:count]` right. Gaps and categories not seen here go to the heavier side."""
    last_left, first_right = order[size - 1], order[size]
    # Numeric bins that are empty here join the nearer side.
    threshold = (last_left + first_right) // 2
    if last_left == MISSING or first_right == MISSING:
        threshold = 0 if last_left == MISSING else 8 * len(mask)
    for index in range(8 * len(mask)):
        if right_is_heavier if is_categorical or index == MISSING else index > threshold:
            mask[index >> 3] |= 1 << (index & 7)
    for position in range(count):
        index = order[position]
        mask[index >> 3] &= ~(1 << (index & 7))
        mask[index >> 3] |= (position >= size) << (index & 7)


@kernel(
    "void(i8[:, ::1], i8[:, ::1], i8[:, ::1], i8[::1], b1[::1], i8[:, ::1], f8, i8, f8,"
    " i8[::1], u1[:, ::1], i8[:, ::1], i8[::1], f8[::1])"
)
def find_splits(
    cells: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    widths: np.ndarray,
    is_categorical: np.ndarray,
    totals: np.ndarray,
    l2: float,
    least_weight: int,
    least_gain: float,
    chosen: np.ndarray,
    masks: np.ndarray,
    left_totals: np.ndarray,
    order: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Write each node's column or `NO_SPLIT`, its mask (zero beforehand) and its left side's sums.

    Of equally good splits the first column wins. `order` and `keys` are scratch, one per bin.
    """
    outputs = cells.shape[1] - 1
    for node in range(len(totals)):
        total, left = totals[node], left_totals[node]
        squares = 0.0
        for output in range(outputs):
            squares += float(total[output]) * float(total[output])
        best_score = squares / (total[outputs] + l2) + least_gain
        # With a literal 0, numba would compile the helpers twice.
        zero: Any = int64(0)
        best_slot, best_attempt, best_size = NO_SPLIT, zero, zero
        for slot in range(columns.shape[1] if total[outputs] >= 2 * least_weight else 0):
            column, offset = columns[node, slot], offsets[node, slot]
            categorical = is_categorical[column]
            attempts = outputs if categorical else 1 + (cells[offset + MISSING, outputs] > 0)
            for attempt in range(attempts):
                count = _arrange(cells, offset, widths[column], categorical, attempt, order, keys)
                score, size = _best_prefix(
                    cells, offset, order, count, total, left, l2, least_weight
                )
                if score > best_score:
                    best_score, best_slot, best_attempt, best_size = score, slot, attempt, size
        if best_slot == NO_SPLIT:
            chosen[node] = NO_SPLIT
            continue
        column, offset = columns[node, best_slot], offsets[node, best_slot]
        chosen[node], categorical = column, is_categorical[column]
        count = _arrange(cells, offset, widths[column], categorical, best_attempt, order, keys)
        for output in range(outputs + 1):
            left[output] = 0
            for position in range(best_size):
                left[output] += cells[offset + order[position], output]
        right_is_heavier = left[outputs] < total[outputs] - left[outputs]
        _write_mask(masks[node], order, count, best_size, categorical, right_is_heavier)
