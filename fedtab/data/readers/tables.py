"""Delimited text and Parquet files."""

import csv
import io
import logging
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fedtab.errors import FedtabError

log = logging.getLogger(__name__)

SEPARATORS = ",;\t|"
SAMPLE_LINES = 30
BLOCK_BYTES = 2**24  # a row must fit in one


def read(paths: Sequence[Path], entry: dict[str, Any]) -> pd.DataFrame:
    """Stack the files. The index names each row's file and position, for messages."""
    frames: list[pd.DataFrame] = []
    for path, file in zip(paths, entry["files"], strict=True):
        skip_rows = file.get("skip_rows", entry.get("skip_rows", 0))
        frame = _read_file(path, entry, skip_rows).assign(**file.get("add", {}))
        if frames and (odd := set(frame.columns) ^ set(frames[0].columns)):
            raise FedtabError(
                f"{paths[0]} and {path} must have the same columns, but only one has {sorted(odd)}."
            )
        frames.append(frame)
    return pd.concat(frames, keys=[path.name for path in paths])


def _read_file(path: Path, entry: dict[str, Any], skip_rows: int) -> pd.DataFrame:
    try:
        if path.suffix.lower() == ".parquet":
            frame = pd.read_parquet(path)
            frame = frame.reset_index(drop=not any(frame.index.names))
            return _name_columns(frame, [str(name) for name in frame.columns], path)
        cells = _read_cells(path, entry, skip_rows)
    except UnicodeError as error:
        raise FedtabError(
            f"{path} is not {entry.get('encoding', 'UTF-8')} text. Save it as UTF-8 CSV, or give "
            "the data set its `encoding`, such as cp1252 or utf-16."
        ) from error
    except (ValueError, OSError, csv.Error, pa.ArrowException) as error:
        raise FedtabError(
            f"{path} cannot be read as a table: {str(error).strip()}. Every row needs the same "
            "number of cells. See if the file is cut off, or needs `separator` or `skip_rows`."
        ) from error
    if "columns" in entry:
        return _name_columns(cells, entry["columns"], path)
    names = [name.strip() for name in cells.iloc[0]]
    return _name_columns(cells.iloc[1:].reset_index(drop=True), names, path)


def _read_cells(path: Path, entry: dict[str, Any], skip_rows: int) -> pd.DataFrame:
    """Read every cell as text, the header too. Unlike pandas, pyarrow refuses a short row."""
    encoding = entry.get("encoding", "utf-8-sig")
    with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as text:
        lines = filter(str.strip, islice(text, skip_rows, None))
        sample = "".join(islice(lines, SAMPLE_LINES))
    separator = entry.get("separator") or csv.Sniffer().sniff(sample, SEPARATORS).delimiter
    places = range(sample.count(separator) + 1)  # at least as many as there are columns
    cells = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=BLOCK_BYTES,
            skip_rows=skip_rows,
            autogenerate_column_names=True,
            encoding=encoding,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types={f"f{place}": pa.string() for place in places}),
    ).to_pandas()
    _refuse_swallowed_rows(cells, separator, path)
    return cells


def _refuse_swallowed_rows(cells: pd.DataFrame, separator: str, path: Path) -> None:
    for _, column in cells.items():
        for row, text in column[column.str.contains("\n", regex=False)].items():
            if text.count(separator) >= cells.shape[1] - 1:
                raise FedtabError(
                    f"{path}: a quotation mark in row {row + 1} makes one cell of the lines that "
                    f"follow, from {text[:40]!r}. Remove it, or close it."
                )


def _name_columns(cells: pd.DataFrame, names: list[str], path: Path) -> pd.DataFrame:
    if len(names) != cells.shape[1]:
        raise FedtabError(f"{path} has {cells.shape[1]} columns, but {len(names)} are expected.")
    cells.columns = [name or f"column {place}" for place, name in enumerate(names, 1)]
    if repeated := [name for name, count in Counter(cells.columns).items() if count > 1]:
        raise FedtabError(
            f"{path} has several columns named '{repeated[0]}'. Give each its own name; if the "
            "file has no header, list the names under the data set's `columns`."
        )
    # A separator at the end of each line makes a column with neither a name nor values.
    unused = [
        label
        for label, name in zip(cells.columns, names, strict=True)
        if not name and (cells[label] == "").all()
    ]
    # As a feature, the row numbers that pandas and R save would give a sorted target away.
    if names[0] in ("", "Unnamed: 0") and cells.iloc[:, 0].is_unique:
        log.info("%s: left out the unnamed first column, which holds row labels", path.name)
        unused.append(cells.columns[0])
    return cells.drop(columns=unused)
