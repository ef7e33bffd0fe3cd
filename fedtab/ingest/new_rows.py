"""Reading new rows into a trained model's schema, cleaned as its training rows were."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedtab.data.schema import OTHER, Column, Reading, Schema, SiteReading
from fedtab.errors import FedtabError, suggest
from fedtab.ingest.cells.categories import YES_NO, find_categories, is_yes_no
from fedtab.ingest.cells.cleaning import ERRORS, MISSING, clean
from fedtab.ingest.cells.dates import dates_in
from fedtab.ingest.cells.notation import Notation
from fedtab.ingest.cells.numbers import check_numbers, numbers_in
from fedtab.ingest.cells.parts import Part
from fedtab.ingest.column_warnings import number_warnings
from fedtab.ingest.combine import Source, join, rows_phrase
from fedtab.ingest.header import UNNAMED, name_columns
from fedtab.ingest.names import fold, match_names, name_key, site_name
from fedtab.ingest.sheets import Sheet, as_sheet, read_sheet

SHOWN = 5


@dataclass(frozen=True)
class NewRows:
    """Rows to predict, encoded for a model.

    features: as `Rows.features`.
    sites: each row's site, in the training's spelling; None where it is not known.
    cells: the rows as they were read, with all their columns.
    further: the cleaned cells of the further columns that were asked for and found. Each has a
        part for each site with rules of its own, and indexing by `order` restores the rows' order.
    """

    features: np.ndarray
    sites: list[str | None]
    cells: pd.DataFrame
    warnings: list[str]
    notation: Notation
    further: dict[str, list[Part]]
    order: np.ndarray


def read_new_rows(
    source: Path | pd.DataFrame | Sequence[Path],
    schema: Schema,
    site: str | None = None,
    site_column: str | None = None,
    settings: Mapping[str, Any] | None = None,
    further: Sequence[Column] = (),
) -> NewRows:
    """Read and encode rows for the model that has `schema`.

    source: a file, a frame, or one file per party.
    site: the site of all rows. Without it, each row's site comes from `site_column`, else from the
        training's client column, else from the file's name.
    settings: the file's layout, under the study's keys. They override the guesses.
    further: columns that the model doesn't take, such as the target.
    """
    reading = schema.reading
    known = reading.get("site_names", [])
    file_site = site_name(source) if isinstance(source, Path) else ""
    default = site or (file_site if find_categories([file_site], known)[0] >= 0 else None)
    default = _spelt_as_known([default], known)[0] if default else reading.get("own_site")
    client_column = site_column or reading.get("client_column")
    codes = [column.name for column in (*schema.columns, *further) if column.is_categorical]
    sheet = _open_sheet(source, schema, codes, client_column, default, settings or {})
    sites = np.full(len(sheet.cells), default, object)
    found = _match_columns(sheet, schema, default, client_column)
    if site is None and client_column in found:
        values = reading.get("values", {}).get(client_column, {})
        part = _as_trained(sheet, found[client_column], client_column, reading, known)
        part = clean(part, reading.get("missing", ()), values, {})
        codes, words = pd.factorize(part.text())
        named = _spelt_as_known(list(words), known)
        if own_site := reading.get("own_site"):  # which may call itself otherwise in its files
            named = [name if name in known else own_site for name in named]
        sites = np.array([*named, default], object)[codes]
    elif site is None and site_column:
        cure = suggest(site_column, sheet.cells.columns)
        raise FedtabError(f"{sheet.name} lacks the column '{site_column}'. {cure}")
    features = np.empty((len(sites), len(schema.columns)), np.float32)
    warnings = list(sheet.warnings)
    by_site: dict[str | None, np.ndarray] = {n: sites == n for n in reading.get("sites", {})}
    by_site[None] = ~np.any([np.zeros(len(sites), bool), *by_site.values()], axis=0)
    by_site = {name: is_own for name, is_own in by_site.items() if is_own.any()}
    for name, is_own in by_site.items():
        features[is_own] = _features(sheet, is_own, schema, name, warnings)
    parts = _further_parts(sheet, by_site, replace(schema, columns=tuple(further)))
    order = np.concatenate([np.empty(0), *map(np.flatnonzero, by_site.values())]).argsort()
    warnings = [*dict.fromkeys(warnings)]
    return NewRows(features, sites.tolist(), sheet.cells, warnings, sheet.notation, parts, order)


def _further_parts(
    sheet: Sheet, by_site: Mapping[str | None, np.ndarray], wanted: Schema
) -> dict[str, list[Part]]:
    parts: dict[str, list[Part]] = {column.name: [] for column in wanted.columns}
    for site, rows in by_site.items() if parts else ():
        found = _match_columns(sheet, wanted, site)
        _refuse_repeated(sheet, found, wanted.reading)
        for column in (column for column in wanted.columns if column.name in found):
            part, _ = _cleaned(sheet, found[column.name], rows, column, wanted.reading, site)
            parts[column.name].append(part)
    return {name: own for name, own in parts.items() if len(own) == len(by_site)}


def _site_reading(reading: Reading, site: str | None) -> SiteReading | None:
    return None if site is None else reading.get("sites", {}).get(site)


def _spelt_as_known(words: list[str], known: Sequence[str]) -> list[str]:
    places = find_categories(words, known)
    return [known[place] if place >= 0 else word for word, place in zip(words, places, strict=True)]


def _features(
    sheet: Sheet, rows: np.ndarray, schema: Schema, site: str | None, warnings: list[str]
) -> np.ndarray:
    """Encode the `rows` of one site. None stands for all sites that had no file of their own."""
    reading = schema.reading
    sites = reading.get("sites", {})
    own = _site_reading(reading, site) or SiteReading()
    found = _match_columns(sheet, schema, site)
    served = {*found, *own.get("lacks", ())}
    absent = [column.name for column in schema.columns if column.name not in served]
    is_sparse = sheet.layout.get("format") == "libsvm"
    if absent and not (is_sparse and all(name.startswith("x") for name in absent)):
        unused = [name for name in sheet.cells if name not in found.values()]
        raise FedtabError(
            f"{sheet.name} lacks the column{'s' * (len(absent) > 1)} {_some(absent)}, which the "
            "model needs. If the values are not known, add an empty column."
            + (f" Columns that the model does not use: {_some(unused)}." if unused else "")
        )
    if site is None and any("values" in each for each in sites.values()):
        warnings.append("Rows of no known site were read without any site's `values` replacements.")
    features = np.full((rows.sum(), len(schema.columns)), 0 if is_sparse else np.nan, np.float32)
    _refuse_repeated(sheet, found, reading)
    for place, column in enumerate(schema.columns):
        if column.name in found:
            part, values = _cleaned(sheet, found[column.name], rows, column, reading, site)
            encoded = _encode(part, column, reading, values, warnings)
            features[:, place] = encoded - reading.get("offsets", {}).get(column.name, 0)
    return features


def _cleaned(
    sheet: Sheet, written: str, rows: np.ndarray, column: Column, reading: Reading, site: str | None
) -> tuple[Part, dict[str, Any]]:
    """One site's cells of a column, and the replacements that were made in them."""
    own = _site_reading(reading, site) or SiteReading()
    values, own_values = (_values(each, column.name, reading) for each in (reading, own))
    own_values = own_values or _party_values(column.name, reading)
    # A model of an earlier release may have a workbook's errors among its categories.
    categories = column.categories or ()
    gaps = set(MISSING) - set(ERRORS).intersection(categories)
    part = _as_trained(sheet, written, column.name, reading, (*categories, *values, *own_values))
    missing = (*gaps, *reading.get("missing", ()))
    part = clean(part.take(np.flatnonzero(rows)), missing, values, own_values)
    return part, {**values, **own_values}


