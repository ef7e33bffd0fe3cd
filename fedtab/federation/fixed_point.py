"""Numbers as integers in a ring, which masks can hide and which add up without rounding.

Masks work on words of 64 bits. They also cancel in the lowest bits alone, so a word that is known
to need fewer travels without the rest.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from fedtab.errors import DivergedError, FedtabError

FRACTION_BITS = 24

_LEAST_EXPONENT = 1074  # every float64 is a whole multiple of 2**-1074
_DIGITS = 66  # of 32 bits, for the largest float64
_BITS = np.uint8(1) << np.arange(8, dtype=np.uint8)[:, None]

Runs = list[list[int]]  # for each run of words in turn: how many, and the bits that each keeps


@dataclass(frozen=True)
class Narrow:
    """A masked term, int64 [numbers], whose sums are wanted only modulo 2**bits.

    The runs must be the same for all clients, and so must not depend on a client's rows.
    """

    numbers: np.ndarray
    runs: Runs


def encode(term: np.ndarray | Narrow, rounded_terms: int | None) -> tuple[np.ndarray, list[Any]]:
    """A term of a sum as uint64 words, and the further arguments of `decode`. It may share memory.

    rounded_terms: the number of terms, if floats may be rounded to `FRACTION_BITS`.
    """
    if isinstance(term, Narrow):
        return term.numbers.view(np.uint64), ["<i8", [len(term.numbers)], False, term.runs]
    words = to_fixed_point(term.ravel(), rounded_terms) if rounded_terms else to_words(term)
    bits = 8 * term.itemsize if term.dtype.kind in "iu" and not rounded_terms else 64
    form = [term.dtype.str, list(term.shape), bool(rounded_terms), [[len(words), bits]]]
    return words.view(np.uint64), form


def decode(
    words: np.ndarray, dtype: str, shape: list[int], is_rounded: bool, runs: Runs
) -> np.ndarray:
    """Read the sum of all terms' words."""
    for run, bits in _slices(runs):
        if bits < 64:
            words[run] &= np.uint64(2**bits - 1)
    total = words.view(np.int64)
    if is_rounded:
        total = from_fixed_point(total)
    elif np.dtype(dtype).kind == "f":
        total = np.array([_float(digits) for digits in total.reshape(-1, _DIGITS + 1).tolist()])
    return total.astype(dtype, copy=False).reshape(shape)


def pack(words: np.ndarray, runs: Runs) -> np.ndarray:
    """Words as they travel: as bytes, unless all keep 64 bits.

    A run has its words' lowest 32 bits, their next 16 and their next 8, as far as it needs those.
    Each of the last few bits then follows for all words together, eight to a byte.
    """
    if all(bits == 64 for _, bits in runs):
        return words
    parts = []
    for run, bits in _slices(runs):
        for kind, shift in _pieces(bits):
            parts.append((words[run] >> shift if shift else words[run]).astype(kind).view(np.uint8))
        if bits % 8:
            last = (words[run] >> bits - bits % 8).astype(np.uint8)
            parts.append(np.packbits(last & _BITS[: bits % 8], axis=1).ravel())
    return np.concatenate(parts)


def unpack(sent: np.ndarray, runs: Runs) -> np.ndarray:
    size = sum(count * (bits // 8) + -(-count // 8) * (bits % 8) for count, bits in runs)
    if sent.nbytes != size:
        raise FedtabError(f"A masked term should have {size:,} bytes, not {sent.nbytes:,}.")
    if all(bits == 64 for _, bits in runs):
        return sent
    words = np.zeros(sum(count for count, _ in runs), np.uint64)
    for (run, bits), (count, _) in zip(_slices(runs), runs, strict=True):
        for kind, shift in _pieces(bits):
            piece, sent = sent[: count * kind.itemsize], sent[count * kind.itemsize :]
            words[run] |= piece.view(kind).astype(np.uint64) << shift
        if bits % 8:
            size = -(-count // 8) * (bits % 8)
            planes, sent = sent[:size].reshape(bits % 8, -(-count // 8)), sent[size:]
            last = np.unpackbits(planes, axis=1, count=count) * _BITS[: bits % 8]
            words[run] |= np.bitwise_or.reduce(last).astype(np.uint64) << bits - bits % 8
    return words


def _slices(runs: Runs) -> Iterator[tuple[slice, int]]:
    first = 0
    for count, bits in runs:
        yield slice(first, first + count), bits
        first += count


@cache
def _pieces(bits: int) -> list[tuple[np.dtype, int]]:
    """The unsigned types that make up the whole bytes of a word, and the first bit of each."""
    return [
        (np.dtype(f"<u{size // 8}"), bits & -2 * size) for size in (64, 32, 16, 8) if bits & size
    ]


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
