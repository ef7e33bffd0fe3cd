"""Delimited text and Parquet files."""

import csv
import warnings
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fedtab.errors import FedtabError


def read(paths: Sequence[Path], entry: dict[str, Any]) -> pd.DataFrame:
    """Stack the files. The index names each row's file and position, for messages."""
    frames: list[pd.DataFrame] = []
    for path, file in zip(paths, entry["files"], strict=True):
        frame = _read_file(path, entry, file.get("skip_rows", entry.get("skip_rows", 0))).assign(
            **file.get("add", {})
        )
        if frames and (odd := set(frame.columns) ^ set(frames[0].columns)):
            raise FedtabError(
                f"{paths[0]} and {path} must have the same columns, but only one has {sorted(odd)}."
            )
        frames.append(frame)
    return pd.concat(frames, keys=[path.name for path in paths])


def _read_file(path: Path, entry: dict[str, Any], skip_rows: int) -> pd.DataFrame:
    try:
        if path.suffix.lower() == ".parquet":
            return pd.read_parquet(path).reset_index(drop=True)
        cells = _read_cells(path, entry, skip_rows)
    except UnicodeError as error:
        raise FedtabError(
            f"{path} is not {entry.get('encoding', 'UTF-8')} text. Save it as UTF-8 CSV, or give "
            "the data set its `encoding`, such as cp1252 or utf-16."
        ) from error
    except (ValueError, EOFError, OSError, csv.Error, zlib.error, pd.errors.ParserWarning) as error:
        raise FedtabError(
            f"{path} cannot be read as a table: {str(error).strip()}. Every row needs the same "
            "number of cells; see the data set's `separator` and `skip_rows`."
        ) from error
    if "columns" in entry:
        return _name_columns(cells, entry["columns"], path)
    names = [name.strip() for name in cells.iloc[0].fillna("")]
    return _name_columns(cells.iloc[1:].reset_index(drop=True), names, path)


def _read_cells(path: Path, entry: dict[str, Any], skip_rows: int) -> pd.DataFrame:
    """Read every cell as text, the header too: pandas would rename a repeated name in silence."""
    separator = entry.get("separator")
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        return pd.read_csv(
            path,
            sep=separator,
            engine="c" if separator else "python",  # only the slower one finds the separator
            encoding=entry.get("encoding", "utf-8-sig"),
            header=None,
            skiprows=skip_rows,
            skipinitialspace=True,
            dtype=str,
            keep_default_na=False,
        )


def _name_columns(cells: pd.DataFrame, names: list[str], path: Path) -> pd.DataFrame:
    if len(names) != cells.shape[1]:
        raise FedtabError(f"{path} has {cells.shape[1]} columns, but {len(names)} are expected.")
    if cells.isna().any(axis=None) and not (short := _short_rows(cells)).empty:
        raise FedtabError(
            f"{path}: data row {short[0] + 1} has fewer than {len(names)} cells. "
            "The file may be cut off."
        )
    cells.columns = [name or f"column {place}" for place, name in enumerate(names, 1)]
    if repeated := [name for name, count in Counter(cells.columns).items() if count > 1]:
        raise FedtabError(
            f"{path} has several columns named '{repeated[0]}'. Give each its own name; if the "
            "file has no header, list the names under the data set's `columns`."
        )
    # A separator at the end of each line makes a column with neither a name nor values.
    empty = [
        label
        for label, name in zip(cells.columns, names, strict=True)
        if not name and (cells[label].fillna("") == "").all()
    ]
    return cells.drop(columns=empty)


def _short_rows(cells: pd.DataFrame) -> pd.Index:
    has_text = (cells.fillna("") != "").any(axis=1)
    return cells.index[cells.isna().any(axis=1) & has_text]
