"""Numbers as integers modulo 2**64, which masks can hide and which add up without rounding."""

import math
from typing import Any

import numpy as np

from fedtab.errors import DivergedError

FRACTION_BITS = 24

_LEAST_EXPONENT = 1074  # every float64 is a whole multiple of 2**-1074
_DIGITS = 66  # of 32 bits, for the largest float64


def encode(term: np.ndarray, rounded_terms: int | None) -> tuple[np.ndarray, list[Any]]:
    """A term of a sum as uint64 words, and the further arguments of `decode`. It may share memory.

    rounded_terms: the number of terms, if floats may be rounded to `FRACTION_BITS`.
    """
    words = to_fixed_point(term.ravel(), rounded_terms) if rounded_terms else to_words(term)
    return words.view(np.uint64), [term.dtype.str, list(term.shape), bool(rounded_terms)]


def decode(words: np.ndarray, dtype: str, shape: list[int], is_rounded: bool) -> np.ndarray:
    """Read the sum of all terms' words."""
    total = words.view(np.int64)
    if is_rounded:
        total = from_fixed_point(total)
    elif np.dtype(dtype).kind == "f":
        total = np.array([_float(digits) for digits in total.reshape(-1, _DIGITS + 1).tolist()])
    return total.astype(dtype, copy=False).reshape(shape)


def to_fixed_point(values: np.ndarray, terms: int) -> np.ndarray:
    """One of `terms` vectors to be summed. A last word counts those that don't fit."""
    scaled = np.rint(np.ldexp(values.astype(np.float64), FRACTION_BITS))
    fits = (np.abs(scaled) <= 2**62 / terms).all()
    words = np.zeros(len(values) + 1, np.int64)
    words[:-1], words[-1] = (scaled, 0) if fits else (0, 1)
    return words


def from_fixed_point(total: np.ndarray) -> np.ndarray:
    if total[-1]:
        raise DivergedError("a client's weights are too large for secure aggregation")
    return np.ldexp(total[:-1].astype(np.float64), -FRACTION_BITS)


def to_words(values: np.ndarray) -> np.ndarray:
    """Integers take a word each. Floats, whose scale nobody knows yet, are written out in full.

    A float's last word counts it if it is not finite. Its digits carry its sign: in two's
    complement, the sum of the highest digits would tell how many terms were negative.
    """
    if values.dtype.kind != "f":
        return values.astype(np.int64, copy=False).ravel()
    is_finite = np.isfinite(values.ravel())
    finite = np.where(is_finite, values.ravel(), 0)
    digits = np.frombuffer(b"".join(map(_digits, np.abs(finite).tolist())), "<u4")
    signed = digits.reshape(-1, _DIGITS) * np.sign(finite).astype(np.int64)[:, None]
    return np.column_stack([signed, ~is_finite]).ravel()


def _digits(size: float) -> bytes:
    numerator, denominator = size.as_integer_ratio()
    return ((numerator << _LEAST_EXPONENT) // denominator).to_bytes(4 * _DIGITS, "little")


def _float(words: list[int]) -> float:
    *digits, not_finite = words
    whole = sum(digit << 32 * place for place, digit in enumerate(digits) if digit)
    try:
        return math.nan if not_finite else whole / 2**_LEAST_EXPONENT
    except OverflowError:
        return math.nan