def _refuse_repeated(sheet: Sheet, found: Mapping[str, str], reading: Reading) -> None:
    """Nothing says which of two columns of one name is meant, unless the training had both too."""
    known = set(map(name_key, reading.get("repeated", ())))
    for name in sheet.layout.get("repeated", ()):
        if name in found.values() and name_key(name) not in known:
            raise FedtabError(f"{sheet.name} has several columns named '{name}'. Keep one of them.")


def _as_trained(
    sheet: Sheet, written: str, name: str, reading: Reading, words: Sequence[str]
) -> Part:
    """The sheet's column `written`, with what the training knew of how `name` is written.

    words: those that the training's cells had. They show whether it read labels or their codes.
    """
    part, proven = sheet.part(written), sheet.notations.get(written, {})
    known: dict[str, Any] = {**reading.get("notations", {}).get(name, {})}
    labels = known.pop("labels", {})
    if part.notation.labels:
        is_known = labels or not set(words).isdisjoint(part.notation.labels.values())
        labels = part.notation.labels if is_known else {}
    elif not labels.keys().isdisjoint(labels.values()):
        labels = {}  # a cell could be a code or a label
    if sheet.layout.get("separator") != reading.get("separator"):
        known.pop("decimal", None)
    facts = {key: value for key, value in known.items() if proven.get(key) is None}
    years_from = reading.get("years_from", {}).get(_own_name(name, reading))
    return part.noted(**facts, labels=labels, years_from=years_from)


