"""From a data set's raw files to one typed table."""

import hashlib
import importlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedtab.data.columns import clean, to_categories, to_numbers
from fedtab.data.schema import Column, Rows, Schema
from fedtab.data.table import Table, write_table
from fedtab.errors import FedtabError, suggest
from fedtab.files import sha256
from fedtab.randomness import stream
from fedtab.registry import READERS

log = logging.getLogger(__name__)

MIN_ROWS = 10
MAX_CLASSES = 1000
MISSING = ("?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")


def preprocess(
    entry: dict[str, Any], paths: Sequence[Path], folder: Path, stamp: dict[str, str]
) -> None:
    """Read, check and store the data set that `entry` describes (see `DatasetSettings`)."""
    checksums = [sha256(path) for path in paths]
    for path, found, file in zip(paths, checksums, entry.get("files", ()), strict=True):
        if found != file["sha256"]:
            raise FedtabError(
                f"{path} has SHA-256 {found}, not {file['sha256']}. If it is a download, delete "
                "it; if you have just edited it, run the study again."
            )
    frame = importlib.import_module(READERS[entry["reader"]]).read(paths, entry)
    table, dropped = to_table(frame, entry)
    log.info("%d rows, %d features", len(table.rows), len(table.schema.columns))
    origin = {
        "checksum": _checksum(checksums, table),
        "file_checksums": checksums,
        "incomplete_rows_dropped": dropped,
    }
    write_table(folder, table, origin, stamp)


def to_table(frame: pd.DataFrame, entry: dict[str, Any]) -> tuple[Table, int]:
    """Return the typed table, and the number of rows dropped for their gaps."""
    _check_names(frame, entry)
    roles = [entry[key] for key in ("target", "client_column", "group_column") if key in entry]
    names = [name for name in frame.columns if name not in {*roles, *entry.get("drop", ())}]
    if not names:
        raise FedtabError(f"No feature is left beside the columns {list(frame.columns)}.")
    declared, values = entry.get("missing", ()), entry.get("values", {})
    cleaned = {}
    for name in (*names, *roles):
        # A site called NA is a site, unless the study says otherwise.
        missing = declared if name in roles[1:] else (*MISSING, *declared)
        cleaned[name] = clean(frame[name], missing, values.get(name, {}), entry.get("decimal", "."))
    frame = pd.DataFrame(cleaned, copy=False)
    needed = list(frame.columns) if entry.get("drop_incomplete") else roles
    frame = frame[frame.notna().any(axis=1)]
    complete = frame[frame[needed].notna().all(axis=1)]
    if dropped := len(frame) - len(complete):
        what = "a value" if entry.get("drop_incomplete") else " or ".join(map(repr, roles))
        log.info("dropped %d rows that lack %s", dropped, what)
    return _encode(_sample(complete, entry.get("rows")), names, entry), dropped


def _check_names(frame: pd.DataFrame, entry: dict[str, Any]) -> None:
    for key in ("target", "client_column", "group_column", "drop", "categorical", "values"):
        given = entry.get(key, ())
        for name in [given] if isinstance(given, str) else given:
            if name not in frame.columns:
                raise FedtabError(
                    f"`{key}` names the column '{name}', which the table lacks. "
                    f"{suggest(name, frame.columns)} If these are not the table's column names, "
                    "see the data set's `separator`, `skip_rows` and `columns`."
                )


def _sample(frame: pd.DataFrame, rows: int | None) -> pd.DataFrame:
    if len(frame) < MIN_ROWS:
        raise FedtabError(f"The table has {len(frame)} usable rows; it needs {MIN_ROWS} or more.")
    if rows is None or rows >= len(frame):
        return frame
    return frame.iloc[np.sort(stream(0, "sample").permutation(len(frame))[:rows])]


def _encode(frame: pd.DataFrame, names: list[str], entry: dict[str, Any]) -> Table:
    decimal = entry.get("decimal", ".")
    features = np.empty((len(frame), len(names)), np.float32, order="F")
    columns = []
    for place, name in enumerate(names):
        is_declared = name in entry.get("categorical", ())
        numbers = None if is_declared else to_numbers(frame[name], decimal)
        categories = None
        if numbers is None:
            codes, categories = to_categories(frame[name])
            numbers = np.where(codes < 0, np.nan, codes)
            log.info("column '%s': %d categories", name, len(categories))
        features[:, place] = numbers
        columns.append(Column(name, categories))
    target, classes = _encode_target(frame[entry["target"]], entry["task"], decimal)
    row_id = np.arange(len(frame))
    site, site_names = np.zeros_like(row_id), tuple[str, ...]()
    if "client_column" in entry:
        site, site_names = to_categories(frame[entry["client_column"]])
    group = to_categories(frame[entry["group_column"]])[0] if "group_column" in entry else row_id
    schema = Schema(tuple(columns), entry["target"], classes)
    return Table(schema, Rows(features, target, row_id), site, site_names, group)


def _encode_target(
    column: pd.Series, task: str, decimal: str
) -> tuple[np.ndarray, tuple[str, ...]]:
    if task == "regression":
        values = to_numbers(column, decimal, required=True)
        if values is None or values.min() == values.max():
            raise FedtabError(f"The target '{column.name}' has one value only; it needs two.")
        return values, ()
    codes, classes = to_categories(column)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise FedtabError(
            f"The target '{column.name}' has {len(classes)} distinct values, but classification "
            f"takes 2 to {MAX_CLASSES}. For a quantity, set `task: regression`."
        )
    spellings: dict[str, str] = {}
    for name in classes:
        if (other := spellings.setdefault(name.casefold(), name)) != name and len(name) > 1:
            raise FedtabError(
                f"The target '{column.name}' has the classes '{other}' and '{name}'. Merge them, "
                f"or rename one, with `values: {{{column.name}: {{'{name}': '{other}'}}}}`."
            )
    return codes, classes


def _checksum(file_checksums: list[str], table: Table) -> str:
    """One file's own SHA-256; else that of the files' checksums, or of generated rows."""
    if len(file_checksums) == 1:
        return file_checksums[0]
    if file_checksums:
        return hashlib.sha256("".join(file_checksums).encode()).hexdigest()
    return hashlib.sha256(table.rows.features.tobytes() + table.rows.target.tobytes()).hexdigest()
