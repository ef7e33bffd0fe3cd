"""Combining a data set's files into one set of cleaned columns.

Files of sites hold different rows and are stacked. Files of parties hold different columns and are
joined by id. Every column that the study names must turn up.
"""

import importlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from fedtab.data.table import PartyColumns, TableOrigin
from fedtab.errors import FedtabError, suggest
from fedtab.ingest.cells.categories import to_categories
from fedtab.ingest.cells.cleaning import MISSING, clean
from fedtab.ingest.cells.notation import Notation
from fedtab.ingest.cells.parts import Part
from fedtab.ingest.columns import text_of
from fedtab.ingest.limits import check_size
from fedtab.ingest.names import match_names
from fedtab.ingest.sheets import Sheet
from fedtab.ingest.spec import PreprocessSpec
from fedtab.registry import READERS

IDENTIFIERS = ("client_column", "group_column", "id_column")
Columns = dict[str, list[Part]]  # all columns have parts of the same lengths
ROLES = ("target", "weight_column", "time_column", *IDENTIFIERS)
# A join may put the party's name before a column's.
AFTER_JOIN = ("drop", "categorical", "offsets", "subgroups")
NAMING_COLUMNS = (*ROLES, *AFTER_JOIN, "values", "years_from")
KEPT_LAYOUT = (
    "separator",
    "decimal",
    "day_first",
    "columns",
    "sheet_column",
)  # for reading new files
SHOWN = 5


@dataclass(frozen=True)
class Source:
    """One file's columns."""

    name: str
    parts: dict[str, Part]
    layout: Mapping[str, Any]
    notation: Notation
    file: Mapping[str, Any]  # its own settings

    @classmethod
    def of(cls, sheet: Sheet, file: Mapping[str, Any]) -> Self:
        parts = {name: sheet.part(name) for name in sheet.cells}
        return cls(sheet.name, parts, sheet.layout, sheet.notation, file)

    def filler(self, name: str) -> Part:
        """Stand in for a column that the file lacks: with gaps, or with zeros in LIBSVM."""
        other = next(iter(self.parts.values()))
        value = 0.0 if self.is_sparse else np.nan
        return Part(pd.Series(value, other.cells.index, name=name), self.name, self.notation)

    @property
    def is_sparse(self) -> bool:
        return self.layout.get("format") == "libsvm"


def clean_source(source: Source, spec: Mapping[str, Any]) -> None:
    """Remove the dropped columns and clean the others, in place: a large table is held once."""
    identifiers = [spec.get(key) for key in IDENTIFIERS]
    declared = spec.get("missing", ())
    needed = {name for _, name in named_columns(spec, (*ROLES, "subgroups"))}
    for name in list(source.parts):
        if name in spec.get("drop", ()) and name not in needed:
            del source.parts[name]
            continue
        # A site called NA is a site, unless the study says otherwise.
        missing = declared if name in identifiers else (*MISSING, *declared)
        values, own = (each.get("values", {}).get(name, {}) for each in (spec, source.file))
        part = source.parts[name].noted(years_from=spec.get("years_from", {}).get(name))
        source.parts[name] = clean(part, missing, values, own)


def stack(sources: Sequence[Source]) -> tuple[Columns, list[list[str]]]:
    """Return the columns, spelt as in the first file that has each, and what each file lacks."""
    names: list[str] = []
    aligned = []
    for source in sources:
        spellings = match_names(source.parts, names)
        aligned.append({spellings.get(name, name): part for name, part in source.parts.items()})
        names = list(dict.fromkeys([*names, *aligned[-1]]))
    pairs = list(zip(sources, aligned, strict=True))
    columns = {name: [own.get(name) or s.filler(name) for s, own in pairs] for name in names}
    return columns, [[n for n in names if n not in own and not s.is_sparse] for s, own in pairs]


