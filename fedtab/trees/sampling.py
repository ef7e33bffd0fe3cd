"""Random choices as hashes, so that they do not depend on who holds which row."""

from collections.abc import Iterable

import numpy as np

from fedtab.randomness import stream


def hash_keys(seed: int, purpose: str, trees: Iterable[int]) -> np.ndarray:
    """uint64 [trees, 1]: for each tree, what makes its `hashes` its own."""
    keys = [stream(seed, purpose, tree).integers(2**64, dtype=np.uint64) for tree in trees]
    return np.array(keys, np.uint64)[:, None]


def hashes(keys: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """SplitMix64 (Steele et al. 2014) at the given positions: distinct numbers never collide."""
    state = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + keys
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> shift
        state *= np.uint64(factor)
    state ^= state >> 31
    return state


def sample_columns(keys: np.ndarray, columns: int, count: int, places: np.ndarray) -> np.ndarray:
    """Draw `count` of the columns for the node at each place, as ascending [nodes, count].

    keys: those of each node's tree.
    """
    drawn = hashes(keys, places[:, None] * columns + np.arange(columns))
    return np.sort(drawn.argpartition(count - 1, axis=1)[:, :count], axis=1)


def share_of(columns: int, share: float) -> int:
    return max(round(share * columns), 1)
