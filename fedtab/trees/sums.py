"""Sums in integers, whose result does not depend on how the rows are divided or ordered."""

import math

import numpy as np

LOWEST_EXPONENT = -1073  # of a float64, as `frexp` gives it
EXPONENTS = 1024 - LOWEST_EXPONENT + 1

_LIMB_SCALES = np.array([[2.0**-exponent] for exponent in (32, 0, -32, -64)])
_LARGEST_TERM = 2.0**63


def fixed_point_unit(rows: int, largest: float) -> float:
    """The power of two that stands for 1, such that `rows` terms up to `largest` fit in int64."""
    return 2.0 ** (62 - math.ceil(math.log2(rows * largest)))


def sum_in_limbs(values: np.ndarray) -> np.ndarray:
    """Sum values of unknown size as four 32-bit digits, from 2**-64 up to a cap of 2**63 each."""
    return _digits(values).sum(axis=1)


def weighted_limbs(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """`sum_in_limbs` with a fifth digit on top. A whole weight is exactly that many repeats."""
    whole = np.floor(weight)
    products = _digits(values) * whole.astype(np.int64)  # weights are below 2**30
    limbs = np.append((products >> 32).sum(axis=1), 0)
    limbs[1:] += (products & 2**32 - 1).sum(axis=1) + sum_in_limbs(values * (weight - whole))
    return limbs


def mean_of_limbs(limbs: np.ndarray, count: int | np.ndarray) -> float:
    """Divide a sum in limbs by a number, or by another such sum, rounding only once."""
    return _whole(limbs) / (_whole(count) if isinstance(count, np.ndarray) else count << 64)


def _digits(values: np.ndarray) -> np.ndarray:
    digits = np.trunc(np.maximum(np.minimum(values, _LARGEST_TERM), -_LARGEST_TERM) * _LIMB_SCALES)
    digits[1:] -= digits[:-1] * 2.0**32  # exact: it only removes the leading bits
    return digits.astype(np.int64)


def _whole(limbs: np.ndarray) -> int:
    """In units of 2**-64."""
    return sum(limb << 32 * place for place, limb in enumerate(limbs[::-1].tolist()))
