"""Rows in a table that are not data: empty rows, repeated headers, totals and notes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fedtab.ingest.cells.numbers import MANY_NUMBERS, numbers_in
from fedtab.ingest.cells.parts import Notation, Part
from fedtab.ingest.header import is_blank
from fedtab.ingest.names import fold

MOST_FOOTER_ROWS = 20
TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


def without_empty_rows(cells: pd.DataFrame) -> pd.DataFrame:
    empty = cells.index
    for _, column in cells.items():
        empty = empty[is_blank(column.loc[empty]).to_numpy(bool)]
        if empty.empty:
            return cells
    return cells.drop(index=empty)


def repeated_headers(cells: pd.DataFrame, header: Sequence[str]) -> pd.Index:
    """The rows that repeat the header, as when several files were pasted together."""
    names, rows = [name for name in header if name in cells], cells.index
    if len(names) < 2:
        return rows[:0]
    for name in names:
        rows = rows[(cells[name].loc[rows].astype(str).str.strip() == name).to_numpy(bool)]
        if rows.empty:
            break
    return rows


def footer_rows(cells: pd.DataFrame, notation: Notation) -> pd.Index:
    """The totals and notes that end a table. Empty rows must have been removed."""
    end = len(cells)
    for place in range(len(cells) - 1, max(len(cells) - MOST_FOOTER_ROWS, 1) - 1, -1):
        row = cells.iloc[place].astype(object)
        row = row[~is_blank(row)]
        if len(row) == 1 and cells.shape[1] > 2 and not _holds_sum(cells, row, place, notation):
            # One cell alone may be a record with gaps, unless it is set apart.
            if cells.index[place] > cells.index[place - 1] + 1 and _is_one_off(cells, row):
                end = place
        elif _has_total_label(cells, row) or _holds_sum(cells, row, place, notation):
            end = place
        else:
            break
    return cells.index[end:]


def footer_warning(rows: Sequence[int] | pd.Index, file: str) -> str:
    if len(rows) == 1:
        return f"Row {rows[0]} of {file} holds totals or a note, and was left out."
    return f"Rows {rows[0]} to {rows[-1]} of {file} hold totals or notes, and were left out."


def _is_one_off(cells: pd.DataFrame, row: pd.Series) -> bool:
    """Whether the row starts with words that no other row has there."""
    first = row.iloc[0]
    is_word = isinstance(first, str) and any(map(str.isalpha, first))
    return is_word and bool((cells[row.index[0]] == first).sum() == 1)


def _has_total_label(cells: pd.DataFrame, row: pd.Series) -> bool:
    return fold(str(row.iloc[0])).rstrip(":") in TOTALS and _is_one_off(cells, row)


def _holds_sum(cells: pd.DataFrame, row: pd.Series, place: int, notation: Notation) -> bool:
    """Whether a cell equals the sum of many positive numbers above it.

    This finds a row of totals whatever the language of its label.
    """
    if len(row) == cells.shape[1] or place < MANY_NUMBERS:
        return False
    own = _numbers(Part(row, "", notation))
    for name, total in zip(row.index[own > 0], own[own > 0], strict=True):
        column = Part(cells[name].iloc[:place], "", notation)
        # The first rows spare reading a long column twice.
        if np.nansum(_numbers(column.take(np.arange(min(place, 100))))) <= total * (1 + 1e-6):
            above = _numbers(column)
            is_plain = (above > 0).sum() >= MANY_NUMBERS and not (above < 0).any()
            if is_plain and math.isclose(np.nansum(above), total, rel_tol=1e-6):
                return True
    return False


def _numbers(part: Part) -> np.ndarray:
    return numbers_in(part if part.holds_numbers else replace(part, cells=part.text().str.strip()))
