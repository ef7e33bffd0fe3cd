"""Warnings about a column that can be read, but perhaps not as it was meant.

They may end up in a published report, so they never quote a cell.
"""

import re
from collections.abc import Sequence

import numpy as np

from fedtab.ingest.cells.categories import is_yes_no, number_of
from fedtab.ingest.cells.notation import AMBIGUOUS_NUMBER, SAMPLE_ROWS, without_units
from fedtab.ingest.cells.numbers import MANY_NUMBERS
from fedtab.ingest.cells.parts import Part
from fedtab.ingest.names import fold
from fedtab.ingest.outliers import find_outliers

MANY_CATEGORIES = 1000
# Such as <5, 70kg or CHF 12.
_MEASURE = re.compile(r"([<>~≤≥]\s?|[A-Z]{3}\s)[\d.,]+|-?[\d.,]+[^\W\d][\w/]{0,5}")
# Such as 31-01-24, 2024-01, Jan 2024 or 12:30.
_MOMENT = re.compile(
    r"\d\d-\d\d-\d\d|(19|20)\d\d-[01]\d|\d{0,2}[A-Za-z]{3}[ -]?(19|20)\d\d|\d\d?:\d\d(:\d\d)?"
)


def number_warnings(
    name: str, parts: Sequence[Part], numbers: Sequence[np.ndarray]
) -> tuple[str, ...]:
    """For valid cells. `numbers` come from `numbers_in`, so any that they lack are limits."""
    warnings = []
    for part, found in zip(parts, numbers, strict=True):
        if part.holds_numbers:
            continue
        if (np.isnan(found) & part.is_filled).any():
            warnings.append(
                f"Column '{name}' has results beyond a limit, and each was read as that limit. To "
                "give them another number, see `values`."
            )
        text = part.cells.iloc[:: max(1, len(part.cells) // SAMPLE_ROWS)].dropna()
        if text.str.endswith("%").any():
            warnings.append(
                f"Column '{name}' has per cent signs, and was read so that 12% is 0.12."
            )
        if text.str.fullmatch(r"0\d+").any():
            warnings.append(
                f"Column '{name}' has leading zeros, and was read as numbers. If they are codes, "
                "list it under `categorical`."
            )
        is_open = part.notation.separator == ";" and part.notation.decimal is None
        if is_open and len(text) and without_units(text).str.fullmatch(AMBIGUOUS_NUMBER).all():
            warnings.append(
                f"The points in column '{name}' of {part.file} were read as decimal signs. If they "
                "group thousands, set `decimal` to a comma."
            )
        is_borrowed = part.notation.decimal == "," and not part.notation.is_sure
        if is_borrowed and text.str.contains(".", regex=False).any():
            warnings.append(
                f"The points in column '{name}' of {part.file} were read as grouping thousands, "
                "since other columns have decimal commas. If so, set `decimal` to a comma; if not, "
                "write one decimal sign throughout."
            )
    return tuple(dict.fromkeys(warnings))


def outlier_warnings(name: str, parts: Sequence[Part], values: np.ndarray) -> list[str]:
    found, warnings = find_outliers(values), []
    kinds = {"look like a code for a gap": found.codes, "lie far outside the others": found.far}
    for what, odd in kinds.items():
        if odd:
            rows = np.flatnonzero(np.isin(values, odd))
            warnings.append(
                f"Column '{name}' has values that {what}: {len(rows):,}, the first in "
                f"{_place(parts, rows[0])}. They are used as they are. If they are not "
                "measurements, make them gaps under `values`."
            )
    return warnings


def without_rows(warning: str) -> str:
    """An outlier warning that may leave a site: it neither counts rows nor points at one."""
    return re.sub(r": [\d,]+, the first in row .*(?=\. They are used)", "", warning)


def _place(parts: Sequence[Part], row: int) -> str:
    for part in parts:
        if row < len(part.cells):
            break
        row -= len(part.cells)
    return f"row {part.cells.index[row]} of {part.file}"


def category_warnings(name: str, names: Sequence[str]) -> list[str]:
    warnings = []
    numbers = sum(number_of(each) is not None for each in names)
    if 0 < numbers < len(names) and not is_yes_no(names):
        warnings.append(
            f"Column '{name}' holds {numbers:,} different numbers as well as words, and was read "
            "as categories. If a word marks a gap, list it under `missing`."
        )
    if _count(_MOMENT, names) > len(names) / 2:
        warnings.append(
            f"Column '{name}' may hold dates or times, and was read as categories. To use their "
            "order, write numbers or dates such as 2024-01-31."
        )
    elif _count(_MEASURE, names) > max(MANY_NUMBERS, len(names) / 2):
        warnings.append(
            f"Column '{name}' may hold numbers with units or signs, and was read as categories. "
            "To use it as a quantity, write plain numbers."
        )
    if len({fold(each).rstrip(".,;:!") for each in names}) < len(names):
        warnings.append(
            f"Column '{name}' has values that differ only by final punctuation or by the case of "
            "one or two letters. If they mean the same, merge them under `values`."
        )
    if len(names) > MANY_CATEGORIES:
        warnings.append(
            f"Column '{name}' has {len(names):,} categories, and models distinguish only the "
            "most common ones. If it identifies rows, list it under `drop`."
        )
    return warnings


def file_warnings(name: str, parts: Sequence[Part], codes: np.ndarray) -> list[str]:
    """Warn of a file that shares no category with the others: it may spell them differently."""
    if len(parts) == 1:
        return []
    shares = np.split(codes, np.cumsum([len(part.cells) for part in parts[:-1]]))
    used = [np.unique(share[share >= 0]) for share in shares]
    files = np.bincount(np.concatenate(used))
    odd = [p.file for p, u in zip(parts, used, strict=True) if len(u) > 1 and files[u].max() == 1]
    if not odd or sum(len(own) > 0 for own in used) < 2:
        return []
    return [
        f"In column '{name}', no value of {', '.join(odd)} occurs in another file. If the files "
        "spell them differently, translate them under `values`."
    ]


def _count(pattern: re.Pattern[str], names: Sequence[str]) -> int:
    return sum(bool(pattern.fullmatch(each)) for each in names)
