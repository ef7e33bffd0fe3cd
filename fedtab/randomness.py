"""Independent random streams that all derive from a run's seed."""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    """Return the generator for one purpose, such as `stream(seed, "shuffle", round, client)`.

    A stream depends on its arguments alone, so neither job order nor resuming can shift it.
    """
    key = (zlib.crc32(purpose.encode()), *indices)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def hashes(seed: int, purpose: str, index: int, numbers: np.ndarray) -> np.ndarray:
    """A random uint64 for each number, such as a row's id, whichever others come with it.

    It is SplitMix64 (Steele et al. 2014) at these positions: distinct numbers never collide.
    """
    state = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    state += stream(seed, purpose, index).integers(2**64, dtype=np.uint64)
    state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> 31)
