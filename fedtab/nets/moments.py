"""Means and standard deviations of the clients' columns, from sums sent through the channel."""

from collections.abc import Iterator, Sequence

import numpy as np

from fedtab.federation.channel import Channel

FAR = 5.0  # in standard deviations
BLOCK_CELLS = 2**18
_TRIMMING_PASSES = 3
_INFLATED = 4.0  # far values are set aside if they multiply the deviation by this much


def moments(
    tables: Sequence[np.ndarray],
    columns: np.ndarray,
    channel: Channel,
    bounds: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the count, mean and deviation of some columns of one table per client.

    Gaps don't count, nor do values outside `bounds` [2, columns]. A constant column has a
    deviation of exactly 0.
    """

    def blocks(table: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rows = max(1, BLOCK_CELLS // max(1, len(columns)))
        for first in range(0, len(table), rows):
            block = table[first : first + rows].take(columns, axis=1).astype(np.float64)
            counted = block == block if bounds is None else _is_within(block, bounds)
            yield block, counted

    def counts_and_sums(table: np.ndarray) -> np.ndarray:
        total = np.zeros((2, len(columns)))
        for block, counted in blocks(table):
            total += counted.sum(0), np.where(counted, block, 0).sum(0)
        return total

    def squares(table: np.ndarray) -> np.ndarray:
        total = np.zeros(len(columns))
        for block, counted in blocks(table):
            total += np.square(np.where(counted, block - mean, 0)).sum(0)
        return total

    # Two exchanges, because raw squares lose the variance of a column far from zero.
    count, total = channel.sum(map(counts_and_sums, tables))
    mean = channel.broadcast(total / np.maximum(count, 1))
    deviation = np.sqrt(channel.sum(map(squares, tables)) / np.maximum(count, 1))
    deviation[deviation <= 1e-13 * np.abs(mean)] = 0  # only the mean's rounding error
    return count, mean, deviation


def robust_moments(
    tables: Sequence[np.ndarray], columns: np.ndarray, channel: Channel
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`moments`, except where a few far values would squeeze all the others into one point.

    The count still includes them.
    """
    count, mean, deviation = moments(tables, columns, channel)
    suspects = np.flatnonzero(deviation)
    for _ in range(_TRIMMING_PASSES):
        if not suspects.size:
            break
        reach = FAR * deviation[suspects]
        bounds = channel.broadcast(mean[suspects] + np.stack([-reach, reach]))
        _, inner_mean, inner_deviation = moments(tables, columns[suspects], channel, bounds)
        # If nothing else varies, as in a rare flag, the far values are the column's whole content.
        inflated = (inner_deviation > 0) & (deviation[suspects] > _INFLATED * inner_deviation)
        suspects = suspects[inflated]
        mean[suspects], deviation[suspects] = inner_mean[inflated], inner_deviation[inflated]
    return count, mean, deviation


def _is_within(block: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return (bounds[0] <= block) & (block <= bounds[1])