def join(sources: Sequence[Source], id_column: str) -> tuple[list[dict[str, Part]], int]:
    """Inner-join the parties' files on `id_column`, in the first file's order.

    Return each file's columns, and how many ids were dropped; a row without an id counts as one. A
    column name that several files use becomes `<party>.<name>`.
    """
    ids = [_ids(source, id_column) for source in sources]
    codes, names = to_categories(text_of(ids))
    rows = np.full((len(ids), len(names)), -1)  # of each id in each file
    shares = np.split(codes, np.cumsum([len(part.cells) for part in ids[:-1]]))
    for own_rows, part, own in zip(rows, ids, shares, strict=True):
        if (is_repeat := pd.Series(own).duplicated().to_numpy() & (own >= 0)).any():
            part.refuse(is_repeat, "is there twice. `id_column` must name each row once.")
        own_rows[own[own >= 0]] = np.flatnonzero(own >= 0)
    shared = np.flatnonzero((rows >= 0).all(axis=0))
    if not shared.size:
        raise FedtabError(f"`id_column`: no value of '{id_column}' occurs in all of the files.")
    shared = shared[np.argsort(rows[0, shared])]
    uses = Counter(name for source in sources for name in source.parts)
    joined = [
        {
            name if uses[name] == 1 else f"{source.file['name']}.{name}": part.take(own[shared])
            for name, part in source.parts.items()
            if name != id_column
        }
        for source, own in zip(sources, rows, strict=True)
    ]
    return joined, len(names) - len(shared) + int((codes < 0).sum())


def missing_column_error(key: str, name: str, where: str, found: Sequence[str]) -> FedtabError:
    return FedtabError(
        f"`{key}` names the column '{name}', which {where} lacks. {suggest(name, found)} If these "
        "are not the column names, see the data set's `separator`, `skip_rows`, `header` and "
        "`encoding`. If a file uses another name for it, see `rename`."
    )


def _ids(source: Source, id_column: str) -> Part:
    if id_column not in source.parts:
        raise missing_column_error("id_column", id_column, source.name, list(source.parts))
    return source.parts[id_column]


@dataclass
class CombinedColumns:
    """A data set's cleaned columns, whose types are yet to be inferred.

    reading: what it takes to read new files alike; see `Schema.reading`.
    origin: facts for the table's manifest.
    """

    columns: Columns = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)
    origin: TableOrigin = field(default_factory=lambda: TableOrigin())
    warnings: list[str] = field(default_factory=list)


