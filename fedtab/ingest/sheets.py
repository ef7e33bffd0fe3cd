"""One file, or one sheet of a workbook, as a table of cells that are yet to be interpreted."""

import csv
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from fedtab.errors import FedtabError
from fedtab.ingest import non_data_rows
from fedtab.ingest.cells.cleaning import MISSING
from fedtab.ingest.cells.notation import Notation, infer_notation
from fedtab.ingest.cells.parts import Part
from fedtab.ingest.formats import Cells, arff, excel, libsvm, parquet, statistical, text
from fedtab.ingest.formats.kinds import kind_of
from fedtab.ingest.header import UNNAMED, name_columns, repeated_names
from fedtab.ingest.limits import MAX_FILE_BYTES, check_limit, check_stream
from fedtab.ingest.names import format_of, match_names

FORMATS = {
    **{"text": text, "excel": excel, "parquet": parquet, "libsvm": libsvm, "arff": arff},
    **dict.fromkeys(("stata", "spss", "sas"), statistical),
}


@dataclass(frozen=True)
class Sheet:
    """The cells of one table, with named columns.

    cells: text, or what the format has typed; indexed by the row's number in the file.
    layout: what was given or guessed, under the study's keys.
    notations: for some columns, the fields of `Notation` that they don't take from the layout.
    """

    name: str
    cells: pd.DataFrame
    layout: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    notations: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def notation(self) -> Notation:
        get = self.layout.get
        return Notation(get("decimal"), get("day_first"), get("separator"))

    def part(self, column: str) -> Part:
        notation = replace(self.notation, **self.notations.get(column, {}))
        return Part(self.cells[column], self.name, notation)

    def renamed(self, names: Mapping[str, str]) -> Self:
        cells = self.cells.rename(columns=names)
        if repeated := repeated_names(cells.columns):
            raise FedtabError(f"`rename` gives {self.name} two columns named '{repeated[0]}'.")
        notations = {names.get(name, name): own for name, own in self.notations.items()}
        return replace(self, cells=cells, notations=notations)


def read_sheet(
    path: Path, settings: Mapping[str, Any], wanted: Collection[str] = (), as_written: bool = False
) -> Sheet:
    """Read a file. `settings` override the guesses, and `wanted` names locate sheet and header.

    as_written: keep the file's spelling of column names, its row labels and all value labels.
    """
    sheet = _read_one(path, settings, wanted, as_written)
    if "sheet_column" not in settings or "sheet" not in sheet.layout:
        return sheet
    sheets = [
        _read_one(path, {**settings, "sheet": name}, wanted, as_written)
        for name in sheet.layout["sheets"]
    ]
    return as_sheet(_stacked(sheets, settings["sheet_column"]), settings, ())


def _read_one(
    path: Path, settings: Mapping[str, Any], wanted: Collection[str], as_written: bool
) -> Sheet:
    kind, found = _read(path, settings, wanted)
    cells = name_columns(found.frame, found.header, settings.get("columns"), path.name)
    layout, warnings = {"format": kind, **found.layout}, list(found.warnings)
    if (skipped := found.layout.get("skip_rows")) and "skip_rows" not in settings:
        warnings.append(f"The table in {path.name} was taken to start in row {skipped + 1}.")
    if "columns" not in settings and (repeated := repeated_names(found.header or ())):
        layout["repeated"] = repeated
        warnings += [
            f"{path.name} has several columns named '{name}'. The later ones are numbered, as in "
            f"'{name}_2'; `rename` can give them better names."
            for name in repeated
        ]
    cells = non_data_rows.without_empty_rows(cells)
    notations = {
        name: {"labels": found.labels[written]}
        for name, written in zip(cells, found.header or (), strict=False)
        if written in found.labels
        and (as_written or _are_labelled(cells[name], found.labels[written]))
    }
    sheet = Sheet(path.name, cells, layout, warnings, notations)
    is_edited = kind in ("text", "excel")  # people write into these
    if is_edited and found.header:
        sheet = _without_further_headers(sheet, found.header, settings)
    sheet = as_sheet(sheet, settings, () if as_written else wanted)
    sheet = _without_footer(sheet) if is_edited else sheet
    return sheet if as_written else _without_row_labels(sheet, found.header, wanted)


