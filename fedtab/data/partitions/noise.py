"""`noise-SIGMA`: iid parts with Gaussian noise that grows from the first client to the last.

Client i of N gets a standard deviation of SIGMA * i / (N - 1), in units of the column's own.
"""

import numpy as np

from fedtab.data.shares import Shares, TrainingData
from fedtab.errors import ImpossibleError


def draw_shares(data: TrainingData, clients: int, value: float, rng: np.random.Generator) -> Shares:
    spread = np.array(
        [
            0.0 if column.is_categorical else _spread(values)
            for column, values in zip(data.schema.columns, data.rows.features.T, strict=True)
        ],
        np.float32,
    )
    if not spread.any():
        raise ImpossibleError("noise needs a numeric column with more than two values")

    def distort(features: np.ndarray, client: int) -> np.ndarray:
        level = value * client / max(clients - 1, 1)
        return features + level * spread * rng.standard_normal(features.shape, np.float32)

    return Shares(np.ones((1, clients), np.int64), distort=distort)


def _spread(values: np.ndarray) -> float:
    """The standard deviation, or 0 for a column of two values, which counts as categorical."""
    values = values[~np.isnan(values)]
    if not len(values) or np.isin(values, [values.min(), values.max()]).all():
        return 0.0
    return float(values.std(dtype=np.float64))
