"""The part of a column that one file holds."""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from fedtab.errors import FedtabError
from fedtab.ingest.cells.notation import Notation

MOST_NAMED = 10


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

    def noted(self, **facts: Any) -> Self:
        """The same cells, with these fields of their notation changed."""
        return replace(self, notation=replace(self.notation, **facts))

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

    def other_words(self, is_wrong: np.ndarray) -> str:
        """A sentence with the wrong cells after the first, so that one edit can settle them all."""
        others = [f"'{cell!s:.30}'" for cell in self.cells[is_wrong].unique()[1 : MOST_NAMED + 2]]
        more = " and more" * (len(others) > MOST_NAMED)
        return f" The same goes for {', '.join(others[:MOST_NAMED])}{more}." * bool(others)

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
