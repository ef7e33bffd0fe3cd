"""Permutation importance (Breiman 2001): how much worse a model gets when a column is shuffled.

The loss is the squared error of the value, or of the class probabilities (the Brier score), over
that of the best constant. An importance is thus a drop in R², on one scale for all models and
tasks. No row keeps its own value, as in Fisher, Rudin and Dominici's e_switch (2019); a plain
shuffle of n rows would give (n - 1) / n of the importance.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from fedtab.data.schema import Rows
from fedtab.randomness import stream

SHUFFLES, QUANTILES = 10, 256
FEWEST_SWAPS, MOST_SWAPS = 32, 4000  # for each column
# What all columns together may cost, in altered rows and in their cells.
MOST_ROWS, MOST_CELLS = 100_000, 2**26
_CELLS_AT_ONCE = 2**22


class Swaps:
    """Client code: rows in which one value is swapped for another row's, to be predicted in blocks.

    group: for each row; values are swapped only within one. usable: the rows to draw from.
    share: of all clients' usable rows, and so of the budget, that these are.
    is_used: [columns]. The others are known to have no effect.
    quantiles: [columns, values] of all clients' rows, to draw the new values from. A client's own
        rows would hide the columns in which clients differ.
    sees_all: the rows have all columns. If not, every party must alter the same cells.
    rise: each column's mean rise of the error, once every block has been taken.
    """

    def __init__(
        self,
        rows: Rows,
        group: np.ndarray,
        usable: np.ndarray,
        share: float,
        seed: int,
        is_used: np.ndarray,
        quantiles: np.ndarray | None = None,
        sees_all: bool = True,
    ) -> None:
        self._target, self._group = rows.target, group
        self._rows, donors = _draw_swaps(usable, group, seed, math.ceil(MOST_SWAPS * share))
        own, given = self._own, self._given = rows.features[self._rows], rows.features[donors]
        if quantiles is not None:
            rng = stream(seed, "quantiles", int(rows.row_id[0]))
            drawn = rng.integers(quantiles.shape[1], size=own.shape)
            given = self._given = quantiles[np.arange(len(quantiles)), drawn]
        differs = np.tile(is_used, (len(own), 1))
        if sees_all:
            # A swap for an equal value changes nothing, and is most of the work on sparse tables.
            differs &= (own != given) & ~(np.isnan(own) & np.isnan(given))
        self.count = _affordable(differs, share)
        self._swap, self._column = np.nonzero(differs[: self.count])
        self.rise = np.zeros(len(is_used))

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Features to predict, and the rows that they stand for. `take` each before the next."""
        self._block: tuple[np.ndarray, np.ndarray] | None = None
        yield self._own[: self.count], self._rows[: self.count]
        # By group, so that each personal model is called for few blocks.
        order = np.argsort(self._group[self._rows[self._swap]], kind="stable")
        for block in np.array_split(order, len(order) * len(self.rise) // _CELLS_AT_ONCE + 1):
            which, where = self._block = self._swap[block], self._column[block]
            altered = self._own[which]
            altered[np.arange(len(block)), where] = self._given[which, where]
            yield altered, self._rows[which]

    def take(self, predicted: np.ndarray) -> None:
        if self._block is None:
            self._before = _squared_errors(predicted, self._target[self._rows[: self.count]])
            return
        which, where = self._block
        rises = _squared_errors(predicted, self._target[self._rows[which]]) - self._before[which]
        self.rise += np.bincount(where, rises, len(self.rise)) / self.count


def sort_keys(values: np.ndarray) -> np.ndarray:
    """Integers in the order of these float32 values, with gaps last."""
    bits = np.where(np.isnan(values), np.float32(np.nan), values).view(np.int32)
    return _flip_negative(bits)


def find_quantiles(
    count_up_to: Callable[[np.ndarray], np.ndarray], rows: int, fewest_rows: np.ndarray
) -> np.ndarray:
    """Server code: evenly ranked values [columns, values], by bisection on summed counts.

    count_up_to: for each of the `sort_keys` [columns, values], the rows that are not above it.
    fewest_rows: [columns]. A search ends at a point that is closer in rank than this, so it finds a
        value itself only if several rows have it.
    """
    count = min(rows, QUANTILES)
    ranks = (2 * np.arange(count) + 1) * rows // (2 * count)
    low = np.full((len(fewest_rows), count), -(2**31))
    is_open = np.ones(low.shape, bool)
    for bit in reversed(range(32)):
        middle = low + is_open * (2**bit - 1)
        counts = count_up_to(middle.astype(np.int32))
        is_near = (abs(counts - ranks) < fewest_rows[:, None]) & (counts > 0) & (counts < rows)
        is_near &= np.isfinite(_flip_negative(middle.astype(np.int32)).view(np.float32))
        low = np.where(is_near, middle, low + is_open * (counts <= ranks) * 2**bit)
        is_open &= ~is_near
    return _flip_negative(low.astype(np.int32)).view(np.float32)


def _flip_negative(bits: np.ndarray) -> np.ndarray:
    return np.where(bits < 0, bits ^ (2**31 - 1), bits)


def _draw_swaps(
    usable: np.ndarray, group: np.ndarray, seed: int, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows in random order, and for each another row of its group, whose value it will get."""
    rows, donors = [], []
    donor = np.empty(len(group), np.int64)
    for shuffle in range(min(SHUFFLES, -(-most // len(usable)))):
        rng = stream(seed, "importance", shuffle)
        ring = rng.permutation(usable)
        ring = ring[np.argsort(group[ring], kind="stable")]
        for members in np.split(ring, np.flatnonzero(np.diff(group[ring])) + 1):
            donor[members] = np.roll(members, 1)
        rows.append(rng.permutation(usable))
        donors.append(donor[rows[-1]])
    return np.concatenate(rows)[:most], np.concatenate(donors)[:most]


def _affordable(differs: np.ndarray, share: float) -> int:
    """How many of the swaps [swaps, columns] fit the budget."""
    budget = share * min(MOST_ROWS, MOST_CELLS // differs.shape[1])
    fitting = int(np.searchsorted(differs.sum(axis=1).cumsum(), budget, side="right"))
    return min(max(fitting, FEWEST_SWAPS), len(differs))


def _squared_errors(predicted: np.ndarray, target: np.ndarray) -> np.ndarray:
    if predicted.ndim == 1:
        return (predicted - target) ** 2
    return np.square(predicted).sum(axis=1) - 2 * predicted[np.arange(len(target)), target] + 1
