"""The scores on parts of the test rows, with what their intervals need.

Under `split: time` and `split: new-site` a part is scored again without each block of its rows. At
real sites that takes only sums over blocks. A bootstrap would take hundreds of differently weighted
sums over the same rows, from which a small site's single rows could be solved.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from fedtab.data.split import BLOCKS

Scores = Mapping[str, float]


@dataclass(frozen=True)
class PartScores:
    """name: none for "all"; a client's number; a held-out site's name; or a column and its level.

    scores: empty where the record has them already, as for "all" and for a client.
    shifts: by score, how leaving out each block changes it. None where that leaves it undefined.
    blocks: how many blocks have rows.
    """

    kind: Literal["all", "client", "site", "subgroup"]
    name: list[str]
    rows: int
    scores: dict[str, float] = field(default_factory=dict)
    shifts: dict[str, list[float | None]] = field(default_factory=dict)
    blocks: int = 0


def shifts_of(scores: Scores, without: Mapping[int, Scores]) -> dict[str, list[float | None]]:
    """without: the scores without each block that has rows."""

    def shift(name: str, block: int) -> float | None:
        change = without.get(block, scores).get(name, math.nan) - scores[name]
        return float(f"{change:.5g}") if math.isfinite(change) else None

    return {name: [shift(name, block) for block in range(BLOCKS)] for name in scores if without}
