"""Client code: which rows are in which node. Every party knows, from the bits that owners send."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from fedtab.trees.binning import Binning, ColumnBins
from fedtab.trees.compiled import Threads
from fedtab.trees.histograms import ranges
from fedtab.trees.node_rows import NodeRows, RowTerms
from fedtab.trees.tree import MASK_BYTES


class Routing(NodeRows):
    """Its only column holds the side that each row took last, so it needs nobody's features."""

    def __init__(self, rows: int, threads: Threads) -> None:
        super().__init__(np.zeros((rows, 1), np.uint8), threads)

    def sizes(self, nodes: np.ndarray) -> np.ndarray:
        return self._spans[nodes, 1] - self._spans[nodes, 0]

    def members(self, node: int) -> np.ndarray:
        start, stop = self._spans[node, :2]
        return self._order[start:stop]

    def all_members(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """These nodes' rows laid end to end, and how many each node has."""
        sizes = self.sizes(nodes)
        return self._order[ranges(self._spans[nodes, 0], sizes)], sizes

    def route(self, nodes: np.ndarray, goes_right: np.ndarray) -> None:
        """Split the nodes, given a bit for each of `all_members`."""
        self._bins[self.all_members(nodes)[0], 0] = goes_right
        masks = np.zeros((len(nodes), MASK_BYTES), np.uint8)
        masks[:, 0] = 0b10
        self.split(nodes, np.zeros_like(nodes), masks)

    def seen_by(self, bins: np.ndarray, terms: RowTerms) -> NodeRows:
        """The same nodes, for histograms of one party's bins and the terms that it was given."""
        view = copy(self)
        view._bins, view._terms = bins, (terms[0][None], terms[1][None], terms[2])
        return view


class OwnColumns:
    """One party's bins of some tables, such as its training and its validation rows.

    bins: by their position among the `count` columns that trees may split on.
    """

    def __init__(self, bins: dict[int, ColumnBins], count: int, *tables: np.ndarray) -> None:
        binning = Binning(tuple(bins[position] for position in sorted(bins)))
        self.owns = np.isin(np.arange(count), list(bins))
        self.own_number, self.widths = self.owns.cumsum() - 1, binning.widths
        self.tables = [binning.apply(table) for table in tables]


class Router:
    """Sends the rows of some tables down a tree. The parties of one cohort share it."""

    def __init__(self, rows: Sequence[int], threads: Threads) -> None:
        self.routings = [Routing(count, threads) for count in rows]

    def sides(
        self, party: OwnColumns, nodes: np.ndarray, columns: np.ndarray, masks: np.ndarray
    ) -> np.ndarray:
        """Packed bits: whether each of these nodes' rows goes right, table after table."""
        goes_right, bits = np.unpackbits(masks, axis=1, bitorder="little"), []
        starts = np.arange(0, goes_right.size, goes_right.shape[1])
        for routing, bins in zip(self.routings, party.tables, strict=True):
            rows, sizes = routing.all_members(nodes)
            index = bins[rows, party.own_number[columns].repeat(sizes)]
            bits.append(goes_right.take(starts.repeat(sizes) + index))
        return np.packbits(np.concatenate(bits))

    def route(self, nodes: np.ndarray, owners: list[int], sides: Sequence[np.ndarray]) -> None:
        """owners: of each node's column. sides: those of each owner, in ascending order."""
        sizes = [routing.sizes(nodes) for routing in self.routings]
        owner_of_bit = np.concatenate([np.array(owners, np.int64).repeat(own) for own in sizes])
        goes_right = np.empty(len(owner_of_bit), np.uint8)
        for owner, bits in zip(sorted(set(owners)), sides, strict=True):
            places = np.flatnonzero(owner_of_bit == owner)
            goes_right[places] = np.unpackbits(bits, count=len(places))
        ends = np.cumsum([own.sum() for own in sizes])[:-1]
        for routing, own in zip(self.routings, np.split(goes_right, ends), strict=True):
            routing.route(nodes, own)
