"""One site's own file: reading it, describing its columns, and encoding its rows for a schema.

A description names no value that fewer than `fewest_rows` rows have.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NotRequired, Self, cast

import numpy as np
from typing_extensions import TypedDict  # pydantic checks these, and needs this one on Python 3.11

from fedtab.data.schema import OTHER, Column, Rows, Schema
from fedtab.data.split import first_times
from fedtab.errors import FedtabError
from fedtab.ingest.cells.categories import find_categories, merge_spellings, to_categories
from fedtab.ingest.cells.numbers import check_numbers, numbers_in
from fedtab.ingest.cells.parts import Part
from fedtab.ingest.column_warnings import without_rows
from fedtab.ingest.columns import TypedColumn, as_categories, infer_type, text_of
from fedtab.ingest.combine import ROLES, combine_files, named_columns, rows_phrase
from fedtab.ingest.limits import MIN_ROWS
from fedtab.ingest.names import match_names
from fedtab.ingest.precision import choose_offset, precision_warnings
from fedtab.ingest.roles.periods import PeriodCounts, count_periods, read_times
from fedtab.ingest.roles.subgroups import Levels, describe_levels, subgroup_codes
from fedtab.ingest.roles.weights import read_weights
from fedtab.ingest.sheets import read_sheet
from fedtab.ingest.spec import FileSpec, PreprocessSpec

SHARED_KEYS = ("drop", "categorical", "values", "rename", "years_from")  # some sites may lack them
KINDS = {"number": "numbers", "date": "dates", "category": "words"}


class FileProblem(FedtabError):
    """Its message may quote cells. `public` says only which column has which kind of problem."""

    def __init__(self, message: str, public: str | None = None) -> None:
        super().__init__(message)
        self.public = public or message


@contextmanager
def _told_as(public: str) -> Iterator[None]:
    """Keep an error's own text, which may quote a cell, at the site."""
    try:
        yield
    except FedtabError as error:
        raise FileProblem(str(error), public) from error


class ColumnDescription(TypedDict):
    """kind: a key of `KINDS`, or "empty". categories: those that may be named.

    offset: see `fedtab.ingest.precision`. It is a round number, and no row's value.
    """

    name: str
    kind: str
    categories: list[str]
    has_rare: bool
    offset: float


class Description(TypedDict):
    """reading: the site's part of `Schema.reading`. lacks: of the columns that the spec names."""

    rows: int
    fewest_rows: int
    columns: list[ColumnDescription]
    target: ColumnDescription | None
    reading: dict[str, Any]
    lacks: list[str]
    warnings: list[str]
    subgroups: NotRequired[dict[str, Levels]]
    periods: NotRequired[PeriodCounts]


