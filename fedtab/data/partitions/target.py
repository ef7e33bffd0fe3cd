"""`target-S`: equal parts of the rows sorted by their target, blurred by noise.

Rows are sorted by S * z + (1 - S) * e, with z the standardised target and e standard normal, as
in flwr-datasets' ContinuousPartitioner. S = 0 is iid, and S = 1 gives each client its own range.
"""

import numpy as np

from fedtab.data.schema import Rows
from fedtab.data.shares import Shares, TrainingData

TIE_BREAK = 1e-9


def draw_shares(data: TrainingData, clients: int, value: float, rng: np.random.Generator) -> Shares:
    mean, spread = data.rows.target.mean(), data.rows.target.std() or 1.0
    key = rng.integers(2**63)

    def position(rows: Rows) -> np.ndarray:
        noise = np.random.default_rng(key).standard_normal(rows.row_id.max() + 1)[rows.row_id]
        return value * (rows.target - mean) / spread + max(1 - value, TIE_BREAK) * noise

    edges = np.sort(position(data.rows))[np.arange(1, clients) * len(data.rows) // clients]
    return Shares(
        np.eye(clients, dtype=np.int8),
        by=lambda rows: np.searchsorted(edges, position(rows), side="right"),
    )
