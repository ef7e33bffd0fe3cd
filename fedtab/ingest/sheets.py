"""One file, or one sheet of a workbook, as a table of cells that are yet to be interpreted."""

import csv
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from fedtab.errors import FedtabError
from fedtab.ingest import non_data_rows
from fedtab.ingest.cells.parts import Notation, Part, infer_notation
from fedtab.ingest.formats import Cells, excel, libsvm, parquet, text
from fedtab.ingest.header import UNNAMED, name_columns
from fedtab.ingest.limits import MAX_FILE_BYTES, check_limit, check_stream
from fedtab.ingest.names import format_of, match_names

FORMATS = {"text": text, "excel": excel, "parquet": parquet, "libsvm": libsvm}
WORKBOOK_STARTS = (b"PK", b"\xd0\xcf")  # a zip archive, and the older compound file


@dataclass(frozen=True)
class Sheet:
    """The cells of one table, with named columns.

    cells: text, or what the format has typed; indexed by the row's number in the file.
    layout: what was given or guessed, under the study's keys.
    notations: of the columns that came from other files.
    """

    name: str
    cells: pd.DataFrame
    layout: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    notations: dict[str, Notation] = field(default_factory=dict)

    @property
    def notation(self) -> Notation:
        return Notation(*map(self.layout.get, ("decimal", "day_first", "separator")))

    def part(self, column: str) -> Part:
        return Part(self.cells[column], self.name, self.notations.get(column, self.notation))


def read_sheet(
    path: Path, settings: Mapping[str, Any], wanted: Collection[str] = (), as_written: bool = False
) -> Sheet:
    """Read a file. `settings` override the guesses, and `wanted` names locate sheet and header.

    as_written: keep the file's spelling of column names, and its row labels.
    """
    kind, found = _read(path, settings, wanted)
    cells = name_columns(found.frame, found.header, settings.get("columns"), path.name)
    warnings = list(found.warnings)
    if (skipped := found.layout.get("skip_rows")) and "skip_rows" not in settings:
        warnings.append(f"The table in {path.name} was taken to start in row {skipped + 1}.")
    cells = non_data_rows.without_empty_rows(cells)
    raw = Sheet(path.name, cells, {"format": kind, **found.layout}, warnings)
    is_edited = kind in ("text", "excel")  # people write into these
    if is_edited and len(rows := non_data_rows.repeated_headers(cells, found.header or ())):
        warnings.append(f"{path.name} repeats its header, first in row {rows[0]}. It was left out.")
        raw = replace(raw, cells=cells.drop(index=rows))
    sheet = as_sheet(raw, settings, () if as_written else wanted)
    sheet = _without_footer(sheet) if is_edited else sheet
    return sheet if as_written else _without_row_labels(sheet, found.header, wanted)


def as_sheet(raw: Sheet, settings: Mapping[str, Any], wanted: Collection[str]) -> Sheet:
    """Spell the columns as in `wanted`, and infer how the cells write numbers and dates."""
    cells = raw.cells.rename(columns=match_names(raw.cells.columns, wanted))
    codes = [*settings.get("drop", ()), *settings.get("categorical", ())]
    given = {key: settings[key] for key in ("decimal", "day_first") if key in settings}
    layout = raw.layout | infer_notation(cells.drop(columns=codes, errors="ignore")) | given
    warnings = list(raw.warnings)
    if layout.get("separator") == layout.get("decimal") == "," and "decimal" not in given:
        warnings.append(f"Commas within the numbers of {raw.name} were read as decimal signs.")
    return Sheet(raw.name, cells, layout, warnings)


def _read(path: Path, settings: Mapping[str, Any], wanted: Collection[str]) -> tuple[str, Cells]:
    try:
        check_limit(path.name, path.stat().st_size, "bytes", MAX_FILE_BYTES)
        is_text = (settings.get("format") or format_of(path)) not in ("excel", "parquet")
        with pa.input_stream(path) as stream:
            check_stream(path.name, stream.read, is_text)
        with pa.input_stream(path) as stream:
            data = stream.read()
        kind = settings.get("format") or _format(path, data)
        return kind, FORMATS[kind].read(data, path.name, settings, wanted)
    except UnicodeError as error:
        tried = settings.get("encoding", "UTF-8, UTF-16 or Windows-1252")
        raise FedtabError(
            f"{path} is not {tried} text. Save it as UTF-8 CSV, or give its `encoding` or `format`."
        ) from error
    except (ValueError, OverflowError, OSError, csv.Error, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or str(error).strip().removesuffix(".")
        raise FedtabError(
            f"{path} cannot be read as a table: {cause}. See if the file is cut off, or needs "
            "`format`, `encoding`, `separator` or `skip_rows`."
        ) from error


def _format(path: Path, data: bytes) -> str:
    kind = format_of(path) or "text"
    if kind == "excel" and not data.startswith(WORKBOOK_STARTS):
        return "text"  # many programs export it under Excel's ending
    # LIBSVM files seldom have an ending of their own.
    is_libsvm = re.match(rb"[-+]?[\d.]+( +\d+:[-+\d.eE]+)+ *\r?\n", data)
    return "libsvm" if kind == "text" and is_libsvm else kind


def _without_footer(sheet: Sheet) -> Sheet:
    if not len(rows := non_data_rows.footer_rows(sheet.cells, sheet.notation)):
        return sheet
    warnings = [*sheet.warnings, non_data_rows.footer_warning(rows, sheet.name)]
    return replace(sheet, cells=sheet.cells.iloc[: -len(rows)], warnings=warnings)


def _without_row_labels(sheet: Sheet, header: list[str] | None, wanted: Collection[str]) -> Sheet:
    """Drop the row numbers that pandas and R save. They would leak the target of a sorted table."""
    if not header or header[0] not in ("", "Unnamed: 0"):
        return sheet
    label = header[0] or UNNAMED.format(1)
    if label not in sheet.cells or label in wanted or not sheet.cells[label].is_unique:
        return sheet
    warning = f"The unnamed first column of {sheet.name} holds row labels, and was left out."
    return replace(
        sheet, cells=sheet.cells.drop(columns=label), warnings=[*sheet.warnings, warning]
    )