@dataclass(frozen=True)
class SiteFile:
    """One site's cleaned columns, in the rows that it can use. It stays at the site."""

    name: str
    spec: PreprocessSpec
    parts: dict[str, list[Part]]
    reading: dict[str, Any]
    lacks: list[str]
    warnings: list[str]

    @classmethod
    def read(cls, path: Path, spec: PreprocessSpec, file: FileSpec, is_new: bool = False) -> Self:
        """file: the site's entry in `spec["files"]`. is_new: its rows are to be predicted."""
        try:
            own = _for_one_file(path, spec, file, is_new)
            data = combine_files(own, [path])
        except FileProblem:
            raise
        except FedtabError as error:
            raise FileProblem(str(error), "its file cannot be read with these settings") from error
        _set_client_column_aside(data.columns, spec)
        dropped = [f"'{name}'" for name in own["drop"]]  # a site's policy may hide even their names
        warnings = [warning for warning in data.warnings if not any(n in warning for n in dropped)]
        kept = {name for _, name in named_columns(own, SHARED_KEYS)}
        lacks = [name for _, name in named_columns(spec, SHARED_KEYS) if name not in kept]
        whole = cls(file["name"], spec, data.columns, data.reading, lacks, warnings)
        return whole if is_new else whole._usable_rows()

    def __len__(self) -> int:
        return len(next(iter(self.parts.values()))[0].cells)

    @property
    def has_target(self) -> bool:
        return self.spec["target"] in self.parts

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, parts={name: [p.take(rows)] for name, (p,) in self.parts.items()})

    def ids(self) -> list[str]:
        (part,) = self.parts[self.spec["id_column"]]
        ids = part.text().str.removesuffix(".0")
        if (is_wrong := (ids.duplicated() | ids.isna()).to_numpy()).any():
            try:
                part.refuse(is_wrong, "is empty or repeated. `id_column` must name each row once.")
            except FedtabError as error:
                raise FileProblem(str(error), f"'{part.cells.name}' repeats an id") from error
        return ids.tolist()

    def groups(self) -> np.ndarray:
        if (name := self.spec.get("group_column", "")) not in self.parts:
            return np.arange(len(self))
        return merge_spellings(*to_categories(text_of(self.parts[name])))[0]

    def weights(self) -> np.ndarray | None:
        if (name := self.spec.get("weight_column", "")) not in self.parts:
            return None
        with _told_as(
            f"the weight column '{name}' has cells that are empty, negative or no number"
        ):
            return read_weights(self.parts[name])

    def times(self) -> TypedColumn | None:
        if (name := self.spec.get("time_column", "")) not in self.parts:
            return None
        with _told_as(f"the time column '{name}' has cells that are neither dates nor numbers"):
            return read_times(name, self.parts[name])

    def describe(self, fewest_rows: int) -> Description:
        if len(self) < (needed := max(MIN_ROWS, fewest_rows)):
            raise FileProblem(f"it has fewer than {needed} usable rows")
        columns = [self._typed(name) for name in self._features()]
        target = [self._target()] if self.has_target else []
        warnings = [warning for column in (*columns, *target) for warning in column.warnings]
        warnings += [
            f"Column '{column.name}' has fewer than {fewest_rows} numbers, which count as gaps."
            for column in columns
            if "id_column" not in self.spec
            and column.categories is None
            and 0 < len(self) - column.gaps < fewest_rows
        ]
        described = [_described(column, fewest_rows) for column in columns]
        for column, own in zip(columns, described, strict=True):
            if column.categories is None:
                shifted = column.values - own["offset"]
                warnings += precision_warnings(column.name, shifted, column.kind == "date")
        description = Description(
            rows=len(self),
            fewest_rows=fewest_rows,
            columns=described,
            target=_described(target[0], fewest_rows) if target else None,
            reading=self._public_reading(),
            lacks=self.lacks,
            warnings=[self._public_warning(warning) for warning in (*self.warnings, *warnings)],
        )
        if self.has_target and "subgroups" in self.spec:
            description["subgroups"] = self._levels(fewest_rows)
        if times := self.times():
            firsts = first_times(times.values, self.groups())
            description["periods"] = count_periods(firsts, times.kind == "date", fewest_rows)
        return description

    def labelled_rows(self, schema: Schema, features: np.ndarray, row_id: np.ndarray) -> Rows:
        """These features, with the file's target, weights and subgroups."""
        codes = np.full((len(self), len(schema.subgroups)), -1, np.int32)
        for place, subgroup in enumerate(schema.subgroups):
            if subgroup.name in self.parts:
                with _told_as(f"the subgroup column '{subgroup.name}' does not hold numbers"):
                    codes[:, place] = subgroup_codes(subgroup, self.parts[subgroup.name])
        levels = codes if schema.subgroups else None
        return Rows(features, self.encode_target(schema), row_id, self.weights(), levels)

    def encode(self, schema: Schema, own: Sequence[str] | None = None) -> np.ndarray:
        """The features, with gaps in the columns that it lacks. own: a party's, in the schema."""
        names = [column.name for column in schema.columns] if own is None else own
        found = {name: name for name in self._features()}
        found |= {f"{self.name}.{name}": name for name in found}
        found |= {new: old for old, new in match_names(self._features(), names).items()}
        features = np.full((len(self), len(schema.columns)), np.nan, np.float32)
        for place, column in enumerate(schema.columns):
            if column.name in names and column.name in found:
                offset = schema.reading.get("offsets", {}).get(column.name, 0)
                features[:, place] = self._values(found[column.name], column) - offset
            elif own and column.name in own:
                raise FileProblem(f"its file lacks the column '{column.name}'")
        return features

    def encode_as_site(self, schema: Schema, fewest_rows: int) -> np.ndarray:
        """A column's mean would give its numbers away if it has very few, so they become gaps."""
        features = self.encode(schema)
        is_numeric = np.array([not column.is_categorical for column in schema.columns])
        features[:, is_numeric & ((~np.isnan(features)).sum(axis=0) < fewest_rows)] = np.nan
        return features

    def encode_target(self, schema: Schema) -> np.ndarray:
        target = self._target()
        if schema.task == "regression":
            return target.values
        names = target.categories or ()
        places = find_categories(names, schema.classes)
        if unknown := [name for name, place in zip(names, places, strict=True) if place < 0]:
            cure = "too rare to be named to the others. Correct or merge it in the file"
            raise FileProblem(
                f"The target '{target.name}' has the class '{unknown[0]}', which is {cure}.",
                f"the target '{target.name}' has a class that is {cure}",
            )
        return places[target.values.astype(np.intp)]

    def _levels(self, fewest_rows: int) -> dict[str, Levels]:
        found = {}
        for name, edges in self.spec["subgroups"].items():
            if name in self.parts:
                with _told_as(f"the column '{name}' cannot be read as `subgroups` asks"):
                    found[name] = describe_levels(
                        name, self.parts[name], self._is_declared(name), bool(edges), fewest_rows
                    )
        return found

    def _public_warning(self, warning: str) -> str:
        """Without the file's name, and without the row in which an odd value stands."""
        file = next(iter(self.parts.values()))[0].file
        return without_rows(warning).replace(file, "its file")

    def _public_reading(self) -> dict[str, Any]:
        """A file's value labels may name rare categories, and its header the columns left out."""
        reading = {k: v for k, v in self.reading.items() if k not in ("notations", "repeated")}
        notations = self.reading.get("notations", {}).items()
        plain = {name: {k: v for k, v in own.items() if k != "labels"} for name, own in notations}
        if repeated := [name for name in self.reading.get("repeated", ()) if name in self.parts]:
            reading["repeated"] = repeated
        return reading | ({"notations": plain} if any(plain.values()) else {})

    def _features(self) -> list[str]:
        others = {name for _, name in named_columns(self.spec, (*ROLES, "drop"))}
        return [name for name in self.parts if others.isdisjoint([name, f"{self.name}.{name}"])]

    def _is_declared(self, name: str) -> bool:
        return not {name, f"{self.name}.{name}"}.isdisjoint(self.spec.get("categorical", ()))

    def _typed(self, name: str) -> TypedColumn:
        column = infer_type(name, self.parts[name], self._is_declared(name))
        if column.problem:
            public = f"column '{name}' has cells that cannot be read as {KINDS[column.kind]}"
            raise FileProblem(column.problem, public)
        return column

    def _target(self) -> TypedColumn:
        name = self.spec["target"]
        if self.spec["task"] == "classification":
            return as_categories(name, self.parts[name], merge=not self._is_declared(name))
        (part,) = self.parts[name]
        try:
            return TypedColumn(name, "number", check_numbers(part, numbers_in(part)))
        except FedtabError as error:
            public = f"the target '{name}' has cells that cannot be read as numbers"
            raise FileProblem(str(error), public) from error

    def _values(self, name: str, column: Column) -> np.ndarray:
        if column.categories is None:
            if (typed := self._typed(name)).categories:
                raise FileProblem(f"column '{name}' holds words, but the model takes numbers")
            return typed.values
        typed = as_categories(name, self.parts[name], merge=not self._is_declared(name))
        places = find_categories(typed.categories or (), column.categories).astype(float)
        other = column.categories.index(OTHER) if OTHER in column.categories else np.nan
        places = np.append(np.where(places < 0, other, places), np.nan)
        return places[np.nan_to_num(typed.values, nan=-1).astype(np.intp)]

    def _usable_rows(self) -> Self:
        roles = [role for role in ROLES if role != "weight_column"]  # whose gaps are refused
        needed = [name for _, name in named_columns(self.spec, roles) if name in self.parts]
        needed += self._features() if self.spec.get("drop_incomplete") else []
        is_usable = np.all([self.parts[name][0].is_filled for name in needed], axis=0)
        if dropped := int((~is_usable).sum()):
            self.warnings.append(f"Dropped {rows_phrase(dropped)} with a gap in a needed column.")
        usable = self.take(np.flatnonzero(is_usable))
        if (weights := usable.weights()) is None or weights.all():
            return usable
        self.warnings.append(f"Dropped {rows_phrase(int((weights == 0).sum()))} of weight 0.")
        return usable.take(np.flatnonzero(weights))


