"""The weight column: how many cases each row stands for."""

from collections.abc import Sequence

import numpy as np

from fedtab.ingest.cells.numbers import numbers_in
from fedtab.ingest.cells.parts import Part

LEAST, GREATEST = 1e-9, 1e9


def read_weights(parts: Sequence[Part], is_used: np.ndarray | None = None) -> np.ndarray:
    """Return float64 weights, some of which may be 0. is_used: the rows that must have one."""
    weights = [numbers_in(part) for part in parts]
    ends = np.cumsum([len(own) for own in weights])
    used = np.split(np.ones(ends[-1], bool) if is_used is None else is_used, ends[:-1])
    for part, own, is_needed in zip(parts, weights, used, strict=True):
        if (is_empty := is_needed & ~part.is_filled).any():
            part.refuse(is_empty, "is a gap. `weight_column` needs a number in each row.")
        is_allowed = (own == 0) | ((own >= LEAST) & (own <= GREATEST))
        if (is_wrong := is_needed & ~is_allowed).any():
            part.refuse(
                is_wrong,
                f"is no weight. `weight_column` takes numbers from {LEAST:g} to {GREATEST:g}, or 0 "
                "to leave a row out.",
            )
    return np.concatenate(weights)
