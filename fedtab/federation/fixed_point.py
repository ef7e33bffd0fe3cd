"""Numbers as integers in a ring, which masks can hide and which add up without rounding.

Masks work on words of 64 bits. They also cancel in the lowest bits alone, so a word that is known
to need fewer travels without the rest.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedtab.errors import DivergedError, FedtabError

FRACTION_BITS = 24

_LEAST_EXPONENT = 1074  # every float64 is a whole multiple of 2**-1074
_DIGITS = 66  # of 32 bits, for the largest float64


@dataclass(frozen=True)
class Narrow:
    """A masked term, int64 [numbers], of whose sums only the lowest bits are wanted.

    pack: turns the masked uint64 into the bytes that travel. It must be the same for all clients,
        and so must not depend on a client's rows.
    """

    numbers: np.ndarray
    pack: Callable[[np.ndarray], np.ndarray]


def encode(term: np.ndarray | Narrow, rounded_terms: int | None) -> tuple[np.ndarray, list[Any]]:
    """A term of a sum as uint64 words, and the further arguments of `decode`. It may share memory.

    rounded_terms: the number of terms, if floats may be rounded to `FRACTION_BITS`.
    """
    if isinstance(term, Narrow):
        return term.numbers.view(np.uint64), []
    words = to_fixed_point(term.ravel(), rounded_terms) if rounded_terms else to_words(term)
    return words.view(np.uint64), [term.dtype.str, list(term.shape), bool(rounded_terms)]


def pack(words: np.ndarray, term: np.ndarray | Narrow, is_rounded: bool) -> np.ndarray:
    """The words of such a term as they travel. Integers keep their width."""
    if isinstance(term, Narrow):
        return term.pack(words)
    is_integer = term.dtype.kind in "iu" and not is_rounded
    return words.astype(f"u{term.itemsize}", copy=False) if is_integer else words


def decode(words: np.ndarray, dtype: str, shape: list[int], is_rounded: bool) -> np.ndarray:
    """Read the sum of all terms' packed words."""
    is_exact_float = np.dtype(dtype).kind == "f" and not is_rounded
    count = math.prod(shape) * (_DIGITS + 1 if is_exact_float else 1) + is_rounded
    if words.shape != (count,):
        raise FedtabError(f"A masked term should have {count:,} words, not {words.size:,}.")
    total = words.astype(np.int64)
    if is_rounded:
        total = from_fixed_point(total)
    elif is_exact_float:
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
