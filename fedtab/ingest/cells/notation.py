"""How a file writes numbers and dates, and what a column's cells prove about that."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

SAMPLE_ROWS = 2000
# 1,234 may be a thousand or about one. So may 1.234.
AMBIGUOUS_NUMBER = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"
UNITS = "$€£¥%"
LIMIT_SIGN = r"(?:[<>]=?|[≤≥]) ?"  # before a result beyond what a laboratory can measure
_UNIT = f"[ \xa0\u202f]?[{UNITS}][ \xa0]?"
_AROUND_DIGITS = re.compile(rf"{_UNIT}|^{LIMIT_SIGN}|[()]|-$")
_PLAIN = r"[-+−]?[\d.,\s'’]*\d([eE][-+]?\d+)?"
_SIGNS = {
    sign: rf"[-+−]?(\d*|[1-9]\d{{0,2}}([{other}\s'’]\d{{3}})+)[{sign}]\d+([eE][-+]?\d+)?"
    rf"|[-+−]?[1-9]\d{{0,2}}([{other}]\d{{3}}){{2,}}"
    for sign, other in (".,", ",.")
}
_ABOVE_12 = r"(1[3-9]|2\d|3[01])"
_ORDERS = {
    True: rf"{_ABOVE_12}([/-]\d\d?[/-]\d{{4}}|/\d\d?/\d\d)([ T,].*)?",
    False: rf"\d\d?([/-]{_ABOVE_12}[/-]\d{{4}}|/{_ABOVE_12}/\d\d)([ T,].*)?",
}
_BOXES = re.compile(r"[1-9]?\d(, ?[1-9]?\d)*")


@dataclass(frozen=True)
class Notation:
    """How a file, or one of its columns, writes its values.

    A field is None if it is not known. A cell that could then be read in two ways is refused.

    is_sure: `decimal` is the study's or proven by this column, and not taken from other columns.
    years_from: the first of the hundred years that two digits stand for.
    labels: the categories that the file declares for the column, by their codes.
    """

    decimal: str | None = None
    day_first: bool | None = None
    separator: str | None = None
    is_sure: bool = False
    years_from: int | None = None
    labels: Mapping[str, str] = field(default_factory=dict)


def without_units(text: pd.Series) -> pd.Series:
    """Remove currency and per cent signs."""
    return text.str.replace(_UNIT, "", regex=True)


def infer_notation(
    cells: pd.DataFrame, separator: str | None
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Infer `decimal` and `day_first`: what no column contradicts, and what each column proves."""
    shared: dict[str, set] = {"decimal": set(), "day_first": set()}
    own = {}
    has_plain_points = False
    for name, column in cells.items():
        words = _sample(column)
        proofs = _proofs(words)
        own[name] = _unanimous(proofs)
        shared = {key: found | proofs.get(key, set()) for key, found in shared.items()}
        # Where commas separate the cells, a column of only 1.021 and the like has decimal points.
        if separator == "," and words and not has_plain_points:
            has_plain_points = all(re.fullmatch(r"-?\d+\.\d{3}", word) for word in words)
    if has_plain_points and "," in shared["decimal"]:
        del shared["decimal"]
    return _unanimous(shared), own


def are_ticked_boxes(words: Collection[str]) -> bool:
    """Whether distinct cells such as 1,3 list the numbers of ticked boxes, and are no decimals."""
    words = [word for word in words if re.search(r"\d", word) and not _is_lone_code(word)]
    if not all(map(_BOXES.fullmatch, words)):
        return False
    lists = [[*map(int, word.split(","))] for word in words]
    if any(len(ticks) > 2 for ticks in lists):
        return True
    # Decimals would soon have a cell such as 3,1, 2,0 or 0,3, unless they are halves or quarters.
    pairs = [ticks for ticks in lists if len(ticks) == 2]
    boxes = {tick for ticks in lists for tick in ticks}
    is_ascending = all(0 < first < second for first, second in pairs)
    return is_ascending and any(second != 5 for _, second in pairs) and max(boxes) <= 2 * len(boxes)


def _is_lone_code(word: str) -> bool:
    """As -9 or 99, which a questionnaire has for no answer."""
    return bool(re.fullmatch(r"-\d+|[89]\d+", word))


def _sample(column: pd.Series) -> list[str]:
    """Distinct cells with digits, without the signs around them."""
    sample = column.array[:: max(1, len(column) // SAMPLE_ROWS)] if column.dtype.kind == "O" else ()
    texts = {cell.strip() for cell in np.asarray(sample, object) if isinstance(cell, str)}
    return [_AROUND_DIGITS.sub("", text) for text in texts if re.search(r"\d", text)]


def _proofs(words: list[str]) -> dict[str, set]:
    if len(_matching(_PLAIN, words)) <= len(words) / 2:
        return {"day_first": {order for order, proof in _ORDERS.items() if _matching(proof, words)}}
    clear = set(words).difference(_matching(AMBIGUOUS_NUMBER, words))
    signs = {sign for sign, proof in _SIGNS.items() if _matching(proof, clear)}
    return {} if signs == {","} and are_ticked_boxes(words) else {"decimal": signs}


def _unanimous(proofs: Mapping[str, set]) -> dict[str, Any]:
    return {key: next(iter(found)) for key, found in proofs.items() if len(found) == 1}


def _matching(pattern: str, words: Iterable[str]) -> list[str]:
    return list(filter(re.compile(pattern).fullmatch, words))
