"""The files that belong beside a run's record, and whether they are all there."""

from pathlib import Path

from fedtab.errors import DamagedError
from fedtab.files import sha256
from fedtab.runs.grid import RunKey
from fedtab.runs.record import HISTORY, RECORD, Record, read_record

DESCRIPTION, ARRAYS = "model.json", "model.npz"
MODEL_VERSION = 1
PREDICTIONS, CALIBRATION = "predictions.parquet", "calibration.json"
VALIDATION, SUBGROUPS = "validation.json", "subgroups.json"
COEFFICIENTS = "coefficients.csv"
PROJECT = "project"  # of a run on another framework
# Not the model's description: like any of our JSON files, it may gain keys.
HASHED = (HISTORY, COEFFICIENTS, PREDICTIONS, CALIBRATION, VALIDATION, SUBGROUPS, ARRAYS)


def checksums(folder: Path) -> dict[str, str]:
    return {name: sha256(folder / name) for name in HASHED if (folder / name).is_file()}


def find_flaw(key: RunKey, folder: Path) -> str:
    """Why the record in `folder` is not that of a whole run. Empty if it is.

    Only the record is opened, so that planning stays quick. The rest is checked when it is used.
    """
    try:
        record = read_record(folder)
    except DamagedError:
        return f"{folder / RECORD} is damaged"
    if key != tuple(getattr(record, name) for name in RunKey._fields):
        return f"{folder / RECORD} is that of another run"
    absent = [name for name in _expected(record) if not (folder / name).is_file()]
    return f"{folder} lacks {', '.join(absent)}" if absent else ""


def _expected(record: Record) -> list[str]:
    names = list(record.files)
    if not names and record.scores:  # a record of release 0.2.0 or earlier
        names = [HISTORY, PREDICTIONS, ARRAYS]
    return [*names, DESCRIPTION] if ARRAYS in names else names
