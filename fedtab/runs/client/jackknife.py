"""A client's side of `fedtab.runs.server.jackknife`."""

from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np

from fedtab import metrics
from fedtab.data.schema import Rows
from fedtab.data.split import BLOCKS
from fedtab.federation.client import Client, Operations, Terms
from fedtab.runs.client.scoring import Scorer, Where
from fedtab.runs.summaries.jackknife import PartScores, shifts_of


class Jackknife(Client):
    """Its operations are on the test rows that the scorer has staged."""

    operations: ClassVar[Operations] = {"count_blocks": "sum", "own_parts": "each"}

    def __init__(self, scorer: Scorer) -> None:
        super().__init__(scorer.cohort)
        self._scorer = scorer

    def count_blocks(self, where: Where) -> Terms:
        block = self._scorer.staged.rows.block
        assert block is not None
        return np.bincount(block[self._scorer.members(where)], minlength=BLOCKS)

    def own_parts(self, client: int) -> list[dict[str, Any]]:
        staged = self._scorer.staged
        own = staged.owner == client
        return [*map(asdict, own_parts(client, staged.rows.take(own), staged.predicted[own]))]


def own_parts(client: int, rows: Rows, predicted: np.ndarray) -> list[PartScores]:
    """One for each held-out site, named by its number. Without such sites, one for all the rows."""
    if rows.site is None:
        if not len(rows):
            return []
        _, shifts, blocks = _resampled(rows, predicted)
        return [PartScores("client", [str(client)], len(rows), {}, shifts, blocks)]
    parts = []
    for site in np.unique(rows.site).tolist():
        own = rows.site == site
        found = _resampled(rows.take(own), predicted[own])
        parts.append(PartScores("site", [str(site)], int(own.sum()), *found))
    return parts


def _resampled(
    rows: Rows, predicted: np.ndarray
) -> tuple[dict[str, float], dict[str, list[float | None]], int]:
    def scores_on(kept: np.ndarray) -> dict[str, float]:
        weight = None if rows.weight is None else rows.weight[kept]
        with np.errstate(all="ignore"):
            return metrics.score(rows.target[kept], predicted[kept], weight)

    assert rows.block is not None
    scores, filled = scores_on(np.ones(len(rows), bool)), np.unique(rows.block).tolist()
    without = {block: scores_on(rows.block != block) for block in filled if len(filled) > 1}
    return scores, shifts_of(scores, without), len(filled)
