"""What the report reads besides the records: runs' histories, and manifests of data and shards.

Manifests are optional, because users may delete data and shards to save space.
"""

import csv
import json
from pathlib import Path
from typing import Any, NamedTuple

from fedtab.files import damaged
from fedtab.report.results.selection import Division, Run, Selection
from fedtab.runs.folder import DESCRIPTION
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


def client_names(selection: Selection, division: Division) -> list[str]:
    """As `site_names`, but sites whose manifests were deleted go by their numbers."""
    if (names := site_names(selection, division)) or division[1:] != ("natural", "sites"):
        return names
    records = (run.record for runs in selection.divisions[division].values() for run in runs)
    count = max((len(record.client_scores) for record in records if record), default=0)
    return [f"Client {n}" for n in range(count)]


def data_manifest(selection: Selection, dataset: str) -> dict[str, Any]:
    return _read(selection.root / "data" / dataset)


def data_warnings(selection: Selection, dataset: str) -> list[str]:
    return list(data_manifest(selection, dataset).get("origin", {}).get("warnings", ()))


def model_schema(selection: Selection, run: Run) -> dict[str, Any]:
    return _read(selection.root / run.key.folder, DESCRIPTION).get("schema") or {}


def _read(folder: Path, name: str = "manifest.json") -> dict[str, Any]:
    path = folder / name
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise damaged(path) from error
