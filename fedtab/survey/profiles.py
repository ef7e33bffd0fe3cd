"""What the job's reader makes of one file, reduced to a few facts for each column."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedtab.ingest.cells.dates import parse_dates, short_years
from fedtab.ingest.cells.notation import AMBIGUOUS_NUMBER, UNITS
from fedtab.ingest.cells.numbers import LARGEST, numbers_in, with_limits
from fedtab.ingest.cells.parts import Part
from fedtab.ingest.columns import Kind, TypedColumn, cleaned, infer_types
from fedtab.ingest.names import site_name
from fedtab.ingest.outliers import codes_at_ends, find_outliers
from fedtab.ingest.sheets import Sheet, read_sheet

FEW_LABELS = 30
QUANTILES = (0, 0.1, 0.5, 0.9, 1)
EXAMPLES = 3
MOST_STRAYS = 200
MOST_WORDS = 1000


@dataclass(frozen=True)
class Profile:
    """A summary of one column in one file.

    filled: the number of rows with a value.
    labels: the number of rows with each value, if there are few values.
    quantiles: at QUANTILES, for numbers and dates.
    strays: the cells that are not numbers or dates, if such a column has a `problem`.
    guess: the likelier setting, if its `problem` is cells that can be read in two ways.
    codes: the numbers or dates that seem to mark a gap.
    words: the cells that could mark a gap, strays and codes among them, with their numbers of rows.
    short_years: the years that are written with two digits.
    """

    kind: Kind
    filled: int
    distinct: int
    labels: dict[str, int]
    examples: list[str]
    quantiles: np.ndarray | None = None
    is_whole: bool = False
    problem: str | None = None
    strays: tuple[str, ...] = ()
    guess: dict[str, Any] = field(default_factory=dict)
    codes: tuple[str, ...] = ()
    words: dict[str, int] = field(default_factory=dict)
    short_years: frozenset[int] = frozenset()


@dataclass(frozen=True)
class File:
    path: Path
    rows: int
    columns: dict[str, Profile]
    layout: dict[str, Any]
    warnings: list[str]

    @property
    def site(self) -> str:
        return site_name(self.path)


def profile_file(path: Path, reading: Mapping[str, Any], wanted: Collection[str]) -> File:
    sheet = read_sheet(path, reading, wanted)
    columns = {c.name: _profile(sheet, c, reading) for c in infer_types(sheet, reading)}
    return File(path, len(sheet.cells), columns, sheet.layout, sheet.warnings)


def _profile(sheet: Sheet, column: TypedColumn, reading: Mapping[str, Any]) -> Profile:
    if column.categories is not None:
        profile = _readable(sheet, column)
        if column.problem:
            return profile
        counts = cleaned(sheet, column.name, reading).text().value_counts()
        return replace(profile, words=counts.iloc[:MOST_WORDS].to_dict())
    if column.kind == "number" and not column.problem:
        return replace(_readable(sheet, column), **_number_codes(column.values))
    part = cleaned(sheet, column.name, reading)
    if column.kind == "number":
        return _unreadable_numbers(part, column)
    days, is_ambiguous = parse_dates(part)
    text = part.text()
    profile = (
        _unreadable(part, column, np.isnan(days)) if column.problem else _readable(sheet, column)
    )
    return replace(
        profile,
        guess={"day_first": True} if is_ambiguous.any() else {},
        codes=tuple(text[np.isin(days, find_outliers(days).codes)].unique()),
        short_years=frozenset(short_years(pd.Index(text.dropna().unique()))),
    )


def _number_codes(values: np.ndarray) -> dict[str, Any]:
    possible = codes_at_ends(np.unique(values[np.isfinite(values)]))
    return {
        "codes": tuple(f"{code:.15g}" for code in find_outliers(values).codes),
        "words": {f"{code:.15g}": int((values == code).sum()) for code in possible},
    }


def _readable(sheet: Sheet, column: TypedColumn) -> Profile:
    filled = column.values[~np.isnan(column.values)]
    values, counts = np.unique(filled, return_counts=True)
    few = values[:FEW_LABELS]
    if column.categories is None:
        words = [f"{value:.15g}" for value in few]
    else:
        words = [column.categories[int(value)] for value in few]
    has_numbers = column.categories is None and len(filled) > 0
    return Profile(
        kind=column.kind,
        filled=len(filled),
        distinct=len(values),
        labels={} if column.kind == "date" else _labels(words, counts),
        examples=list(map(str, sheet.cells[column.name].iloc[:EXAMPLES].dropna())),
        quantiles=np.quantile(filled, QUANTILES) if has_numbers else None,
        is_whole=column.kind == "number" and bool((values % 1 == 0).all()),
        problem=column.problem,
    )


def _unreadable_numbers(part: Part, column: TypedColumn) -> Profile:
    values = with_limits(part, numbers_in(part))
    is_stray = ~(np.abs(values) <= LARGEST) & part.is_filled
    digits = part.text().str.strip(f"{UNITS}()<>=≤≥ \xa0")
    is_open = digits.str.fullmatch(AMBIGUOUS_NUMBER).to_numpy() & (part.notation.decimal is None)
    profile = _unreadable(part, column, is_stray & ~is_open)
    found = _number_codes(np.where(is_stray, np.nan, values))
    guess = {"decimal": "," if part.notation.separator == ";" else "."}
    is_undecided = (is_stray & is_open).any() or not is_stray.any()
    words = found["words"] | profile.words
    return replace(profile, guess=guess if is_undecided else {}, codes=found["codes"], words=words)


def _unreadable(part: Part, column: TypedColumn, is_stray: np.ndarray) -> Profile:
    text = part.text()
    counts = text.value_counts().sort_index()
    strays = tuple(text[is_stray].dropna().unique()[: MOST_STRAYS + 1])
    return Profile(
        kind=column.kind,
        filled=int(counts.sum()),
        distinct=len(counts),
        labels=_labels(list(counts.index[:FEW_LABELS]), counts.to_numpy()),
        examples=list(text.iloc[:EXAMPLES].dropna()),
        problem=column.problem,
        strays=strays,
        words={stray: int(counts[stray]) for stray in strays},
    )


def _labels(words: list[str], counts: np.ndarray) -> dict[str, int]:
    return dict(zip(words, counts.tolist(), strict=True)) if len(counts) <= FEW_LABELS else {}
