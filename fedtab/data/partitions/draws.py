"""Dirichlet draws that give every client some rows, in bounded time."""

from collections.abc import Callable

import numpy as np

USUAL_MINIMUM = 10
DRAWS = 100


def dirichlet_counts(rows: int, parts: int, beta: float, rng: np.random.Generator) -> np.ndarray:
    ends = (np.cumsum(rng.dirichlet(np.full(parts, beta))) * rows).astype(np.int64)
    ends[-1] = rows
    return np.diff(ends, prepend=0)


def draw_with_minimum(
    draw: Callable[[], np.ndarray], rng: np.random.Generator
) -> tuple[np.ndarray, str]:
    """Redraw counts [strata, clients] until no client is too small, and return them with a note.

    If no draw succeeds, the small clients are topped up with others' rows. On small tables the
    minimum shrinks to half the mean size, which leaves room for skew.
    """
    for _ in range(DRAWS):
        counts = draw()
        sizes = counts.sum(axis=0)
        minimum = int(np.clip(sizes.mean() // 2, 1, USUAL_MINIMUM))
        if sizes.min() >= minimum:
            return counts, ""
    note = f"no draw gave every client {minimum} training rows, so the small ones were topped up"
    return _top_up(counts, minimum, rng), note


def _top_up(counts: np.ndarray, minimum: int, rng: np.random.Generator) -> np.ndarray:
    spare = counts.sum(axis=0) - minimum
    needed = np.maximum(-spare, 0)
    gifts = rng.multivariate_hypergeometric(np.maximum(spare, 0), needed.sum())
    given = np.column_stack(
        [rng.multivariate_hypergeometric(*donor) for donor in zip(counts.T, gifts, strict=True)]
    )
    counts = counts - given
    # Handed out in the order of their strata, so that a topped-up client stays skewed.
    strata = np.repeat(np.arange(len(counts)), given.sum(axis=1))
    np.add.at(counts, (strata, np.repeat(np.arange(len(needed)), needed)), 1)
    return counts
