"""The public description of a table, and rows in the numeric form that models take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NotRequired, Self, TypedDict

import numpy as np

Task = Literal["classification", "regression"]
OTHER = "(other)"  # the category that stands for those too rare to be named outside their site
Replacements = Mapping[str, str | None]  # the new text for a cell's text; None makes it a gap


class FileReading(TypedDict, total=False):
    """How the training files were read. The keys are the data set's, given or guessed."""

    separator: str
    decimal: str
    day_first: bool
    columns: list[str]  # of a file without a header
    sheet_column: str
    rename: dict[str, str]
    values: dict[str, Replacements]


class SiteReading(FileReading, total=False):
    """How one site's or party's file was read."""

    lacks: list[str]  # the columns that other sites have and this one does not
    features: list[str]  # the columns that this party contributes


class ColumnReading(TypedDict, total=False):
    """How one column was written, where the notation of its file does not say."""

    decimal: str
    day_first: bool
    labels: dict[str, str]  # the categories that the file declared, by their codes


class Reading(FileReading, total=False):
    """How a whole table was read, so that `fedtab.ingest.new_rows` can read new rows alike."""

    missing: list[str]
    client_column: str
    id_column: str
    site_names: list[str]
    own_site: str  # in a site's copy of a model: the site of new rows, unless they name another
    dates: list[str]  # the columns that hold dates
    years_from: dict[str, int]  # the first of the hundred years that a column's two digits mean
    offsets: dict[str, float]  # what `Rows.features` lacks of a column's values
    notations: dict[str, ColumnReading]
    repeated: list[str]  # the names that several columns of a file had
    sites: dict[str, SiteReading]  # if each site or party has its own file


class ColumnJson(TypedDict):
    name: str
    categories: tuple[str, ...] | None


class SubgroupJson(TypedDict):
    name: str
    levels: tuple[str, ...]
    edges: tuple[float, ...] | None


class SchemaJson(TypedDict):
    """A `Schema` as manifests and models store it. The tuples are lists when read back."""

    columns: tuple[ColumnJson, ...]
    target: str
    classes: tuple[str, ...]
    reading: NotRequired[Reading]
    weight: NotRequired[str]
    subgroups: NotRequired[tuple[SubgroupJson, ...]]


@dataclass(frozen=True)
class Column:
    name: str
    categories: tuple[str, ...] | None = None  # None for a numeric column

    @property
    def is_categorical(self) -> bool:
        return self.categories is not None


@dataclass(frozen=True)
class Subgroup:
    """A column by which scores are broken down. It may be a feature too.

    edges: of a numeric column's bands, one fewer than the levels. An edge is in the band above it.
    """

    name: str
    levels: tuple[str, ...]
    edges: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Schema:
    """What every party knows beforehand, so that all clients build models of one shape.

    reading: how the table's cells were cleaned. It is empty for results of release 0.1.0.
    weight: the name of the column that weights the rows, if there is one.
    """

    columns: tuple[Column, ...]
    target: str
    classes: tuple[str, ...] = ()  # empty for regression
    reading: Reading = field(default_factory=lambda: Reading(), compare=False, repr=False)
    weight: str | None = None
    subgroups: tuple[Subgroup, ...] = ()

    @property
    def task(self) -> Task:
        """Ask this, rather than inferring the task from the classes or from an array's shape."""
        return "classification" if self.classes else "regression"

    def indices(self, names: Sequence[str]) -> list[int]:
        place = {column.name: index for index, column in enumerate(self.columns)}
        return [place[name] for name in names]

    def to_json(self) -> SchemaJson:
        columns = tuple(ColumnJson(name=c.name, categories=c.categories) for c in self.columns)
        content = SchemaJson(columns=columns, target=self.target, classes=self.classes)
        if self.weight is not None:
            content["weight"] = self.weight
        if self.subgroups:
            content["subgroups"] = tuple(
                SubgroupJson(name=s.name, levels=s.levels, edges=s.edges) for s in self.subgroups
            )
        return {**content, "reading": self.reading} if self.reading else content

    @classmethod
    def from_json(cls, content: SchemaJson) -> Self:
        columns = tuple(
            Column(c["name"], None if c["categories"] is None else tuple(c["categories"]))
            for c in content["columns"]
        )
        subgroups = tuple(
            Subgroup(s["name"], tuple(s["levels"]), tuple(s["edges"]) if s["edges"] else None)
            for s in content.get("subgroups", ())
        )
        classes, reading = tuple(content["classes"]), content.get("reading", {})
        return cls(columns, content["target"], classes, reading, content.get("weight"), subgroups)


@dataclass(frozen=True)
class Rows:
    """Some rows of a table; there may be none.

    features: float32 [rows, columns], finite or NaN for a gap. A category is its index in
        `Column.categories`. A number is less its column's offset, if `Schema.reading` has one.
    target: [rows], the int64 index in `Schema.classes`, or the float64 value.
    row_id: int64 [rows], the row's position in the whole table.
    weight: float64 [rows], above 0 and as in the file. None without `Schema.weight`.
    subgroups: int32 [rows, subgroups], the index in `Subgroup.levels`, or -1 for a gap.
    block, site: int64 [rows], for the intervals of `split: time` and `split: new-site`. Only test
        rows have them: see `fedtab.data.split.tested_rows`.

    A party without the target has none of the last four.
    """

    features: np.ndarray
    target: np.ndarray
    row_id: np.ndarray
    weight: np.ndarray | None = None
    subgroups: np.ndarray | None = None
    block: np.ndarray | None = None
    site: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.row_id)

    @property
    def weights(self) -> np.ndarray:
        """`weight`, or ones."""
        return np.ones(len(self)) if self.weight is None else self.weight

    def arrays(self) -> dict[str, np.ndarray]:
        """The fields that it has, by name."""
        return {name: values for name, values in vars(self).items() if values is not None}

    def take(self, index: np.ndarray) -> "Rows":
        return Rows(**{name: values[index] for name, values in self.arrays().items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = parts[0].arrays()
        return cls(**{name: np.concatenate([vars(p)[name] for p in parts]) for name in names})
