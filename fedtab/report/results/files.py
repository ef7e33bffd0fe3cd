"""What the report reads besides the records: runs' histories, and manifests of data and shards.

Manifests are optional, because users may delete data and shards to save space.
"""

import csv
import json
from pathlib import Path
from typing import Any, NamedTuple

from fedtab.files import damaged
from fedtab.report.results.selection import Division, Run, Selection
from fedtab.runs.record import HISTORY

LARGEST_VALUE = 1e100  # beyond it, squares and pixel positions overflow


class Point(NamedTuple):
    round: int
    traffic: int  # bytes up and down so far
    value: float


def read_history(selection: Selection, run: Run, column: str) -> list[Point]:
    """The rounds that have a value in `column`."""
    path = selection.root / run.key.folder / HISTORY
    if not run.record or run.status not in ("ok", "diverged") or not path.is_file():
        return []
    with run.record.checked_file(path.parent, HISTORY).open(encoding="utf-8", newline="") as stream:
        try:
            return [
                Point(int(row["round"]), int(row["bytes_up"]) + int(row["bytes_down"]), value)
                for row in csv.DictReader(stream)
                if abs(value := float(row[column] or "nan")) < LARGEST_VALUE
            ]
        except (ValueError, KeyError, TypeError, csv.Error) as error:
            raise damaged(path) from error


def site_names(selection: Selection, division: Division) -> list[str]:
    """Each client's site, if every client is one site and so the same party in every seed."""
    for runs in selection.divisions[division].values():
        for run in runs:
            if run.record and (clients := _read(selection.root / run.key.shards).get("clients")):
                sites = [client.get("sites", ()) for client in clients]
                return [own[0] for own in sites] if all(len(own) == 1 for own in sites) else []
    return []


def data_warnings(selection: Selection, dataset: str) -> list[str]:
    origin = _read(selection.root / "data" / dataset).get("origin", {})
    return list(origin.get("warnings", ()))


def _read(folder: Path) -> dict[str, Any]:
    path = folder / "manifest.json"
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise damaged(path) from error
