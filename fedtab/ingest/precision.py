"""Keeping a column's differences in float32, which holds about seven digits.

A column whose values are large and close together, such as timestamps, is held as its distance from
an offset. That changes no model: trees compare values, and networks subtract the mean.
"""

import math

import numpy as np

SAMPLE = 10_000
HARMLESS_ERROR = 1e-4  # of the column's spread, and of its unit
LEAST_GAIN = 3  # by which an offset must divide the rounding error


def choose_offset(values: np.ndarray) -> float:
    """A round number amid `values` if float32 would blur them and that helps, or else 0."""
    distinct = _distinct_sample(values)
    if len(distinct) < 2 or _fits(distinct):
        return 0.0
    low, middle, high = np.quantile(distinct, (0.25, 0.5, 0.75))
    error = _error(distinct)
    if error < HARMLESS_ERROR * min(high - low, 1) and not _merged(distinct):
        return 0.0
    offset = round(float(middle), -math.floor(math.log10(high - low)))
    return offset if LEAST_GAIN * _error(distinct - offset) < error else 0.0


def precision_warnings(name: str, shifted: np.ndarray, is_date: bool) -> list[str]:
    """Warn if values become equal even so. A few long fractions always do, and that is harmless."""
    distinct = _distinct_sample(shifted)
    is_counted = is_date or not (distinct % 1).any()
    if _merged(distinct) <= (0 if is_counted else len(distinct) / 100):
        return []
    return [
        f"Column '{name}' spans more than the seven digits that models keep, so some close values "
        "count as equal. If they must differ, split it, as into a day and a time of day."
    ]


def _distinct_sample(values: np.ndarray) -> np.ndarray:
    # Runs of rows, since the closest values of a sorted column are neighbours.
    if len(values) > SAMPLE:
        starts = np.linspace(0, len(values) - 100, SAMPLE // 100, dtype=int)
        sample = values[(starts[:, None] + np.arange(100)).ravel()]
        values = values if np.isnan(sample).mean() > 0.9 else sample
    distinct = np.unique(values[~np.isnan(values)])
    # 0.1 + 0.2 is not meant to differ from 0.3.
    return distinct[np.diff(distinct, prepend=-np.inf) > 1e-15 * np.abs(distinct)]


def _fits(distinct: np.ndarray) -> bool:
    """Whether the values are written with no more digits than float32 has."""
    spacing = float(np.spacing(np.float32(np.abs(distinct).max())))
    decimals = -math.ceil(math.log10(4 * spacing))
    return np.allclose(distinct.round(decimals), distinct, rtol=1e-15, atol=0)


def _error(distinct: np.ndarray) -> float:
    return float(np.abs(distinct.astype(np.float32) - distinct).mean())


def _merged(distinct: np.ndarray) -> int:
    return int((np.diff(distinct.astype(np.float32)) == 0).sum())
