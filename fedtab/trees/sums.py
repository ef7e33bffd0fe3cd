"""Sums in integers, whose result does not depend on how the rows are divided or ordered."""

import math

import numpy as np

LOWEST_EXPONENT = -1073  # of a float64, as `frexp` gives it
EXPONENTS = 1024 - LOWEST_EXPONENT + 1

_LIMB_EXPONENTS = (32, 0, -32, -64)
LIMBS = len(_LIMB_EXPONENTS)
_LIMB_SCALES = np.array([[2.0**-exponent] for exponent in _LIMB_EXPONENTS])
_LARGEST_TERM = 2.0**63


def fixed_point_unit(rows: int, largest: float) -> float:
    """The power of two that stands for 1, such that `rows` terms up to `largest` fit in int64."""
    return 2.0 ** (62 - math.ceil(math.log2(rows * largest)))


def sum_in_limbs(values: np.ndarray) -> np.ndarray:
    """Sum values of unknown size as four 32-bit digits, from 2**-64 up to a cap of 2**63 each."""
    digits = np.trunc(np.maximum(np.minimum(values, _LARGEST_TERM), -_LARGEST_TERM) * _LIMB_SCALES)
    digits[1:] -= digits[:-1] * 2.0**32  # exact: it only removes the leading bits
    return digits.astype(np.int64).sum(axis=1)


def mean_of_limbs(limbs: np.ndarray, count: int) -> float:
    """Turn the sum of `sum_in_limbs` over `count` values into their mean, rounding only once."""
    lowest = _LIMB_EXPONENTS[-1]
    total = sum(int(limb) << (e - lowest) for limb, e in zip(limbs, _LIMB_EXPONENTS, strict=True))
    return total / (count << -lowest)
