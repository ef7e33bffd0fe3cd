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
from fedtab.ingest.cells import categories
from fedtab.ingest.cells.cleaning import MISSING, clean
from fedtab.ingest.cells.dates import dates_in, has_short_years, looks_like_dates
from fedtab.ingest.cells.numbers import check_numbers, looks_numeric, numbers_in
from fedtab.ingest.cells.parts import Part
from fedtab.ingest.column_warnings import category_warnings, file_warnings, number_warnings
from fedtab.ingest.sheets import Sheet

Kind = Literal["number", "date", "yes/no", "category"]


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
        values = entry.get("values", {}).get(name, {})
        try:
            part = clean(sheet.part(name), (*MISSING, *entry.get("missing", ())), values, {})
        except FedtabError as error:
            gaps = np.full(len(sheet.cells), np.nan)
            columns.append(TypedColumn(name, "category", gaps, (), problem=str(error)))
        else:
            columns.append(infer_type(name, [part], name in entry.get("categorical", ())))
    return columns


def infer_type(name: str, parts: Sequence[Part], is_categorical: bool = False) -> TypedColumn:
    """Type a column by its cleaned cells in all files."""
    if is_categorical:
        return as_categories(name, parts, merge=False)
    numbers = [numbers_in(part) for part in parts]
    pairs = list(zip(parts, numbers, strict=True))
    column = TypedColumn(name, "number", np.concatenate(numbers))
    try:
        if any((np.isnan(found) & part.is_filled).any() for part, found in pairs):
            counts = text_of(parts).value_counts()
            if looks_like_dates(counts):
                column = replace(column, kind="date", warnings=_date_warnings(name, counts))
                return replace(column, values=np.concatenate([dates_in(part) for part in parts]))
            if categories.is_yes_no(counts.index) or not looks_numeric(counts):
                return as_categories(name, parts)
        for part, found in pairs:
            check_numbers(part, found)
    except FedtabError as error:
        return replace(column, problem=str(error))
    return replace(column, warnings=number_warnings(name, parts))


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


def _date_warnings(name: str, counts: pd.Series) -> tuple[str, ...]:
    warning = f"Column '{name}' has years of two digits, which were read as 1969 to 2068."
    return (warning,) if has_short_years(counts) else ()
