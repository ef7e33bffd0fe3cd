"""Rows in a table that are not data: empty rows, further headers, totals and notes."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fedtab.ingest.cells.notation import Notation
from fedtab.ingest.cells.numbers import MANY_NUMBERS, numbers_in
from fedtab.ingest.cells.parts import Part
from fedtab.ingest.header import is_blank
from fedtab.ingest.names import fold

MOST_FOOTER_ROWS = 20
MOST_FURTHER_HEADERS = 4
COMPARED_ROWS = 500
# Loosely a number or a date, however written. Units such as 10^9/l and 1/min are neither.
_VALUE = re.compile(r"[\W_]*\d[\d\W]*([eET][\d\W]+Z?|[AP]M)?|\d\d?\W?[A-Za-z]{3}\W?\d[\d\W]+")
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


def further_headers(cells: pd.DataFrame, gaps: Collection[str]) -> pd.Index:
    """The first rows, if they describe the columns, as rows of units or of questions do.

    No cell of such a row fits its column, and some clearly don't. `gaps` count as empty cells.
    """
    top = cells.iloc[:COMPARED_ROWS]
    count, most = 0, min(MOST_FURTHER_HEADERS, len(top) - 1)
    while count < most and _describes_columns(top.iloc[count:], gaps):
        count += 1
    return cells.index[:count]


def _describes_columns(rows: pd.DataFrame, gaps: Collection[str]) -> bool:
    above_values = above_labels = 0
    for _, column in rows.items():
        texts = column.astype(str).str.strip().fillna("").tolist()
        own, below = texts[0], [text for text in texts[1:] if text and text not in gaps]
        if not own or own in gaps:
            continue
        if _VALUE.fullmatch(own) or fold(own) in map(fold, below[MOST_FURTHER_HEADERS:] or below):
            return False
        below = below[MOST_FURTHER_HEADERS:] or below[-1:]
        if sum(bool(_VALUE.fullmatch(text)) for text in below) > 0.8 * len(below):
            above_values += 1
        elif len(set(below)) < len(below) / 10:
            above_labels += 1
    # A case may have a rare label or two, but seldom no usual value at all.
    is_long = len(rows) > MANY_NUMBERS
    return above_values >= (1 if is_long else 2) or above_labels >= max(3, rows.shape[1] / 2)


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
