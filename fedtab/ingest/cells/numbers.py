"""Reading cells as numbers."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from fedtab.ingest.cells.notation import AMBIGUOUS_NUMBER, LIMIT_SIGN, UNITS, without_units
from fedtab.ingest.cells.parts import Part

LARGEST = float(np.finfo(np.float32).max)
MANY_NUMBERS = 10
FEWEST_BESIDE_LIMITS = 3  # distinct numbers; <30 and >30 alone are categories
_NUMBER = r"(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)"
_COMMA_NUMBER = r"[-+]?[\d.]*\d,\d[\d,.]*([eE][-+]?\d+)?"
# A number as a spreadsheet shows it: with grouped digits, a currency, a per cent sign or a unit.
_FORMATTED_NUMBER = (
    rf"""{_COMMA_NUMBER}|"?[-+−(]?[$€£¥]?\s?[-−(]?\d[\d\s\p{{Zs}}.,;'’]*"""
    r"""([%$€£¥]?[-)]|[%$€£¥"]|[\s\p{Zs}][\pL°][\pL\pN/]{0,5})?"""
)


def parse(text: pd.Series, decimal: str | None) -> np.ndarray:
    """Return float64 values. A gap, and a cell that is not clearly a number, become NaN."""
    if decimal != ",":
        with suppress(pa.ArrowInvalid):
            _cast(text.iloc[:100])  # a cast that fails is slow
            return _cast(text)
    codes, found = pd.factorize(text)
    words = pd.Series(found, dtype=str).str.normalize("NFKC").str.replace("−", "-")
    words = _with_leading_minus(words)
    unit = _common_unit(words)
    words = without_units(words) if unit else words
    marks = " '’" + {".": ",", ",": ".", None: ""}[decimal]
    grouped = words.str.fullmatch(
        rf"[-+]?[1-9]\d{{0,2}}([{marks}]\d{{3}})+([{decimal or '.'}]\d+)?"
    )
    words = words.mask(grouped, words.str.replace(f"[{marks}]", "", regex=True))
    if decimal == ",":
        words = words.mask(words.str.contains(".", regex=False)).str.replace(",", ".")
    numbers = _cast(words.where(words.str.fullmatch(_NUMBER))) / (100 if unit == "%" else 1)
    return np.append(numbers, np.nan)[codes]


def numbers_in(part: Part) -> np.ndarray:
    if part.holds_numbers:
        return part.cells.to_numpy(np.float64, na_value=np.nan)
    return parse(part.cells, part.notation.decimal)


def with_limits(part: Part, numbers: np.ndarray) -> np.ndarray:
    """Add to `numbers`, parsed from `part`, the results such as <5. Each is read as its limit."""
    if part.holds_numbers or not (np.isnan(numbers) & part.is_filled).any():
        return numbers
    return numbers_in(replace(part, cells=part.cells.str.replace(f"^{LIMIT_SIGN}", "", regex=True)))


def check_numbers(part: Part, numbers: np.ndarray) -> np.ndarray:
    """Return `numbers`, parsed from `part`, with its limits. Refuse any cell that is in doubt."""
    notation, numbers = part.notation, with_limits(part, numbers)
    if (is_wrong := ~(np.abs(numbers) <= LARGEST) & part.is_filled).any():
        first = is_wrong.argmax()
        complaint = (
            _complaint(part.cells.iloc[first], notation.decimal)
            if np.isnan(numbers[first])
            else f"is beyond ±{LARGEST:.1e}. Correct it, or list it under the data set's `missing`."
        )
        part.refuse(is_wrong, complaint + part.other_words(is_wrong))
    if notation.separator == ";" and notation.decimal is None and not part.holds_numbers:
        # Semicolons come from countries where 950 and 1.200 may stand in one column of counts.
        has_point = part.cells.str.contains(".", regex=False).to_numpy()
        is_mixed = 0 < has_point.sum() < part.is_filled.sum()
        if is_mixed and without_units(part.cells[has_point]).str.fullmatch(AMBIGUOUS_NUMBER).all():
            part.refuse(has_point, _complaint(part.cells.iloc[has_point.argmax()], None))
    return numbers


def looks_numeric(counts: pd.Series) -> bool:
    """Whether a column is meant to be numeric.

    It is if most of its cells are numbers. It also is if it has many distinct numbers, since one
    word, such as a dash for a gap, may fill most cells.

    counts: how often each distinct cell occurs.
    """
    words = counts.index.to_series()
    is_numeric = words.str.fullmatch(_FORMATTED_NUMBER) | ~np.isnan(parse(words, None))
    if is_numeric.sum() >= FEWEST_BESIDE_LIMITS:
        is_numeric |= words.str.fullmatch(rf"{LIMIT_SIGN}(?:{_FORMATTED_NUMBER})")
    return bool(
        counts[is_numeric].sum() > counts.sum() / 2
        or is_numeric.sum() > max(MANY_NUMBERS, len(words) / 2)
    )


def _with_leading_minus(words: pd.Series) -> pd.Series:
    """Accounts write -5 as (5) or as 5.00-, with any currency inside or outside the brackets."""
    unit, amount = rf"(?:[{UNITS}] ?)?", r"[^-+()]*\d[^-+()]*"
    words = words.str.replace(rf"^({unit})\( ?({amount}?) ?\)( ?{unit})$", r"-\1\2\3", regex=True)
    return words.str.replace(rf"^([^-+()]*[.,]\d+ ?{unit})-$", r"-\1", regex=True)


def _common_unit(words: pd.Series) -> str | None:
    """The currency or per cent sign that stands at one end of every number."""
    numbers = words[words.str.contains(r"\d")]
    unit = next((unit for unit in UNITS if len(numbers) and unit in numbers.iloc[0]), None)
    with_unit = rf"[-+]?[{unit}][^{UNITS}]+|[^{UNITS}]+[{unit}]"
    return unit if unit and numbers.str.fullmatch(with_unit).all() else None


def _cast(text: pd.Series) -> np.ndarray:
    return pa.array(text, pa.large_string()).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _complaint(word: str, decimal: str | None) -> str:
    word = word.strip(f"{UNITS}()<>=≤≥ \xa0")
    if decimal is None and re.fullmatch(AMBIGUOUS_NUMBER, word):
        return 'can be read in two ways. Name the decimal sign: `decimal: "."` or `decimal: ","`.'
    if decimal != "," and re.fullmatch(_COMMA_NUMBER, word):
        return 'is not a number. If the comma is the decimal sign, set `decimal: ","`.'
    if ";" in word:
        return 'is not a number. If semicolons separate the columns, set `separator: ";"`.'
    return (
        f"is not a number. Write plain numbers such as -1234{decimal or '.'}5, or list it under "
        "the data set's `missing`, or list the column under `categorical` or `drop`."
    )
