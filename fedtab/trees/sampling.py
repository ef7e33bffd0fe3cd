"""Drawing columns by hashes, so that the server and all clients draw the same."""

import numpy as np

from fedtab.randomness import hashes


def sample_columns(keys: np.ndarray, columns: int, count: int, places: np.ndarray) -> np.ndarray:
    """Draw `count` of the columns for the node at each place, as ascending [nodes, count].

    keys: those of each node's tree.
    """
    drawn = hashes(keys, places[:, None] * columns + np.arange(columns))
    return np.sort(drawn.argpartition(count - 1, axis=1)[:, :count], axis=1)


def share_of(columns: int, share: float) -> int:
    return max(round(share * columns), 1)