def as_sheet(raw: Sheet, settings: Mapping[str, Any], wanted: Collection[str]) -> Sheet:
    """Spell the columns as in `wanted`, and infer how the cells write numbers and dates."""
    sheet = raw.renamed(match_names(raw.cells.columns, wanted))
    codes = [*settings.get("drop", ()), *settings.get("categorical", ())]
    given = {key: settings[key] for key in ("decimal", "day_first") if key in settings}
    separator = raw.layout.get("separator")
    shared, proven = infer_notation(sheet.cells.drop(columns=codes, errors="ignore"), separator)
    notations = {}
    for name in sheet.cells:
        own = sheet.notations.get(name, {}) | proven.get(name, {}) | given
        notations[name] = own | {"is_sure": "decimal" in own}
    warnings = list(raw.warnings)
    has_commas = any(own.get("decimal") == "," for own in proven.values())
    if separator == "," and has_commas and "decimal" not in given:
        warnings.append(f"Commas within the numbers of {raw.name} were read as decimal signs.")
    return Sheet(raw.name, sheet.cells, raw.layout | shared | given, warnings, notations)


def _are_labelled(column: pd.Series, labels: Mapping[str, str]) -> bool:
    """Whether each value has a label. A scale that has labels only at its ends stays numbers."""
    codes = (str(code).strip().removesuffix(".0") for code in column.dropna().unique())
    known = {code.removesuffix(".0") for code in labels}
    return all(code in known for code in codes if code)


def _stacked(sheets: list[Sheet], column: str) -> Sheet:
    """A workbook's sheets as one table. Their names fill `column`, unless they have their own."""
    names: list[str] = []
    frames, warnings = [], []
    for sheet in sheets:
        cells = sheet.renamed(match_names(sheet.cells.columns, [*names, column])).cells
        title = sheet.layout["sheet"]
        cells = cells if column in cells else cells.assign(**{column: title})
        names = list(dict.fromkeys([*names, *cells]))
        frames.append(cells.set_axis([f"{row} of sheet '{title}'" for row in cells.index]))
        warnings += [f"Sheet '{title}': {warning}" for warning in sheet.warnings]
    titles = [sheet.layout["sheet"] for sheet in sheets]
    for title, cells in zip(titles, frames, strict=True):
        if lacking := [name for name in names if name not in cells]:
            warnings.append(
                f"The sheet '{title}' lacks {', '.join(map(repr, lacking))}, so its rows have gaps "
                "there."
            )
    warnings.append(f"Of {sheets[0].name}, the sheets {', '.join(map(repr, titles))} were read.")
    layout = {key: sheets[0].layout[key] for key in ("format", "header", "skip_rows")}
    cells = pd.concat([frame.astype(object) for frame in frames]).convert_dtypes()
    return Sheet(sheets[0].name, cells, layout | {"sheet_column": column}, warnings)


def _read(path: Path, settings: Mapping[str, Any], wanted: Collection[str]) -> tuple[str, Cells]:
    try:
        check_limit(path.name, path.stat().st_size, "bytes", MAX_FILE_BYTES)
        is_text = (settings.get("format") or format_of(path)) in (None, "text", "libsvm", "arff")
        with pa.input_stream(path) as stream:
            check_stream(path.name, stream.read, is_text)
        with pa.input_stream(path) as stream:
            data = stream.read()
        kind = settings.get("format") or kind_of(path, data)
        return kind, FORMATS[kind].read(data, path.name, {**settings, "format": kind}, wanted)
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


def _without_further_headers(sheet: Sheet, header: list[str], settings: Mapping[str, Any]) -> Sheet:
    cells, warnings = sheet.cells, list(sheet.warnings)
    if len(rows := non_data_rows.repeated_headers(cells, header)):
        warnings.append(
            f"{sheet.name} repeats its header, first in row {rows[0]}. It was left out."
        )
        cells = cells.drop(index=rows)
    if "header_rows" in settings:
        rows = cells.index[cells.index <= sheet.layout["skip_rows"] + settings["header_rows"]]
    else:
        replaced = [old for own in settings.get("values", {}).values() for old in own]
        gaps = {*MISSING, *settings.get("missing", ()), *replaced}
        if len(rows := non_data_rows.further_headers(cells, gaps)):
            which = f"Row {rows[0]}" if len(rows) == 1 else f"Rows {rows[0]} to {rows[-1]}"
            warnings.append(
                f"{which} of {sheet.name} seemed to describe the columns, as units or questions "
                "do, and did not count as data. To keep such rows, set `header_rows: 1`."
            )
    return replace(sheet, cells=cells.iloc[len(rows) :], warnings=warnings)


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
