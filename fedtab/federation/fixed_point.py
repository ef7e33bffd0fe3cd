"""Numbers as integers in a ring, which masks can hide and which add up without rounding.

Masks work on words of 64 bits. They also cancel in the lowest bits alone, so a word that is known
to need fewer travels without the rest.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedtab.errors import DivergedError, FedtabError

FRACTION_BITS = 24

_LEAST_EXPONENT = 1074  # every float64 is a whole multiple of 2**-1074
_DIGITS = 66  # of 32 bits, for the largest float64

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
    """Words as they travel. Unless all keep 64 bits, those are bytes, with a new one for a run."""
    if all(bits == 64 for _, bits in runs):
        return words
    return np.concatenate([_pack_run(words[run], bits) for run, bits in _slices(runs)])


def unpack(sent: np.ndarray, runs: Runs) -> np.ndarray:
    """Undo `pack`. A word's bits beyond those of its run mean nothing."""
    sizes = [-(-count * bits // 8) for count, bits in runs]
    if sent.nbytes != sum(sizes):
        raise FedtabError(f"A masked term should have {sum(sizes):,} bytes, not {sent.nbytes:,}.")
    if all(bits == 64 for _, bits in runs):
        return sent
    parts = np.split(sent, np.cumsum(sizes[:-1], dtype=int))
    return np.concatenate([_unpack_run(part, *run) for part, run in zip(parts, runs, strict=True)])


def _slices(runs: Runs) -> Iterator[tuple[slice, int]]:
    first = 0
    for count, bits in runs:
        yield slice(first, first + count), bits
        first += count


def _pack_run(words: np.ndarray, bits: int) -> np.ndarray:
    """Eight words fill `bits` bytes, so each of the eight has the same place in every group."""
    if bits == 64:
        return words.view(np.uint8)
    groups = np.zeros((-(-len(words) // 8), 8), np.uint64)
    np.bitwise_and(words, np.uint64(2**bits - 1), out=groups.ravel()[: len(words)])
    packed = np.zeros_like(groups)
    for place in range(8):
        word, shift = divmod(place * bits, 64)
        packed[:, word] |= groups[:, place] << shift
        if shift + bits > 64:
            packed[:, word + 1] = groups[:, place] >> 64 - shift
    return packed.view(np.uint8)[:, :bits].ravel()[: -(-len(words) * bits // 8)]


def _unpack_run(sent: np.ndarray, count: int, bits: int) -> np.ndarray:
    if bits == 64:
        return sent.view(np.uint64)
    packed = np.zeros((-(-count // 8), 8), np.uint64)
    padded = np.zeros((len(packed), bits), np.uint8)
    padded.ravel()[: len(sent)] = sent
    packed.view(np.uint8)[:, :bits] = padded
    groups = np.empty_like(packed)
    for place in range(8):
        word, shift = divmod(place * bits, 64)
        groups[:, place] = packed[:, word] >> shift
        if shift + bits > 64:
            groups[:, place] |= packed[:, word + 1] << 64 - shift
    return groups.ravel()[:count]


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
