"""Reading a run's history."""

import csv
from typing import NamedTuple

from fedtab.report.selection import Run, Selection
from fedtab.runs.record import HISTORY

LARGEST_VALUE = 1e100  # beyond it, squares and pixel positions overflow


class Point(NamedTuple):
    round: int
    traffic: int  # bytes up and down so far
    value: float


def read_history(selection: Selection, run: Run, column: str) -> list[Point]:
    """The rounds that have a value in `column`."""
    path = selection.root / run.key.folder / HISTORY
    if run.status not in ("ok", "diverged") or not path.is_file():
        return []
    with path.open(encoding="utf-8", newline="") as stream:
        return [
            Point(int(row["round"]), int(row["bytes_up"]) + int(row["bytes_down"]), value)
            for row in csv.DictReader(stream)
            if abs(value := float(row[column] or "nan")) < LARGEST_VALUE
        ]
