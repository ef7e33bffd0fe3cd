"""The importances of columns in some runs, as they are stored."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypedDict

from fedtab.files import read_stored, write_json

FORMAT_VERSION = 1
FOLDER = "explanations"


@dataclass(frozen=True)
class Explanation:
    """run: its folder, relative to the study's results.
    stamp: that of the run's record, which tells whether the run was trained again since.
    importances: a number for each of the `columns`, by kind: permutation, gain or mask.
    reason: why there are none.
    swaps: how often each column's value was swapped.
    """

    run: str
    stamp: dict[str, str]
    columns: list[str] = field(default_factory=list)
    importances: dict[str, list[float]] = field(default_factory=dict)
    reason: str = ""
    valid_rows: int = 0
    swaps: int = 0


class _Stored(TypedDict):
    runs: list[Explanation]


def write_explanations(path: Path, explanations: Sequence[Explanation]) -> None:
    write_json(path, {"format_version": FORMAT_VERSION, "runs": [*map(asdict, explanations)]})


def read_explanations(path: Path) -> list[Explanation]:
    return read_stored(path, FORMAT_VERSION, _Stored)["runs"]
