"""Turning one raw column into numbers or categories."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from fedtab.errors import FedtabError

LARGEST = float(np.finfo(np.float32).max)
_COMMA_NUMBER = r"[-+]?[\d.]*\d,\d[\d,.]*([eE][-+]?\d+)?"


def clean(
    column: pd.Series, missing: Collection[str], values: Mapping[str, str | None]
) -> pd.Series:
    """Trim text, apply the study's replacements and mark the gaps."""
    if _holds_numbers(column) and not values:
        codes = pd.to_numeric(pd.Series(list(missing)), errors="coerce").dropna()
        return column.mask(column.isin(codes)) if len(codes) else column
    text = _as_text(column).str.strip()
    if values:
        text = text.mask(text.isin(list(values)), text.map(values))
    return text.mask(text.isin(["", *missing]))


def to_numbers(column: pd.Series, decimal: str, required: bool = False) -> np.ndarray | None:
    """Return float64 values with NaN for gaps, or None for a column of words.

    A column of numbers with some words among them is refused: it could be meant either way.
    """
    if _holds_numbers(column):
        numbers = column.to_numpy(np.float64, na_value=np.nan)
    else:
        codes, words = pd.factorize(column)
        parsed = np.array([*(_parse(word, decimal) for word in words), np.nan])
        numbers = parsed[codes]
        is_word = np.isnan(numbers) & (codes >= 0)
        if is_word.any():
            has_commas = np.append(words.str.fullmatch(_COMMA_NUMBER), False)[codes]
            numeric_cells = (~np.isnan(numbers) | has_commas).sum()
            if not required and numeric_cells <= (codes >= 0).sum() / 2:
                return None
            first = int(is_word.argmax())
            raise FedtabError(f"{_cell(column, first)} is not a number. {_cure(has_commas[first])}")
    if (too_large := np.abs(numbers) > LARGEST).any():
        raise FedtabError(
            f"{_cell(column, int(too_large.argmax()))} is beyond ±{LARGEST:.1e}. "
            "Correct it, or list it under the data set's `missing`."
        )
    return numbers


def to_categories(column: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each row's index among the sorted names, -1 for a gap, and those names."""
    codes, found = pd.factorize(column)
    names = _as_text(pd.Series(found)).tolist()
    numbers = [_parse(name, ".") for name in names]
    if np.isnan(numbers).any():
        ordered = sorted(set(names))
    else:
        # A spreadsheet may write one class as 1 and as 1.0. Codes such as 01 stay as written.
        names = [name.removesuffix(".0") for name in names]
        ordered = sorted(set(names), key=lambda name: (float(name), name))
    place = {name: index for index, name in enumerate(ordered)}
    return np.array([*(place[name] for name in names), -1])[codes], tuple(ordered)


def _holds_numbers(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _as_text(column: pd.Series) -> pd.Series:
    text = column.astype(str)
    return text.str.removesuffix(".0") if _holds_numbers(column) else text


def _parse(word: str, decimal: str) -> float:
    # Python would read 1_000 as a number, and with decimal commas 1.000 is ambiguous.
    if "_" in word or (decimal != "." and "." in word):
        return np.nan
    try:
        return float(word.replace(decimal, "."))
    except ValueError:
        return np.nan


def _cell(column: pd.Series, position: int) -> str:
    label = column.index[position]
    file, row = label if isinstance(label, tuple) else ("the table", label)
    return f"'{column.iloc[position]}' in column '{column.name}', data row {row + 1} of {file},"


def _cure(has_comma: bool) -> str:
    if has_comma:
        return (
            'If the comma is the decimal sign, give the data set `decimal: ","`; if it groups '
            "thousands, save the file without it."
        )
    return (
        "Correct it, or list it under the data set's `missing`, or list the column under "
        "`categorical` or `drop`."
    )
