"""The rows of a boosting round and the columns of its trees, by `row_share` and `column_share`."""

import numpy as np

from fedtab.randomness import hash_keys, hashes
from fedtab.settings.trees import BoostingSettings
from fedtab.trees.grower import ColumnSample
from fedtab.trees.sampling import sample_columns, share_of


def leave_out_rows(
    settings: BoostingSettings, seed: int, number: int, row_id: np.ndarray, *terms: np.ndarray
) -> None:
    """Zero the terms of the rows that round `number` does not draw."""
    if settings.row_share < 1:
        drawn = hashes(hash_keys(seed, "rows", [number]), row_id)
        is_drawn = drawn >> 11 < int(settings.row_share * 2**53)
        for own in terms:
            own *= is_drawn


def columns_of_trees(
    settings: BoostingSettings, seed: int, number: int, outputs: range, columns: int
) -> ColumnSample | None:
    """For round `number`'s trees for these outputs. None if they have all columns."""
    count = share_of(columns, settings.column_share)
    if count == columns:
        return None
    drawn = sample_columns(hash_keys(seed, "columns", [number]), columns, count, np.array(outputs))
    return ColumnSample(count, lambda trees, _: drawn.take(trees, axis=0), subtracts=True)