def _for_one_file(path: Path, spec: PreprocessSpec, file: FileSpec, is_new: bool) -> PreprocessSpec:
    """Another site may have columns that this one lacks, so the spec must not name those."""
    given: dict[str, Any] = {key: value for key, value in spec.items() if key != "client_column"}
    own: dict[str, Any] = {key: value for key, value in file.items() if key != "add"}
    wanted = [name for _, name in named_columns(given, (*ROLES, "drop", "categorical", "values"))]
    wanted += [*given.get("subgroups", ()), *given.get("rename", ()), *own.get("rename", ())]
    written = list(read_sheet(path, given | own, wanted).cells)
    given["rename"] = {k: v for k, v in given.get("rename", {}).items() if k in written}
    names = [(given["rename"] | own.get("rename", {})).get(name, name) for name in written]
    for key in ("values", "years_from", "offsets", "subgroups"):
        given[key] = {k: v for k, v in given.get(key, {}).items() if k in names}
    for key in ("drop", "categorical"):
        given[key] = [name for name in given.get(key, ()) if name in names]
    if "id_column" in given:
        given["client_column"] = given.pop("id_column")  # read as an identifier, and not joined
    for key, name in list(named_columns(given, ROLES)):
        if name not in names:
            if key == "client_column" or not (is_new or "id_column" in spec):
                raise FileProblem(f"its file has no column '{name}'")
            if key != "target" and key != "group_column" and spec["target"] in names and not is_new:
                raise FileProblem(f"its file has the target, and so needs the column '{name}' too")
            del given[key]
    return cast(PreprocessSpec, given | {"files": [own]})


def _set_client_column_aside(columns: dict[str, list[Part]], spec: PreprocessSpec) -> None:
    """The site's name fills that column. One with several values means something else."""
    name = spec.get("client_column", "")
    if name not in columns or "id_column" in spec or name == spec.get("group_column"):
        return
    if text_of(columns.pop(name)).nunique() > 1:
        raise FileProblem(
            f"its column '{name}' has several values, but the study takes it for the site's name. "
            "Give `client_column` a new name, or list the column under `drop`"
        )


def _described(column: TypedColumn, fewest_rows: int) -> ColumnDescription:
    kind = "category" if column.categories is not None else column.kind
    codes = column.values[~np.isnan(column.values)].astype(np.intp) if column.categories else []
    is_common = np.bincount(codes, minlength=len(column.categories or ())) >= fewest_rows
    named = [
        name for name, common in zip(column.categories or (), is_common, strict=True) if common
    ]
    has_many_numbers = not column.categories and len(column.values) - column.gaps >= fewest_rows
    return ColumnDescription(
        name=column.name,
        kind="empty" if column.gaps == len(column.values) else kind,
        categories=named,
        has_rare=not is_common.all(),
        offset=choose_offset(column.values) if has_many_numbers else 0.0,
    )