def named_columns(spec: Mapping[str, Any], keys: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield (key, column) for each column that these keys of the spec name."""
    for key in keys:
        given = spec.get(key, ())
        yield from ((key, name) for name in ([given] if isinstance(given, str) else given))


def rows_phrase(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def combine_files(spec: PreprocessSpec, paths: Sequence[Path]) -> CombinedColumns:
    found = importlib.import_module(READERS[spec["reader"]]).read(paths, spec)
    is_one_frame = isinstance(found, pd.DataFrame)
    sheets = iter([Sheet("the table", found)] if is_one_frame else found)
    result = CombinedColumns()
    sources, written, names = [], [], []
    files: Sequence[Mapping[str, Any]] = [{}] if is_one_frame else spec["files"]
    for file in files:
        sheet = next(sheets)
        written += list(sheet.cells)
        if sheet.layout.get("header") is False:
            sheet.layout["columns"] = tuple(sheet.cells)
        sheet = _named_as_asked(sheet, spec, file)
        names += list(sheet.cells)
        result.warnings += sheet.warnings
        sources.append(Source.of(sheet, file))
        del sheet  # lets each raw column go as soon as it is cleaned
        clean_source(sources[-1], spec)
    for key, name in named_columns(spec, ["rename"]):
        if name not in written:
            raise missing_column_error(key, name, "the table", list(dict.fromkeys(written)))
    (_add_joined if "id_column" in spec else _add_stacked)(sources, spec, result)
    for key, name in named_columns(spec, NAMING_COLUMNS):
        if name not in names and not (key in AFTER_JOIN and name in result.columns):
            raise missing_column_error(key, name, "the table", list(dict.fromkeys(names)))
    parts = next(iter(result.columns.values()))
    check_size("The table", sum(len(part.cells) for part in parts), len(result.columns))
    for key in KEPT_LAYOUT:
        if len(used := {source.layout.get(key) for source in sources} - {None}) == 1:
            result.reading[key] = used.pop()
    if repeated := [name for source in sources for name in source.layout.get("repeated", ())]:
        result.reading["repeated"] = sorted(set(repeated))
    notations = {name: _own_notation(parts, sources) for name, parts in result.columns.items()}
    if notations := {name: own for name, own in notations.items() if own}:
        result.reading["notations"] = notations
    return result


def _own_notation(parts: Sequence[Part], sources: Sequence[Source]) -> dict[str, Any]:
    """What a column's parts have in common, and their files as a whole do not."""
    layouts = {source.name: source.layout for source in sources}
    own: dict[str, Any] = {}
    for key in ("decimal", "day_first"):
        used = [(getattr(p.notation, key), layouts[p.file].get(key)) for p in parts]
        if len(found := {value for value, usual in used if value != usual}) == 1:
            own[key] = found.pop()
    labels = [part.notation.labels for part in parts]
    merged = {code: label for each in labels for code, label in each.items()}
    if merged and all(each.items() <= merged.items() for each in labels):
        own["labels"] = merged
    return own


def _named_as_asked(sheet: Sheet, spec: PreprocessSpec, file: Mapping[str, Any]) -> Sheet:
    for key, name in named_columns(file, ["rename"]):
        if name not in sheet.cells:
            raise missing_column_error(
                f"sites.{file['name']}.{key}", name, sheet.name, list(sheet.cells)
            )
    sheet = sheet.renamed({**spec.get("rename", {}), **file.get("rename", {})})
    for key, name in named_columns(file, ["values"]):
        if name not in sheet.cells:
            raise missing_column_error(
                f"sites.{file['name']}.{key}", name, sheet.name, list(sheet.cells)
            )
    for name, value in file.get("add", {}).items():
        if "name" in file and name in sheet.cells and sheet.cells[name].nunique() > 1:
            raise FedtabError(
                f"Each file's name is put into the column '{name}', but {sheet.name} already has "
                "such a column with several values. Give `client_column` a new name. Or, to take "
                "the sites from that column, list the files under `path`."
            )
        sheet.cells[name] = value
    if "id_column" not in spec:
        for key, name in named_columns(spec, ROLES):
            if name not in sheet.cells:
                raise missing_column_error(key, name, sheet.name, list(sheet.cells))
    return sheet


def _add_stacked(sources: list[Source], spec: PreprocessSpec, result: CombinedColumns) -> None:
    result.columns, lacks = stack(sources)
    for source, names in zip(sources, lacks, strict=True):
        if names:
            more = f" and {len(names) - SHOWN} more" if len(names) > SHOWN else ""
            result.warnings.append(
                f"{source.name} lacks {', '.join(map(repr, names[:SHOWN]))}{more}, so its rows "
                "have gaps there. If it only uses other names, see `rename`."
            )
        _store_site_reading(source, {"lacks": names}, result)


def _add_joined(sources: list[Source], spec: PreprocessSpec, result: CombinedColumns) -> None:
    """Join the parties' files into `result`, the party with the target first."""
    for key, name in named_columns(spec, ROLES[:-1]):
        holders = [source for source in sources if name in source.parts]
        if len(holders) > 1:
            raise FedtabError(
                f"`{key}`: both {holders[0].name} and {holders[1].name} have the column '{name}'. "
                "Remove it from one, or `rename` it there and `drop` it."
            )
    sources = sorted(sources, key=lambda source: spec["target"] not in source.parts)
    joined, unmatched = join(sources, spec["id_column"])
    no_features = {name for _, name in named_columns(spec, (*ROLES, "drop"))}
    parties: list[PartyColumns] = []
    for source, parts in zip(sources, joined, strict=True):
        if taken := set(parts) & set(result.columns):
            raise FedtabError(f"Two columns would be named '{min(taken)}'. See `rename`.")
        result.columns |= {name: [part] for name, part in parts.items()}
        features = [name for name in parts if name not in no_features]
        parties.append({"name": source.file["name"], "columns": features})
        _store_site_reading(source, {"features": features}, result)
    result.origin |= {"parties": parties, "unmatched_rows": unmatched}
    if unmatched:
        result.warnings.append(f"Dropped {rows_phrase(unmatched)} whose id is not in every file.")


def _store_site_reading(source: Source, facts: Mapping[str, Any], result: CombinedColumns) -> None:
    if "name" in source.file:
        own = {key: source.file.get(key) for key in ("rename", "values")}
        own |= {key: source.layout.get(key) for key in KEPT_LAYOUT}
        known = {key: value for key, value in {**own, **facts}.items() if value not in (None, [])}
        result.reading.setdefault("sites", {})[source.file["name"]] = known
