"""Workbooks of Excel and LibreOffice. Cells keep their types; formulas give their saved values."""

import io
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from fedtab.errors import FedtabError, suggest
from fedtab.ingest.formats import Cells
from fedtab.ingest.formats.extent import check_extent
from fedtab.ingest.header import TOP_ROWS, Start, find_start
from fedtab.ingest.limits import check_size
from fedtab.ingest.names import match_names, name_key


def read(data: bytes, file: str, settings: Mapping[str, Any], wanted: Collection[str]) -> Cells:
    """Read the sheet whose header has the most `wanted` names; of several such, the largest."""
    check_extent(data, file, settings.get("sheet"))
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {name: book.get_sheet_by_name(name) for name in _names(book, file, settings)}
    except CalamineError as error:
        raise ValueError(str(error)) from error
    starts: dict[str, Start] = {}
    for name, sheet in sheets.items():
        check_size(file, sheet.total_height, sheet.total_width)
        with suppress(ValueError):  # an empty sheet
            top = _rows(sheet, settings.get("skip_rows", 0) + TOP_ROWS)
            starts[name] = find_start(top, settings, wanted)
    if not starts:
        raise ValueError("it has no rows")
    name = max(starts, key=lambda name: (starts[name].matches, sheets[name].height))
    rows = _rows(sheets[name])
    start = _unmerge(rows, sheets[name].merged_cell_ranges or [], starts[name])
    frame = pd.DataFrame(rows[start.first_data_row :], dtype=object)
    del rows
    frame = frame.reindex(columns=range(len(start.names))) if start.names else frame
    frame.index += start.first_data_row + 1
    warnings = []
    if rivals := sum(other.matches == start.matches for other in starts.values()) - 1:
        warnings.append(
            f"Of {file}, only the sheet '{name}' was read, and {rivals} more may hold the table. "
            "Choose one with `sheet`, or read them all with `sheet_column`."
        )
    layout = {"sheet": name, "sheets": _alike(starts, name), **start.layout}
    return Cells(frame.convert_dtypes(), start.names, layout, warnings)


def _alike(starts: Mapping[str, Start], best: str) -> list[str]:
    """The sheets that have most of the columns of the `best`, which is among them."""
    keys = {name: set(map(name_key, start.names or ())) - {""} for name, start in starts.items()}
    least = len(keys[best]) / 2
    return [name for name in keys if name == best or len(keys[name] & keys[best]) > least]


def _names(book: CalamineWorkbook, file: str, settings: Mapping[str, Any]) -> list[str]:
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if (chosen := settings.get("sheet")) is None:
        return names
    if found := [chosen] if chosen in names else list(match_names(names, [chosen])):
        return found
    raise FedtabError(f"`sheet`: {file} has no sheet '{chosen}'. {suggest(chosen, names)}")


def _rows(sheet: Any, most: int | None = None) -> list[list[Any]]:
    rows = sheet.to_python(skip_empty_area=False, nrows=most)
    return [[_plain(cell) for cell in row] for row in rows]


def _unmerge(rows: list[list[Any]], areas: list[Any], start: Start) -> Start:
    """Copy each merged cell down its rows. A header that spans rows is the last of them."""
    header = start.skipped
    for (top, left), (bottom, _) in areas:
        spanned = [row for row in rows[top : bottom + 1] if left < len(row)]
        for row in spanned[1:]:
            row[left] = spanned[0][left]
        if start.names and top <= start.skipped:
            header = max(header, min(bottom, len(rows) - 1))
    if not start.names:
        return start
    names = ["" if cell is None else str(cell).strip() for cell in rows[header]]
    return replace(start, skipped=header, names=names)


def _plain(cell: Any) -> Any:
    """A workbook stores whole numbers as floats, and gaps as empty text."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell
