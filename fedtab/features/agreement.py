"""Server code: the encoding of the columns, from sums over the clients' training rows."""

from itertools import pairwise

import numpy as np

from fedtab.data.schema import Schema
from fedtab.errors import FedtabError
from fedtab.features.cuts import agree_on_cuts
from fedtab.features.encoding import FAR, GAP, MOST_CATEGORIES, Encoding
from fedtab.federation.clients import Clients

_TRIMMING_PASSES = 3
_INFLATED = 4.0  # far values are set aside if they multiply the deviation by this much

Moments = tuple[np.ndarray, np.ndarray, np.ndarray]  # the count, mean and deviation of columns


def count_rows(clients: Clients) -> tuple[int, int]:
    """The training rows, and the clients that have any."""
    rows, holders = clients.sum("count_rows").tolist()
    if not rows:
        raise FedtabError("No client has a training row, so there is nothing to learn from.")
    return rows, holders


def agree_on_encoding(
    clients: Clients, schema: Schema, rows: int, bins: int = 0, fewest_rows: int = 0
) -> Encoding:
    """bins: for piecewise inputs, the most that a column is cut into. fewest_rows: as for cuts."""
    numeric = np.flatnonzero([not column.is_categorical for column in schema.columns])
    cuts = agree_on_cuts(clients, numeric.tolist(), rows, bins, fewest_rows) if bins else {}
    count, mean, deviation = robust_moments(clients, numeric)
    flags = [(column, GAP) for column in numeric[(count > 0) & (count < rows)]]
    categories = (column.categories for column in schema.columns)
    sizes = {index: len(own) + 1 for index, own in enumerate(categories) if own is not None}
    if sizes:
        counts = np.split(clients.sum("count_categories"), np.cumsum(list(sizes.values()))[:-1])
        for index, own in zip(sizes, counts, strict=True):
            flags += [(index, value) for value in _commonest_values(own)]

    target_scale = np.array([0.0, 1.0])
    if schema.task == "regression":
        _, target_mean, target_deviation = moments(clients, None)
        target_scale = np.array([target_mean[0], target_deviation[0] or 1.0])

    varies = deviation > 0
    flag_columns, flag_values = np.array(flags, np.int64).reshape(-1, 2).T.copy()
    parts = numeric[varies], mean[varies], deviation[varies], flag_columns, flag_values
    knots = {column: cuts[column][1] for column in numeric[varies] if cuts}
    return Encoding(*parts, target_scale, *_pieces_between(knots))


def _pieces_between(knots: dict[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    pieces = [(column, *ends) for column, own in knots.items() for ends in pairwise(own.tolist())]
    table = np.array(pieces).reshape(-1, 3).T
    return table[0].astype(np.int64), table[1:].astype(np.float32, order="C")


def moments(
    clients: Clients, columns: np.ndarray | None, bounds: np.ndarray | None = None
) -> Moments:
    """Those of some columns, or of the target if `columns` is None.

    Gaps don't count, nor do values outside `bounds` [2, columns]. A constant column has a
    deviation of exactly 0.
    """
    clients.tell("choose_columns", None if columns is None else columns.tolist(), bounds)
    # Two exchanges, because raw squares lose the variance of a column far from zero.
    count, total, *weighted = clients.sum("count_and_sum")
    weight = np.where(count > 0, weighted[0] if weighted else count, 1)
    mean = total / weight
    deviation = np.sqrt(clients.sum("sum_squares", mean) / weight)
    deviation[deviation <= 1e-13 * np.abs(mean)] = 0  # only the mean's rounding error
    return count, mean, deviation


def robust_moments(clients: Clients, columns: np.ndarray) -> Moments:
    """`moments`, except where a few far values would squeeze all the others into one point.

    The count still includes them.
    """
    count, mean, deviation = moments(clients, columns)
    suspects = np.flatnonzero(deviation)
    for _ in range(_TRIMMING_PASSES):
        if not suspects.size:
            break
        reach = FAR * deviation[suspects]
        bounds = mean[suspects] + np.stack([-reach, reach])
        _, inner_mean, inner_deviation = moments(clients, columns[suspects], bounds)
        # If nothing else varies, as in a rare flag, the far values are the column's whole content.
        inflated = (inner_deviation > 0) & (deviation[suspects] > _INFLATED * inner_deviation)
        suspects = suspects[inflated]
        mean[suspects], deviation[suspects] = inner_mean[inflated], inner_deviation[inflated]
    return count, mean, deviation


def _commonest_values(counts: np.ndarray) -> np.ndarray:
    commonest = np.sort(np.argsort(-counts, kind="stable")[:MOST_CATEGORIES])
    informative = (counts[commonest] > 0) & (np.count_nonzero(counts) > 1)
    return commonest[informative] + GAP
