"""Server code: the `PartScores` of a run, from which the report makes its intervals."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fedtab.data.split import BLOCKS
from fedtab.federation.learner import Federation
from fedtab.runs.record import Record
from fedtab.runs.summaries.jackknife import PartScores, Scores, shifts_of
from fedtab.runs.summaries.subgroups import Subgroup

Where = dict[str, list[int]]


def score_parts(
    record: Record,
    federation: Federation,
    subgroups: Sequence[Subgroup],
    measure: Callable[[Where], Scores],
) -> list[PartScores]:
    """record: with its scores. measure: scores those of the staged test rows that it is told."""
    clients, labelled = federation.clients, [0] if federation.holdings else None
    split, parts = record.data.split, []

    def resampled(part: PartScores, scores: Scores, where: Where) -> PartScores:
        if split != "time":
            return part
        counts = clients.sum("count_blocks", where, to=labelled)
        merged = _merged_blocks(counts, federation.fewest_rows)
        without = {k: measure({**where, "without_blocks": own}) for k, own in merged.items()}
        return replace(part, shifts=shifts_of(scores, without), blocks=len(merged))

    if split == "time":
        parts.append(resampled(PartScores("all", [], record.data.test_rows), record.scores, {}))
    for group in subgroups:
        if group.rows:
            part = PartScores("subgroup", [group.column, group.group], group.rows, group.scores)
            parts.append(resampled(part, group.scores, {"subgroup": list(group.place)}))
    if split != "random":
        names = {str(number): name for name, number in record.data.held_out.items()}
        replies = clients.gather("own_parts", to=labelled)
        own = (PartScores(**part) for reply in replies for part in reply)
        parts += [
            replace(part, name=[names.get(n, n) for n in part.name]) if names else part
            for part in own
        ]
    return parts


def _merged_blocks(counts: np.ndarray, fewest_rows: int) -> Mapping[int, list[int]]:
    """As many sets of blocks as have `fewest_rows` each. Empty unless there are two."""
    for sets in (size for size in range(BLOCKS, 1, -1) if not BLOCKS % size):
        sizes = counts.reshape(-1, sets).sum(axis=0)
        if len(filled := np.flatnonzero(sizes)) > 1 and sizes[filled].min() >= fewest_rows:
            return {first: [*range(first, BLOCKS, sets)] for first in filled.tolist()}
    return {}
