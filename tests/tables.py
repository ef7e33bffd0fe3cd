"""Small made-up tables for the tests."""

import numpy as np

from fedtab.data.schema import Column, Rows, Schema


def make_table(rows=400, classes=2, seed=0):
    """A learnable table with gaps, a constant and a categorical column. 0 classes: regression."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(rows, 3))
    colour = rng.integers(0, 4, rows)
    signal = numbers[:, 0] - numbers[:, 1] + np.array([1.0, -1.0, 0.5, -0.5])[colour]
    signal += rng.normal(scale=0.1, size=rows)
    features = np.column_stack([numbers * [1, 100, 1] + [0, 500, 0], np.full(rows, 7), colour])
    features[rng.random(rows) < 0.1, 2] = np.nan
    features[rng.random(rows) < 0.03, 4] = np.nan
    if classes:
        target = np.searchsorted(np.quantile(signal, np.arange(1, classes) / classes), signal)
    else:
        target = 1000 + 50 * signal
    columns = (
        *(Column(name) for name in ("a", "b", "gappy", "constant")),
        Column("colour", ("blue", "green", "red", "white")),
    )
    schema = Schema(columns, "y", tuple(f"c{k}" for k in range(classes)))
    return schema, Rows(features.astype(np.float32), target, np.arange(rows))
