"""What the job's reader makes of one file, reduced to a few facts for each column."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fedtab.ingest.cells.cleaning import MISSING, clean
from fedtab.ingest.columns import Kind, TypedColumn, infer_types
from fedtab.ingest.names import site_name
from fedtab.ingest.sheets import Sheet, read_sheet

FEW_LABELS = 30
QUANTILES = (0, 0.1, 0.5, 0.9, 1)
EXAMPLES = 3


@dataclass(frozen=True)
class Profile:
    """A summary of one column in one file.

    filled: the number of rows with a value.
    labels: the number of rows with each value, if there are few values.
    quantiles: at QUANTILES, for numbers and dates.
    strays: the cells that are not numbers, if a numeric column has a `problem`.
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
    columns = {column.name: _profile(sheet, column) for column in infer_types(sheet, {})}
    return File(path, len(sheet.cells), columns, sheet.layout, sheet.warnings)


def _profile(sheet: Sheet, column: TypedColumn) -> Profile:
    if column.problem and column.categories is None:
        return _unreadable(sheet, column)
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


def _unreadable(sheet: Sheet, column: TypedColumn) -> Profile:
    text = clean(sheet.part(column.name), MISSING, {}, {}).text()
    counts = text.value_counts().sort_index()
    strays = text[np.isnan(column.values)].dropna().unique() if column.kind == "number" else []
    return Profile(
        kind=column.kind,
        filled=int(counts.sum()),
        distinct=len(counts),
        labels=_labels(list(counts.index[:FEW_LABELS]), counts.to_numpy()),
        examples=list(text.iloc[:EXAMPLES].dropna()),
        problem=column.problem,
        strays=tuple(strays[: FEW_LABELS + 1]),
    )


def _labels(words: list[str], counts: np.ndarray) -> dict[str, int]:
    return dict(zip(words, counts.tolist(), strict=True)) if len(counts) <= FEW_LABELS else {}
