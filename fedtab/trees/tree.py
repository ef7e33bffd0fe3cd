"""A finished tree, the way rows go down it, and lists of trees as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from numba import uint64

from fedtab.compiled import kernel
from fedtab.federation.learner import Arrays
from fedtab.federation.messages import Message

MASK_BYTES = 32  # one bit for each of 256 bins
_ROWS_AT_ONCE = 64
_OF_SPLITS = ("tree_columns", "tree_masks", "tree_gains")  # a leaf has zeros in these


@dataclass(frozen=True)
class Tree:
    """Nodes are numbered from the root, 0. A leaf is its own child and has an empty mask.

    column: int32 [nodes], the position in the `Binning` of the column that is tested.
    child: int32 [nodes], the left child. The right one follows it.
    mask: uint8 [nodes, 32]. A row goes right if the bit of its bin is set, lowest bit first.
    values: float32 [leaves, outputs], in the order of the nodes.
    gain: float32 [nodes], see `split_gains`. It only explains; older models lack it.
    """

    column: np.ndarray
    child: np.ndarray
    mask: np.ndarray
    values: np.ndarray
    gain: np.ndarray | None = None

    @property
    def is_leaf(self) -> np.ndarray:
        return self.child == np.arange(len(self.child))

    def is_sound(self, columns: int) -> bool:
        """Whether every row reaches a leaf. The kernel checks no bounds."""
        is_leaf, nodes = self.is_leaf, len(self.child)
        leads_down = (self.child > np.arange(nodes)) & (self.child < nodes - 1)
        return bool(
            self.mask.shape == (nodes, MASK_BYTES)
            and self.column.shape == (nodes,)
            and (self.gain is None or self.gain.shape == (nodes,))
            and ((self.column >= 0) & (self.column < columns)).all()
            and np.where(is_leaf, ~self.mask.any(axis=1), leads_down).all()
            and len(self.values) == is_leaf.sum() > 0
        )

    def predict(self, bins: np.ndarray) -> np.ndarray:
        """Map binned rows to their leaves' values, as [outputs, rows]."""
        nodes = np.zeros(len(bins), np.int64)
        _descend(bins, self.column, self.child, self.mask, nodes)
        return self.values.take((self.is_leaf.cumsum() - 1).take(nodes), axis=0).T


@kernel("void(u1[:, ::1], i4[::1], i4[::1], u1[:, ::1], i8[::1])")
def _descend(
    bins: np.ndarray, column: np.ndarray, child: np.ndarray, mask: np.ndarray, nodes: np.ndarray
) -> None:
    # Several rows descend in step, without branches, so that the processor can overlap them.
    for first in range(0, len(bins), _ROWS_AT_ONCE):
        stop = first + _ROWS_AT_ONCE if first + _ROWS_AT_ONCE < len(bins) else len(bins)
        moved = True
        while moved:
            moved = False
            for row in range(uint64(first), uint64(stop)):
                node = uint64(nodes[row])
                index = bins[row, uint64(column[node])]
                moved |= child[node] != nodes[row]
                nodes[row] = child[node] + (mask[node, uint64(index >> 3)] >> (index & 7) & 1)


def bytes_in_use(widths: np.ndarray) -> np.ndarray:
    """bool [columns, 32]: the part of a mask that covers a column's bins. Only that travels."""
    return 8 * np.arange(MASK_BYTES) < widths[:, None]


def split_gains(sums: np.ndarray, child: np.ndarray, l2: float) -> np.ndarray:
    """What each node's split gains, as XGBoost counts it; 0 for a leaf.

    sums: [nodes, outputs + 1], each node's responses and then its weight.
    """
    weights = sums[:, -1] + l2
    score = np.square(sums[:, :-1]).sum(axis=1) / np.where(weights > 0, weights, np.inf)
    gain = score[child] + score.take(child + 1, mode="clip") - score
    return np.where(child == np.arange(len(child)), 0, gain).astype(np.float32)


def trees_to_arrays(trees: Sequence[Tree]) -> Arrays:
    sizes = {"tree_sizes": np.array([len(tree.child) for tree in trees], np.int64)}
    if not trees:
        return sizes
    arrays = sizes | {
        "tree_columns": np.concatenate([tree.column for tree in trees]),
        "tree_children": np.concatenate([tree.child for tree in trees]),
        "tree_masks": np.concatenate([tree.mask for tree in trees]),
        "tree_values": np.concatenate([tree.values for tree in trees]),
    }
    gains = [tree.gain for tree in trees if tree.gain is not None]
    return arrays | ({"tree_gains": np.concatenate(gains)} if len(gains) == len(trees) else {})


def trees_from_arrays(arrays: Arrays) -> list[Tree]:
    sizes = arrays["tree_sizes"]
    if len(sizes) == 0:
        return []
    node_ends, leaf_ends = sizes.cumsum()[:-1], ((sizes + 1) // 2).cumsum()[:-1]
    return list(
        map(
            Tree,
            np.split(arrays["tree_columns"], node_ends),
            np.split(arrays["tree_children"], node_ends),
            np.split(arrays["tree_masks"], node_ends),
            np.split(arrays["tree_values"], leaf_ends),
            np.split(arrays["tree_gains"], node_ends) if "tree_gains" in arrays else repeat(None),
        )
    )


def pack_trees(trees: Sequence[Tree], with_gains: bool = False) -> Message:
    """As they travel: each node's child, each split's test and each leaf's value."""
    arrays = trees_to_arrays(trees)
    is_split = ~np.concatenate([tree.is_leaf for tree in trees])
    splits = {name: arrays[name][is_split] for name in _OF_SPLITS[: 2 + with_gains]}
    return [arrays["tree_sizes"].tolist(), arrays["tree_children"], arrays["tree_values"], splits]


def unpack_trees(packed: Message) -> list[Tree]:
    sizes, children, values, splits = packed
    arrays = {"tree_sizes": np.array(sizes), "tree_children": children, "tree_values": values}
    is_split = children != np.concatenate([np.arange(size) for size in sizes])
    for name, part in splits.items():
        arrays[name] = np.zeros((len(children), *part.shape[1:]), part.dtype)
        arrays[name][is_split] = part
    return trees_from_arrays(arrays)