def _own_name(name: str, reading: Mapping[str, Any]) -> str:
    """A column's name without the party's prefix, as the study's settings have it."""
    parties = reading.get("sites", {}) if "id_column" in reading else {}
    party = next((party for party in parties if name.startswith(f"{party}.")), None)
    return name.removeprefix(f"{party}.") if party else name


def _values(settings: Mapping[str, Any], name: str, reading: Mapping[str, Any]) -> dict[str, Any]:
    return settings.get("values", {}).get(_own_name(name, reading), {})


def _party_values(name: str, reading: Mapping[str, Any]) -> dict[str, Any]:
    parties = reading.get("sites", {}).values() if "id_column" in reading else ()
    return next(
        (_values(own, name, reading) for own in parties if name in own.get("features", ())), {}
    )


def _encode(
    part: Part,
    column: Column,
    reading: Mapping[str, Any],
    values: Mapping[str, str | None],
    warnings: list[str],
) -> np.ndarray:
    if column.name in reading.get("dates", ()):
        return dates_in(part)
    if column.categories is None:
        numbers = numbers_in(part)
        is_invalid = np.isnan(numbers) & part.is_filled
        if is_invalid.any() and is_yes_no(part.cells.dropna().unique()):
            cells = part.cells.map(lambda word: YES_NO[fold(word)], na_action="ignore")
            return numbers_in(replace(part, cells=cells.astype(float)))
        warnings += number_warnings(column.name, [part], [numbers])
        return check_numbers(part, numbers)
    codes, found = pd.factorize(part.text())
    words = found.tolist()
    places = find_categories(words, column.categories)
    # What `values` replaces may be spelt otherwise too.
    replaced = np.append(
        find_categories([new or "" for new in values.values()], column.categories), -1
    )
    places = np.where(places < 0, replaced[find_categories(words, list(values))], places)
    if OTHER in column.categories:
        places[places < 0] = column.categories.index(OTHER)
    if unseen := [words[place] for place in np.flatnonzero(places < 0)]:
        warnings.append(
            f"Column '{column.name}' has values that training did not see, which count as gaps: "
            f"{_some(unseen)}."
        )
    return np.append(np.where(places < 0, np.nan, places), np.nan)[codes]


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - SHOWN:,} more" if len(names) > SHOWN else ""
    return ", ".join(map(repr, names[:SHOWN])) + more


def _open_sheet(
    source: Path | pd.DataFrame | Sequence[Path],
    schema: Schema,
    codes: Sequence[str],
    client_column: str | None,
    site: str | None,
    settings: Mapping[str, Any],
) -> Sheet:
    settings = {"categorical": codes, **{k: v for k, v in settings.items() if v is not None}}
    own = _site_reading(schema.reading, site)
    known = schema.reading if own is None else own
    if isinstance(source, pd.DataFrame):
        header = [str(name).strip() for name in source.columns]
        cells = name_columns(source.copy(deep=False), None, header, "The frame")
        sheet = as_sheet(Sheet("the frame", cells), settings, ())
    elif isinstance(source, Path):
        sheet = _open_file(source, schema, client_column, known, settings)
    else:
        return _join_parties(source, schema, settings)
    return _with_known_notation(sheet, known)


def _match_columns(
    sheet: Sheet, schema: Schema, site: str | None, client_column: str | None = None
) -> dict[str, str]:
    """Map each of the model's columns that the sheet has to its name in the sheet.

    The study's and the site's `rename` apply as in training if the sheet has all their old names.
    Otherwise they only supply columns that would be missing, as other sites' `rename` always do.
    """
    reading, sites = schema.reading, schema.reading.get("sites", {})
    wanted = [*(column.name for column in schema.columns), *filter(None, [client_column])]
    of_site = _site_reading(reading, site) or SiteReading()
    own = {**reading.get("rename", {}), **of_site.get("rename", {})}
    found = _find_columns(sheet, wanted)
    needed = {old: new for old, new in own.items() if new in wanted}
    if len(olds := _find_columns(sheet, list(needed))) == len(needed):
        found |= {new: olds[old] for old, new in needed.items()}
    for rename in (own, *(other.get("rename", {}) for other in sites.values())):
        for old, name in _find_columns(sheet, list(rename)).items():
            if name not in found.values():
                found.setdefault(rename[old], name)
    return found


