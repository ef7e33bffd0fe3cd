"""Server code: two ways to a private tree's splits. Its leaves get their values afterwards."""

import numpy as np

from fedtab.trees.binning import MISSING
from fedtab.trees.grower import SUMS, ColumnSample, Grower, HistogramSource
from fedtab.trees.histograms import Layout
from fedtab.trees.tree import MASK_BYTES, Tree

_BINS = np.arange(8 * MASK_BYTES)
_NOISE_FLOOR = 2.0  # in the noise's deviations: taken off the size of each bin's response
_LARGEST_SUM = 2.0**50  # a column's bins still add up within int64


def random_tree(source: HistogramSource, depth: int, random: np.random.Generator) -> Tree:
    """A full tree that no row has a say in (Maddock et al. 2022).

    Each node draws a column, and then a cut among the bins that can still reach it, or a side for
    each category. Gaps get a random side.
    """
    nodes, inner = 2 ** (depth + 1) - 1, 2**depth - 1
    column, child = np.zeros(nodes, np.int32), np.arange(nodes, dtype=np.int32)
    child[:inner] = 2 * child[:inner] + 1
    column[:inner] = random.integers(len(source.widths), size=inner)
    mask = np.zeros((nodes, MASK_BYTES), np.uint8)
    # The first and the last bin of each column, for each node of the level.
    first, last = np.ones((1, len(source.widths)), np.int16), source.widths[None] - 1
    last, is_categorical = last.astype(np.int16), source.is_categorical
    for level in range(depth):
        places = np.arange(2**level)
        parents = places + 2**level - 1
        columns = column[parents].astype(np.int64)
        low, high = first[places, columns], last[places, columns]
        cut = random.integers(low, np.maximum(high, low + 1))  # the last bin to go left
        is_drawn = is_categorical[columns, None] | (_BINS == MISSING)
        sides = random.integers(256, size=(len(places), MASK_BYTES), dtype=np.uint8)
        goes_right = np.where(is_drawn, np.unpackbits(sides, axis=1), cut[:, None] < _BINS)
        mask[parents] = np.packbits(goes_right, axis=1, bitorder="little")
        source.split(parents, columns, mask[parents])
        first, last = first.repeat(2, axis=0), last.repeat(2, axis=0)
        last[2 * places, columns], first[2 * places + 1, columns] = cut, cut + 1
    return Tree(column, child, mask, np.zeros((inner + 1, 1), np.float32))


class NoisyGrower(Grower):
    """Chooses splits from noisy histograms. What it does to them costs no budget."""

    def grow_splits(self, deviation: float) -> Tree:
        """deviation: of the noise in a bin."""
        self._floor = _NOISE_FLOOR * deviation * self._rules.unit
        # Asking for both siblings costs no more than for one, and subtracting adds noise.
        sample = ColumnSample(len(self._widths), self._every_column, subtracts=False)
        return self.grow(1, np.zeros_like, sample)[0]

    def _every_column(self, trees: np.ndarray, places: np.ndarray) -> np.ndarray:
        return np.tile(np.arange(len(self._widths)), (len(places), 1))

    def _request(self, nodes: np.ndarray, top: int, depth: int) -> Layout:
        layout = super()._request(nodes, top, depth)
        by_node = self._pool[top : top + layout.cells].reshape(len(nodes), -1, 2)
        by_node[:] = _reconciled(by_node.astype(np.float64), self._widths, self._floor)
        nodes[:, SUMS:] = by_node[:, : self._widths[0]].sum(axis=1)
        return layout


def _reconciled(cells: np.ndarray, widths: np.ndarray, floor: float) -> np.ndarray:
    """Give all columns of a node the same totals, from positive weights: [nodes, bins, 2]."""

    def column_sums(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, widths.cumsum() - widths, axis=1)

    sums = column_sums(cells)
    totals = np.average(sums, axis=1, weights=1 / widths, keepdims=True)  # by their precision
    cells += ((totals - sums) / widths[:, None]).repeat(widths, axis=1)
    response, weight = cells[..., 0], np.maximum(cells[..., 1], 1)
    total_weight = np.maximum(totals[..., 1], 1)
    weight *= (total_weight / column_sums(weight)).repeat(widths, axis=1)
    # With the node's mean response left in, the large penalty would forbid nearly every split.
    response -= weight * totals[..., 0] / total_weight
    # Otherwise the best subset of a wide column's categories is merely that of the largest noise.
    response -= response.clip(-floor, floor)
    response -= weight / total_weight * column_sums(response).repeat(widths, axis=1)
    return np.stack([response, np.maximum(weight, 1)], axis=-1).clip(-_LARGEST_SUM, _LARGEST_SUM)
