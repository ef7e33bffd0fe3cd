"""Independent random streams and hashes that all derive from a run's seed."""

import zlib
from collections.abc import Iterable

import numpy as np


def stream(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    """Return the generator for one purpose, such as `stream(seed, "shuffle", round, client)`.

    A stream depends on its arguments alone, so neither job order nor resuming can shift it.
    """
    key = (zlib.crc32(purpose.encode()), *indices)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def hash_keys(seed: int, purpose: str, indices: Iterable[int]) -> np.ndarray:
    """uint64 [indices, 1]: for each tree or round, what makes its `hashes` its own."""
    keys = [stream(seed, purpose, index).integers(2**64, dtype=np.uint64) for index in indices]
    return np.array(keys, np.uint64)[:, None]


def hashes(keys: np.ndarray | np.uint64, numbers: np.ndarray) -> np.ndarray:
    """A random uint64 for each number, such as a row's id, whichever others come with it.

    It is SplitMix64 (Steele et al. 2014) at these positions: distinct numbers never collide.
    """
    state = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + keys
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> shift
        state *= np.uint64(factor)
    state ^= state >> 31
    return state
