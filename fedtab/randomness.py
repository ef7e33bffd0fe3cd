"""Independent random streams that all derive from a run's seed."""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    """Return the generator for one purpose, such as `stream(seed, "shuffle", round, client)`.

    A stream depends on its arguments alone, so neither job order nor resuming can shift it.
    """
    key = (zlib.crc32(purpose.encode()), *indices)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