def _find_columns(sheet: Sheet, wanted: Sequence[str]) -> dict[str, str]:
    spellings = {new: old for old, new in match_names(sheet.cells.columns, wanted).items()}
    return {name: name for name in wanted if name in sheet.cells} | spellings


def _open_file(
    path: Path,
    schema: Schema,
    client: str | None,
    known: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> Sheet:
    """Read one file. `known` is the layout of the training files, or of this site's file."""
    reading = schema.reading
    wanted = [schema.target, *(column.name for column in schema.columns), *filter(None, [client])]
    for each in (reading, *reading.get("sites", {}).values()):
        wanted += each.get("rename", {})
    if "columns" in known:  # the training's file had no header
        wanted.append(UNNAMED.format(1))
    # A row of marks for gaps must not pass for a row of units.
    trained = {key: value for key, value in reading.items() if key in ("missing", "values")}
    if "sheet_column" in known and "sheet" not in settings:
        trained["sheet_column"] = known["sheet_column"]
    sheet = read_sheet(path, {**trained, **settings}, wanted, as_written=True)
    rows = sheet.cells.index
    is_numbered = len(rows) and "sheet_column" not in sheet.layout
    if is_numbered and (empty := int(rows[-1] - rows[0]) + 1 - len(rows)):
        sheet.warnings.append(
            f"Left out {rows_phrase(empty)} without values from the middle of {path.name}, so the "
            "rows of the output don't line up with that file."
        )
    if sheet.layout.get("header") is not False or "columns" in settings:
        return sheet
    if "columns" not in known:
        raise FedtabError(f"{path.name} has no header that names the model's columns.")
    names, width = known["columns"], sheet.cells.shape[1]
    if width != len(names):
        rename = {**reading.get("rename", {}), **known.get("rename", {})}
        names = [name for name in names if rename.get(name, name) != schema.target]
    if width != len(names):
        raise FedtabError(
            f"{path.name} has {width} columns and no header. It needs the "
            f"{len(known['columns'])} columns of the training file, with or without the target."
        )
    return sheet.renamed(dict(zip(sheet.cells, names, strict=True)))


def _with_known_notation(sheet: Sheet, known: Mapping[str, Any]) -> Sheet:
    """Fall back on the training files' notation where the new cells don't prove their own.

    The decimal sign tends to go with the separator, so it carries over only if that is the same.
    """
    is_alike = sheet.layout.get("separator") == known.get("separator")
    keys = ("day_first", "decimal") if is_alike else ("day_first",)
    return replace(sheet, layout={key: known[key] for key in keys if key in known} | sheet.layout)


def _join_parties(paths: Sequence[Path], schema: Schema, settings: Mapping[str, Any]) -> Sheet:
    reading = schema.reading
    if "id_column" not in reading:
        raise FedtabError(
            "Give one file. Only a model that was trained on one file per party takes several."
        )
    parties, id_column = reading["sites"], reading["id_column"]
    names = [site_name(path) for path in paths]
    if sorted(names) != sorted(parties):
        names = list(parties)
    if len(paths) != len(names):
        raise FedtabError(f"Give one file for each party, in this order: {', '.join(parties)}.")
    sources, warnings, notations = [], [], dict[str, dict[str, Any]]()
    for path, name in zip(paths, names, strict=True):
        rename = {**reading.get("rename", {}), **parties[name].get("rename", {})}
        own = [column.removeprefix(f"{name}.") for column in parties[name].get("features", ())]
        order = {"columns": parties[name]["columns"]} if "columns" in parties[name] else {}
        sheet = read_sheet(path, {**order, **settings}, [id_column, *own, *rename])
        sheet = _with_known_notation(sheet, parties[name]).renamed(rename)
        warnings += sheet.warnings
        sources.append(source := Source.of(sheet, {"name": name}))
        if id_column in source.parts:
            source.parts[id_column] = clean(source.parts[id_column], (), {}, {})
    joined, unmatched = join(sources, id_column)
    if unmatched:
        warnings.append(f"Left out {unmatched:,} rows whose id is not in every file.")
    first = next(iter(joined[0].values())).cells.index
    columns = {id_column: sources[0].parts[id_column].cells.loc[first]}
    for parts in joined:
        columns |= {name: part.cells.set_axis(first) for name, part in parts.items()}
        notations |= {name: asdict(part.notation) for name, part in parts.items()}
    return Sheet("the parties' files", pd.DataFrame(columns), {}, warnings, notations)
