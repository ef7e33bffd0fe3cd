"""The public description of a table, and rows in the numeric form that models take."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

import numpy as np

Task = Literal["classification", "regression"]


@dataclass(frozen=True)
class Column:
    name: str
    categories: tuple[str, ...] | None = None  # None for a numeric column

    @property
    def is_categorical(self) -> bool:
        return self.categories is not None


@dataclass(frozen=True)
class Schema:
    """What every party knows beforehand, so that all clients build models of one shape.

    reading: how the table's cells were cleaned, as JSON, so that new rows can be read alike (see
        `fedtab.ingest.new_rows`). Older files lack it.
    """

    columns: tuple[Column, ...]
    target: str
    classes: tuple[str, ...] = ()  # empty for regression
    reading: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    def to_json(self) -> dict[str, Any]:
        columns = tuple(map(asdict, self.columns))
        content = {"columns": columns, "target": self.target, "classes": self.classes}
        return {**content, "reading": self.reading} if self.reading else content

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        columns = tuple(
            Column(c["name"], None if c["categories"] is None else tuple(c["categories"]))
            for c in content["columns"]
        )
        return cls(
            columns, content["target"], tuple(content["classes"]), content.get("reading", {})
        )


@dataclass(frozen=True)
class Rows:
    """Some rows of a table; there may be none.

    features: float32 [rows, columns], finite or NaN for a gap. A category is its index in
        `Column.categories`.
    target: [rows], the int64 index in `Schema.classes`, or the float64 value.
    row_id: int64 [rows], the row's position in the whole table.
    """

    features: np.ndarray
    target: np.ndarray
    row_id: np.ndarray

    def __len__(self) -> int:
        return len(self.row_id)

    def take(self, index: np.ndarray) -> "Rows":
        return Rows(self.features[index], self.target[index], self.row_id[index])
