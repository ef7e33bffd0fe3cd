"""Values that stand apart from their column: numeric codes for a gap, and likely mistakes."""

import re
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

SAMPLE = 20_000
FAR = 5  # times the range of the other values
MOST_ODD = 8  # distinct values at one end of a column
NEIGHBOURS = 5
REPEATS = 3
# Such as -1, -9, 99, 998, 999.9 or 7777, a large power of ten, or the end of an integer type.
_CODE = re.compile(
    r"-\d|-?(9+(\.9+)?|9\.9+|9+[5-8]|9{2,}0+|8{2,}|7{2,}|6{3,}|10{5,}|[19][.9]*e\+\d+)"
    r"|-(?P<digit>\d)(?P=digit)+|-100|-?(3276[78]|65535|214748364[78])"
)


@dataclass(frozen=True)
class Outliers:
    """codes: values that seem to mark a gap. far: other values far from the rest."""

    codes: tuple[float, ...] = ()
    far: tuple[float, ...] = ()


def find_outliers(values: np.ndarray) -> Outliers:
    """Look at both ends of a column. Gaps and infinite values are ignored."""
    if len(values) > 2 * SAMPLE:
        # Sorting a long column is slow, and only needed if its ends stand out from a sample.
        ends = np.repeat([np.fmin.reduce(values), np.fmax.reduce(values)], REPEATS)
        sample = np.append(values[:: len(values) // SAMPLE], ends)
        if np.isfinite(ends).all() and _outliers(sample) == Outliers():
            return Outliers()
    return _outliers(values)


def codes_at_ends(distinct: np.ndarray) -> list[float]:
    """Sorted distinct values that could be codes: enough to go by if another column has them."""
    found = []
    for values in (distinct, distinct[::-1]):
        first = values[:MOST_ODD].tolist()
        for odd in range(1, len(list(takewhile(_is_code, first))) + 1):
            steps = np.abs(np.diff(values[odd - 1 : odd + NEIGHBOURS]))
            if steps[0] > 1.5 * steps[1:].max() if len(steps) > 1 else abs(first[odd - 1]) >= 9:
                found += first[:odd]
    return found


def _is_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.15g}"))


def _outliers(values: np.ndarray) -> Outliers:
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    codes: list[float] = []
    far: list[float] = []
    # A code at one end stretches the range by which the other end is judged, so each is seen twice.
    for _ in range(4):
        if odd := _odd_at_start(distinct, counts):
            for value, count in zip(distinct[:odd].tolist(), counts, strict=False):
                is_mark = _is_code(value) or (count >= REPEATS and value != 0)
                (codes if is_mark else far).append(value)
        distinct, counts = distinct[odd:][::-1], counts[odd:][::-1]
    return Outliers(tuple(sorted(codes)), tuple(sorted(far)))


def _odd_at_start(distinct: np.ndarray, counts: np.ndarray) -> int:
    """How many of the first distinct values stand apart. They are sorted, in either direction."""
    for odd in range(min(MOST_ODD, len(distinct) - 2), 0, -1):
        rest, distance = distinct[odd:], abs(distinct[odd] - distinct[odd - 1])
        span = abs(rest[-1] - rest[0])
        is_few = len(rest) > 2 * NEIGHBOURS and (odd == 1 or odd < len(rest) / 10)
        if is_few and distance > FAR * span and counts[:odd].sum() < counts[odd:].sum():
            return odd
        if not all(map(_is_code, distinct[:odd].tolist())):
            continue
        step = np.abs(np.diff(rest[: NEIGHBOURS + 1])).max()
        count, usual = counts[:odd].max(), np.median(counts[odd : odd + NEIGHBOURS])
        is_other_sign = distinct[odd - 1] < 0 <= rest[0] < rest[-1] and len(rest) > NEIGHBOURS
        if distance > 2 * span and (len(rest) > 2 or distance > FAR * span):
            return odd
        if count >= REPEATS and distance > 3 * step and (count >= 2 * usual or distance > span / 2):
            return odd
        if is_other_sign and (distance > 3 * step or count >= max(REPEATS, 4 * usual)):
            return odd
    return 0
