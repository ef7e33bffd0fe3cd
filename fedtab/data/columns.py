"""Turning one raw column into numbers or categories."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from fedtab.errors import FedtabError

LARGEST = float(np.finfo(np.float32).max)
_COMMA_NUMBER = r"[-+]?[\d.]*\d,\d[\d,.]*([eE][-+]?\d+)?"
# A number as a spreadsheet shows it: with grouped digits, a currency, a per cent sign or a unit.
_DRESSED_NUMBER = re.compile(
    rf"""{_COMMA_NUMBER}|"?[-+−(]?[$€£¥]?\s?[-−]?\d[\d\s.,'’]*([%$€£¥)"]|\s[^\W\d][\w/]{{0,5}})?"""
)
MANY_NUMBERS = 10


def clean(
    column: pd.Series, missing: Collection[str], values: Mapping[str, str | None], decimal: str
) -> pd.Series:
    """Trim text, apply the study's replacements and mark the gaps. -99 matches -99.0 too."""
    changes = {**dict.fromkeys(["", *missing]), **values}
    numbers = {_parse(old, "."): new for old, new in changes.items()}
    by_number = {old: new for old, new in numbers.items() if not np.isnan(old)}
    if _holds_numbers(column) and not values:
        return column.mask(column.isin(list(by_number))) if by_number else column
    codes, found = pd.factorize(_as_text(column))
    words = [
        changes[word] if word in changes else by_number.get(_parse(word, decimal), word)
        for word in map(str.strip, found)
    ]
    cleaned = pd.array(words, dtype=str).take(codes, allow_fill=True)
    return pd.Series(cleaned, index=column.index, name=column.name)


def to_numbers(column: pd.Series, decimal: str, required: bool = False) -> np.ndarray | None:
    """Return float64 values with NaN for gaps, or None for a column of words.

    A column that looks numeric but cannot be read so is refused: it could be meant either way.
    """
    if _holds_numbers(column):
        numbers = column.to_numpy(np.float64, na_value=np.nan)
    else:
        codes, words = pd.factorize(column)
        parsed = np.array([_parse(word, decimal) for word in words])
        numbers = np.append(parsed, np.nan)[codes]
        if np.isnan(parsed).any():
            if not required and not _looks_numeric(list(words), parsed, codes[codes >= 0]):
                return None
            first = int((np.isnan(numbers) & (codes >= 0)).argmax())
            cure = _cure(column.iloc[first], decimal)
            raise FedtabError(f"{_cell(column, first)} is not a number. {cure}")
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


def _looks_numeric(words: list[str], parsed: np.ndarray, codes: np.ndarray) -> bool:
    """By most of its cells or, if one word such as a dash fills those, by its many numbers."""
    is_numeric = ~np.isnan(parsed) | [bool(_DRESSED_NUMBER.fullmatch(word)) for word in words]
    return bool(
        is_numeric[codes].mean() > 0.5 or is_numeric.sum() > max(MANY_NUMBERS, len(words) / 2)
    )


def _holds_numbers(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _as_text(column: pd.Series) -> pd.Series:
    try:
        text = column.astype(str)
    except UnicodeError as error:
        raise FedtabError(f"Column '{column.name}' holds bytes. List it under `drop`.") from error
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


def _cure(word: str, decimal: str) -> str:
    if decimal == "." and re.fullmatch(_COMMA_NUMBER, word):
        return (
            'If the comma is the decimal sign, give the data set `decimal: ","`; if it groups '
            "thousands, save the file without it."
        )
    return (
        f"Write plain numbers such as -1234{decimal}5, or list it under the data set's `missing`, "
        "or list the column under `categorical` or `drop`."
    )
