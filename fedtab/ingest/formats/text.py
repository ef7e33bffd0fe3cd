"""Delimited text. Every cell is read as text."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import charset_normalizer
import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fedtab.errors import FedtabError
from fedtab.ingest.formats import Cells
from fedtab.ingest.header import TOP_ROWS, Start, find_start
from fedtab.ingest.limits import check_size
from fedtab.ingest.names import SPACES, name_key
from fedtab.ingest.non_data_rows import MOST_FOOTER_ROWS, footer_warning

BLOCK_BYTES = 2**24  # a row must fit in one
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = [",", ";", "\t", "|"]
SNIFFED_SIGNS = 50_000


def read(data: bytes, file: str, settings: Mapping[str, Any], wanted: Collection[str]) -> Cells:
    encoding = settings.get("encoding") or guess_encoding(data)
    skip = settings.get("skip_rows", 0)
    lines = list(islice(io.TextIOWrapper(io.BytesIO(data), encoding), skip + TOP_ROWS))
    lines[:skip] = ["\n"] * skip
    sample = "".join(lines).removeprefix("\ufeff")
    csv.field_size_limit(BLOCK_BYTES)
    separator = settings.get("separator")
    if separator == SPACES or _is_aligned(sample.splitlines(), separator, wanted):
        return _read_aligned(data, file, settings, wanted, encoding)
    separator = separator or _separator(sample)
    reader = csv.reader(io.StringIO(sample), delimiter=separator)
    top = [(row, reader.line_num) for row in reader]
    rows = [row for row, _ in top]
    start = find_start(rows, settings, wanted)
    width = _width(rows, start)
    check_size(file, data.count(b"\n") - start.first_data_row, width)
    lines_above = top[start.first_data_row - 1][1] if start.first_data_row else 0
    frame, notes = _parse(data, file, encoding, separator, width, lines_above)
    shift = start.first_data_row - lines_above  # a row above may take several lines
    frame.index += shift
    _refuse_swallowed_rows(frame, separator, file)
    warnings = [footer_warning([row + shift for row in notes], file)] if notes else []
    warnings += _encoding_warnings(file, encoding, settings)
    layout = {"encoding": encoding, "separator": separator, **start.layout}
    names = start.names and [*start.names, *[""] * width][:width]
    return Cells(frame, names, layout, warnings)


def _read_aligned(
    data: bytes, file: str, settings: Mapping[str, Any], wanted: Collection[str], encoding: str
) -> Cells:
    """Read columns that are aligned with spaces, by writing them again with tabs."""
    tabbed = io.StringIO()
    lines = io.StringIO(data.decode(encoding).removeprefix("\ufeff"), newline=None)
    csv.writer(tabbed, delimiter="\t", lineterminator="\n").writerows(_split_at_spaces(lines))
    plain = {**settings, "separator": "\t", "encoding": "utf-8"}
    found = read(tabbed.getvalue().encode(), file, plain, wanted)
    found.layout.update(separator=SPACES, encoding=encoding)
    found.warnings.extend(_encoding_warnings(file, encoding, settings))
    return found


def _split_at_spaces(lines: Iterable[str]) -> Iterator[list[str]]:
    trimmed = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(trimmed, delimiter=" ", skipinitialspace=True)


def _is_aligned(lines: list[str], separator: str | None, wanted: Collection[str]) -> bool:
    """Whether runs of spaces separate the columns. `separator` is the study's."""
    lines = [line for line in lines if line.strip()]
    if separator not in (None, " ") or not lines:
        return False
    if separator:  # two of them enclose an empty cell, if that gives a table
        return len({len(row) for row in csv.reader(lines[len(lines) // 2 :], delimiter=" ")}) > 1
    rows = list(_split_at_spaces(lines))
    width, count = Counter(map(len, rows)).most_common(1)[0]
    if width < 2 or count <= len(rows) / 2 or name_key(lines[0]) in map(name_key, wanted):
        return False
    if sum("\t" in line for line in lines) > len(lines) / 2:
        return False
    text = " ".join(cell for row in rows if len(row) == width for cell in row)
    # Commas within numbers are no separators, if all lines agree and spaces pad some.
    is_padded = width > 2 and count == len(rows) and any("  " in line for line in lines)
    return not re.search(r"[;|]|(?<!\d),|,(?!\d)" if is_padded else "[,;|]", text)


def _encoding_warnings(file: str, encoding: str, settings: Mapping[str, Any]) -> list[str]:
    warning = f"{file} was read as Windows-1252. If letters look wrong, set `encoding`."
    return [warning] * (encoding == "cp1252" and "encoding" not in settings)


def guess_encoding(data: bytes) -> str:
    # With no sample to judge by, the first encoding that fits the whole file wins.
    match = charset_normalizer.from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise UnicodeError
    return match.encoding.replace("_", "-")


def _separator(sample: str) -> str:
    start = sample[:SNIFFED_SIGNS].replace("\0", "")
    try:
        dialect = clevercsv.Detector().detect(start, delimiters=SEPARATORS)
    except clevercsv.Error as error:
        raise ValueError(str(error)) from error
    if dialect is None:
        raise ValueError("its separator is unclear")
    return dialect.delimiter or ","  # one column has none


def _width(rows: list[list[str]], start: Start) -> int:
    """The number of columns. Separators that end only the header or only the rows don't count."""
    first = rows[start.skipped]
    below = [row for row in rows[start.first_data_row :] if any(map(str.strip, row))]
    width = len(below[0]) if below else len(first)
    surplus = [*first[width:], *(cell for row in below for cell in row[len(first) :])]
    return len(first) if any(map(str.strip, surplus)) else width


def _parse(
    data: bytes, file: str, encoding: str, separator: str, width: int, skip: int
) -> tuple[pd.DataFrame, list[int]]:
    """Return the rows, and the row numbers of any notes below the table.

    This uses pyarrow because it reports a short row, which pandas would pad. Such a row is refused,
    since nothing says which of its cells is missing.
    """
    blank, wrong = [], []

    def judge(row: Any) -> str:
        if row.text.replace(separator, "").strip():
            wrong.append(row)
            return "error" if len(wrong) > MOST_FOOTER_ROWS else "skip"
        blank.append(row.number)
        return "skip"

    names = list(map(str, range(width)))
    try:
        frame = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=BLOCK_BYTES,
                skip_rows=skip,
                column_names=names,
                encoding=encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=judge,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        ).to_pandas(use_threads=False)
    except pa.ArrowInvalid as error:
        if not wrong:
            raise
        raise _ragged(wrong[0], file, width) from error
    notes = [row.number for row in wrong]
    numbers = np.arange(skip + 1, skip + 1 + len(frame) + len(blank) + len(notes))
    frame.index = (
        pd.Index(np.setdiff1d(numbers, blank + notes)) if blank or notes else frame.index + skip + 1
    )
    # Notes follow an empty line, and no row follows them.
    if notes and (notes[0] == skip + 1 or any(map("".join, frame.loc[notes[0] - 1 :].to_numpy()))):
        raise _ragged(wrong[0], file, width)
    return frame, notes


def _ragged(row: Any, file: str, width: int) -> FedtabError:
    return FedtabError(
        f"Row {row.number} of {file} has {row.actual_columns} cells, but the table has {width} "
        f"columns: {row.text[:60]!r}. Every row needs the same number of cells. See if the file "
        "is cut off, or needs `separator`, `skip_rows` or `encoding`."
    )


def _refuse_swallowed_rows(frame: pd.DataFrame, separator: str, file: str) -> None:
    """Detect an unclosed quotation mark: its cell holds the rest of its row and the next row."""
    for place, (_, column) in enumerate(frame.items()):
        for row, text in column[column.str.contains("\n", regex=False)].items():
            first, _, others = text.partition("\n")
            is_rest = first.count(separator) == frame.shape[1] - 1 - place
            if is_rest and others.lstrip().partition("\n")[0].count(separator) >= place:
                raise FedtabError(
                    f"{file}: a quotation mark in row {row} makes one cell of the lines that "
                    f"follow, from {text[:40]!r}. Remove it, or close it."
                )
