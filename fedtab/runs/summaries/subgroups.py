"""A run's scores by subgroup, and which groups are too small to trust or to show."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np

from fedtab.files import read_stored, write_json
from fedtab.runs.summaries.distribution import Distribution, DistributionJson

FORMAT_VERSION = 1
GAP = "(missing)"  # the group of rows that have no value
SMALL_ROWS, SMALL_CLASS = 100, 10  # a group with fewer rows, or fewer of one of two classes


@dataclass(frozen=True)
class Subgroup:
    """The test rows that have one level of a column.

    place: the column's index in `Schema.subgroups`, and the level's code, which is -1 for gaps.
    rows: None if the group is hidden.
    distribution: only with two classes.
    """

    column: str
    group: str
    place: tuple[int, int]
    rows: int | None = None
    scores: dict[str, float] = field(default_factory=dict)
    distribution: Distribution | None = None

    @property
    def is_hidden(self) -> bool:
        return self.rows is None

    @property
    def positives(self) -> int | None:
        return int(self.distribution.rows[1].sum()) if self.distribution else None

    @property
    def is_small(self) -> bool:
        return self.rows is None or is_small(self.rows, self.positives)


def is_small(rows: int, positives: int | None) -> bool:
    has_rare_class = positives is not None and min(positives, rows - positives) < SMALL_CLASS
    return rows < SMALL_ROWS or has_rare_class


def are_shown(counts: np.ndarray, fewest_rows: int) -> np.ndarray:
    """Which of a column's groups may be scored, given their numbers of rows.

    All rows less the shown groups are the hidden ones. So the next smallest groups are hidden too,
    until these have `fewest_rows` together.
    """
    is_shown = counts >= max(fewest_rows, 1)
    for group in np.argsort(counts, kind="stable"):
        if 0 < counts[~is_shown].sum() < fewest_rows:
            is_shown[group] = False
    return is_shown


class _Entry(TypedDict):
    column: str
    group: str
    place: list[int]
    rows: int | None
    scores: dict[str, float]
    histogram: NotRequired[DistributionJson]


class _Stored(TypedDict):
    groups: list[_Entry]


def write_subgroups(path: Path, groups: Sequence[Subgroup]) -> None:
    entries = [
        {name: value for name, value in vars(group).items() if name != "distribution"}
        | ({"histogram": group.distribution.to_json()} if group.distribution else {})
        for group in groups
    ]
    write_json(path, {"format_version": FORMAT_VERSION, "groups": entries})


def read_subgroups(path: Path) -> list[Subgroup]:
    return [
        Subgroup(
            entry["column"],
            entry["group"],
            (entry["place"][0], entry["place"][1]),
            entry["rows"],
            entry["scores"],
            Distribution.from_json(entry["histogram"]) if "histogram" in entry else None,
        )
        for entry in read_stored(path, FORMAT_VERSION, _Stored)["groups"]
    ]
