"""The part of a column that one file holds, and how that file writes numbers and dates."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from fedtab.errors import FedtabError

SAMPLE_ROWS = 2000
# 1,234 may be a thousand or about one. So may 1.234.
AMBIGUOUS_NUMBER = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"
UNITS = "$€£¥%"
_UNIT = f"[ \xa0\u202f]?[{UNITS}][ \xa0]?"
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


@dataclass(frozen=True)
class Notation:
    """How a file writes numbers and dates.

    A field is None if it is not known. A cell that could then be read in two ways is refused.
    """

    decimal: str | None = None
    day_first: bool | None = None
    separator: str | None = None


def without_units(text: pd.Series) -> pd.Series:
    """Remove currency and per cent signs."""
    return text.str.replace(_UNIT, "", regex=True)


def infer_notation(cells: pd.DataFrame) -> dict[str, str | bool]:
    """Infer `decimal` and `day_first` where some cells prove one value and none the other."""
    signs: set[str] = set()
    orders: set[bool] = set()
    step = max(1, len(cells) // SAMPLE_ROWS)
    for _, column in cells.items():
        sample = column.array[::step] if column.dtype.kind == "O" else ()
        texts = {cell.strip() for cell in np.asarray(sample, object) if isinstance(cell, str)}
        words = [re.sub(_UNIT, "", text) for text in texts if re.search(r"\d", text)]
        if len(_matching(_PLAIN, words)) > len(words) / 2:
            clear = set(words).difference(_matching(AMBIGUOUS_NUMBER, words))
            signs |= {sign for sign, proof in _SIGNS.items() if _matching(proof, clear)}
        else:
            orders |= {order for order, proof in _ORDERS.items() if _matching(proof, words)}
    proven: dict[str, set] = {"decimal": signs, "day_first": orders}
    return {key: found.pop() for key, found in proven.items() if len(found) == 1}


def _matching(pattern: str, words: Iterable[str]) -> list[str]:
    return list(filter(re.compile(pattern).fullmatch, words))


@dataclass(frozen=True)
class Part:
    """The cells of one column in one file.

    `cells` is named after the column, and its index is the row's number in the file.
    """

    cells: pd.Series
    file: str
    notation: Notation

    @property
    def holds_numbers(self) -> bool:
        return self.cells.dtype.kind in "iuf"

    @property
    def is_filled(self) -> np.ndarray:
        return self.cells.notna().to_numpy()

    def take(self, index: np.ndarray) -> Self:
        return replace(self, cells=self.cells.iloc[index])

    def text(self) -> pd.Series:
        """The cells as text. Typed cells, as from Excel, are written in the file's notation."""
        if self.holds_numbers:
            text = self.cells.astype(str).str.removesuffix(".0")
            return text.str.replace(".", self.notation.decimal or ".", regex=False)
        if self.cells.dtype in (object, "category"):
            return self.cells.astype(object).map(self._written, na_action="ignore").astype(str)
        return self.cells.astype(str)

    def refuse(self, is_wrong: np.ndarray, complaint: str) -> NoReturn:
        """Raise an error that quotes the first wrong cell, with its row and file."""
        first = int(is_wrong.argmax())
        raise FedtabError(
            f"'{self.cells.iloc[first]!s:.60}' in column '{self.cells.name}', "
            f"row {self.cells.index[first]} of {self.file}, {complaint}"
        )

    def _written(self, cell: Any) -> str:
        if isinstance(cell, bytes):
            try:
                return cell.decode()
            except UnicodeError as error:
                message = f"Column '{self.cells.name}' holds bytes. List it under `drop`."
                raise FedtabError(message) from error
        if isinstance(cell, float | np.floating | Decimal):
            return str(cell).removesuffix(".0").replace(".", self.notation.decimal or ".")
        return str(cell)
