"""Inferring what a column holds: numbers, dates or categories.

A column that looks like numbers or dates but cannot be parsed is refused, because it might as well
be meant as categories. Warnings may end up in a published report, so they never quote a cell.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from fedtab.errors import FedtabError
from fedtab.ingest.cells import categories, dates
from fedtab.ingest.cells.cleaning import MISSING, clean
from fedtab.ingest.cells.notation import are_ticked_boxes
from fedtab.ingest.cells.numbers import check_numbers, looks_numeric, numbers_in
from fedtab.ingest.cells.parts import Part
from fedtab.ingest.column_warnings import (
    category_warnings,
    file_warnings,
    number_warnings,
    outlier_warnings,
)
from fedtab.ingest.sheets import Sheet

Kind = Literal["number", "date", "yes/no", "category"]
FIRST_ROWS = 200


@dataclass(frozen=True)
class TypedColumn:
    """A column with its inferred type.

    values: float64 [rows], a number, days since 1970 or an index in `categories`; NaN for a gap.
    problem: why the column cannot be read as the `kind` that it looks like.
    """

    name: str
    kind: Kind
    values: np.ndarray
    categories: tuple[str, ...] | None = None
    warnings: tuple[str, ...] = ()
    problem: str | None = None

    @property
    def gaps(self) -> int:
        return int(np.isnan(self.values).sum())


def infer_types(sheet: Sheet, entry: Mapping[str, Any]) -> list[TypedColumn]:
    """Type each column of one file. `entry` may give `missing`, `values` and `categorical`."""
    columns = []
    for name in sheet.cells:
        try:
            part = cleaned(sheet, name, entry)
        except FedtabError as error:
            gaps = np.full(len(sheet.cells), np.nan)
            columns.append(TypedColumn(name, "category", gaps, (), problem=str(error)))
        else:
            columns.append(infer_type(name, [part], name in entry.get("categorical", ())))
    return columns


def cleaned(sheet: Sheet, name: str, entry: Mapping[str, Any]) -> Part:
    part = sheet.part(name).noted(years_from=entry.get("years_from", {}).get(name))
    values = entry.get("values", {}).get(name, {})
    return clean(part, (*MISSING, *entry.get("missing", ())), values, {})


def infer_type(name: str, parts: Sequence[Part], is_categorical: bool = False) -> TypedColumn:
    """Type a column by its cleaned cells in all files."""
    if is_categorical or all(part.notation.labels for part in parts):
        return as_categories(name, parts, merge=not is_categorical)
    numbers = [numbers_in(part) for part in parts]
    pairs = list(zip(parts, numbers, strict=True))
    column = TypedColumn(name, "number", np.concatenate(numbers))
    has_words = any((np.isnan(found) & part.is_filled).any() for part, found in pairs)
    may_list = has_words or any(part.notation.decimal == "," for part in parts)
    notes = []
    if may_list and _lists_boxes(parts):
        seems = f"Column '{name}' seems to list ticked boxes, and was read as"
        if has_words or not all(part.notation.is_sure for part in parts):
            note = f"{seems} categories. If it holds decimals, set `decimal` to a comma."
            return replace(as_categories(name, parts), warnings=(note,))
        notes.append(f"{seems} decimals. To keep the lists, name it under `categorical`.")
    try:
        counts = text_of(parts).value_counts() if has_words else pd.Series()
        is_dated = has_words and dates.looks_like_dates(counts)
        if is_dated or dates.are_eight_digit_dates(column.values):
            column = replace(column, kind="date")
            values = np.concatenate([dates.dates_in(part) for part in parts])
            notes += _date_warnings(name, parts, counts)
        elif has_words and (categories.is_yes_no(counts.index) or not looks_numeric(counts)):
            return as_categories(name, parts)
        else:
            checked = [check_numbers(part, found) for part, found in pairs]
            values = np.concatenate(checked) if has_words else column.values
            notes += number_warnings(name, parts, numbers)
    except FedtabError as error:
        return replace(column, problem=str(error))
    notes += outlier_warnings(name, parts, values)
    return replace(column, values=values, warnings=tuple(notes))


def _lists_boxes(parts: Sequence[Part]) -> bool:
    # The first rows spare most columns a look at all their cells.
    first = text_of([replace(part, cells=part.cells.iloc[:FIRST_ROWS]) for part in parts])
    if first.str.contains(r"\.\d|,\d{3}|\d{3},|\d,0").any():
        return False
    counts = text_of(parts).value_counts()
    return are_ticked_boxes(counts.index) and looks_numeric(counts)


def as_categories(name: str, parts: Sequence[Part], merge: bool = True) -> TypedColumn:
    codes, names = categories.to_categories(text_of(parts))
    warnings = []
    if merge:
        spellings = len(names)
        codes, names = categories.merge_spellings(codes, names)
        if len(names) < spellings:
            warnings.append(
                f"Column '{name}' spells some values in several ways; its {spellings:,} spellings "
                f"were read as {len(names):,} values. To keep them apart, list it under "
                "`categorical`."
            )
        warnings += category_warnings(name, names)
    warnings += file_warnings(name, parts, codes)
    kind: Kind = "yes/no" if categories.is_yes_no(names) else "category"
    return TypedColumn(name, kind, np.where(codes < 0, np.nan, codes), names, tuple(warnings))


def text_of(parts: Sequence[Part]) -> pd.Series:
    return pd.concat([part.text() for part in parts], ignore_index=True)


def _date_warnings(name: str, parts: Sequence[Part], counts: pd.Series) -> list[str]:
    """`counts` is empty if the cells are all numbers."""
    if counts.empty:
        return [f"The numbers of eight digits in column '{name}' were read as year, month and day."]
    if parts[0].notation.years_from or not dates.short_years(counts.index):
        return []
    return [
        f"Column '{name}' has years of two digits, which were read as {dates.YEARS_FROM} to "
        f"{dates.YEARS_FROM + 99}. To choose other years, set `years_from`."
    ]
