"""A table whose files are read apart, each by its own site, and never put together.

The sites' descriptions are merged into one schema. A rehearsal does the same in one process.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from statistics import median_low
from typing import Any, cast

import numpy as np
import pandas as pd

from fedtab.data.schema import OTHER, Column, Reading, Rows, Schema, Subgroup
from fedtab.data.table import Table, TableOrigin
from fedtab.errors import FedtabError, suggest
from fedtab.ingest.cells.categories import merge_spellings, to_categories
from fedtab.ingest.combine import named_columns
from fedtab.ingest.limits import MAX_CLASSES
from fedtab.ingest.names import match_names
from fedtab.ingest.preprocess import KEPT_FOR_READING, note_design, place_of_positive
from fedtab.ingest.roles.periods import agree_on_periods
from fedtab.ingest.roles.subgroups import agree_on_subgroup
from fedtab.ingest.site_file import (
    KINDS,
    SHARED_KEYS,
    ColumnDescription,
    Description,
    FileProblem,
    SiteFile,
)
from fedtab.ingest.spec import PreprocessSpec

FEWEST_ROWS = 5  # unless a site's policy says otherwise


def agree(spec: PreprocessSpec, sites: Mapping[str, Description]) -> tuple[Schema, TableOrigin]:
    """Merge the descriptions. Of a vertical federation's parties, the label holder comes first."""
    for key, name in named_columns(spec, SHARED_KEYS):
        has_party = "id_column" in spec and name.partition(".")[0] in sites
        if not has_party and all(name in own["lacks"] for own in sites.values()):
            known = dict.fromkeys(c["name"] for own in sites.values() for c in own["columns"])
            raise FedtabError(
                f"`{key}` names the column '{name}', which no site has. {suggest(name, known)}"
            )
    origin: TableOrigin = {
        "fewest_rows": max(own["fewest_rows"] for own in sites.values()),
        "warnings": [f"At {site}: {w}" for site, own in sites.items() for w in own["warnings"]],
    }
    by_name = _side_by_side(sites, origin) if "id_column" in spec else _by_column(sites)
    if not by_name:
        raise FedtabError("No feature is left. Each column is dropped or has another role.")
    declared = spec.get("categorical", ())
    columns = tuple(_column(name, at, name in declared) for name, at in by_name.items())
    if merged := [c.name for c in columns if OTHER in (c.categories or ())]:
        origin["warnings"].append(
            f"Rare categories keep their names at their site, and count as '{OTHER}', in: "
            f"{', '.join(map(repr, merged))}."
        )
    classes = _classes(spec, [own["target"] for own in sites.values() if own["target"]])
    if "positive" in spec:
        origin["positive"] = classes[1]
    reading = _reading(spec, sites, by_name, origin)
    note_design(spec, len(sites), origin)
    if "time_column" in spec:
        counts = [own["periods"] for own in sites.values() if own["target"] and "periods" in own]
        origin["periods"], warnings = agree_on_periods(spec["time_column"], counts)
        origin["warnings"] += warnings
    weight, subgroups = spec.get("weight_column"), _subgroups(spec, sites)
    return Schema(columns, spec["target"], classes, reading, weight, subgroups), origin


def _subgroups(spec: PreprocessSpec, sites: Mapping[str, Description]) -> tuple[Subgroup, ...]:
    subgroups = []
    for name, edges in spec.get("subgroups", {}).items():
        found = [
            own["subgroups"][name] for own in sites.values() if name in own.get("subgroups", ())
        ]
        if not found:
            raise FedtabError(f"`subgroups` names '{name}', which no file with the target has.")
        subgroups.append(agree_on_subgroup(name, found, edges, name in spec.get("categorical", ())))
    return tuple(subgroups)


ByColumn = dict[str, dict[str, ColumnDescription]]  # and then by site


def _by_column(sites: Mapping[str, Description]) -> ByColumn:
    """Columns are matched by name, and spelt as at the first site that has each."""
    by_name: ByColumn = {}
    for site, own in sites.items():
        spellings = match_names((column["name"] for column in own["columns"]), by_name)
        for column in own["columns"]:
            by_name.setdefault(spellings.get(column["name"], column["name"]), {})[site] = column
    return by_name


def _side_by_side(sites: Mapping[str, Description], origin: TableOrigin) -> ByColumn:
    """A column name that several parties use becomes `<party>.<name>`."""
    uses = Counter(column["name"] for own in sites.values() for column in own["columns"])
    by_name: ByColumn = {}
    for site, own in sites.items():
        names = [
            c["name"] if uses[c["name"]] == 1 else f"{site}.{c['name']}" for c in own["columns"]
        ]
        if taken := set(names) & set(by_name):
            raise FedtabError(f"Two columns would be named '{min(taken)}'. See `rename`.")
        by_name |= {name: {site: c} for name, c in zip(names, own["columns"], strict=True)}
        origin.setdefault("parties", []).append({"name": site, "columns": names})
    return by_name


def _column(name: str, sites: Mapping[str, ColumnDescription], is_declared: bool) -> Column:
    kinds = {own["kind"]: site for site, own in sites.items() if own["kind"] != "empty"}
    if len(kinds) > 1:
        found = ", but ".join(f"{KINDS[kind]} at {site}" for kind, site in kinds.items())
        raise FedtabError(
            f"Column '{name}' holds {found}. Translate them under `values`, or list the column "
            "under `categorical` or `drop`."
        )
    if "category" not in kinds:
        return Column(name)
    names = _union(list(sites.values()), is_declared)
    has_rare = any(own["has_rare"] for own in sites.values()) and OTHER not in names
    return Column(name, (*names, OTHER) if has_rare else names)


def _union(columns: Sequence[ColumnDescription], is_declared: bool) -> tuple[str, ...]:
    codes, names = to_categories(
        pd.Series([n for c in columns for n in c["categories"]], dtype=str)
    )
    return names if is_declared or not names else merge_spellings(codes, names)[1]


def _classes(spec: PreprocessSpec, targets: Sequence[ColumnDescription]) -> tuple[str, ...]:
    if spec["task"] == "regression":
        return ()
    name = spec["target"]
    classes = _union(targets, name in spec.get("categorical", ()))
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise FedtabError(
            f"The target '{name}' has {len(classes):,} classes that are common enough to be named, "
            f"but classification takes 2 to {MAX_CLASSES:,}. "
            "For a quantity, set `task: regression`."
        )
    is_reversed = "positive" in spec and place_of_positive(spec["positive"], name, classes) == 0
    return classes[::-1] if is_reversed else classes


def _reading(
    spec: PreprocessSpec, sites: Mapping[str, Description], columns: ByColumn, origin: TableOrigin
) -> Reading:
    given: Mapping[str, Any] = spec
    reading = {key: given[key] for key in KEPT_FOR_READING if key in given}
    reading["sites"] = {}
    for site, own in sites.items():
        if "id_column" in spec:
            facts = {"features": [name for name, at in columns.items() if site in at]}
        else:
            facts = {"lacks": [name for name, at in columns.items() if site not in at]}
            reading.setdefault("site_names", []).append(site)
            if facts["lacks"]:
                lacks = ", ".join(map(repr, facts["lacks"][:5]))
                origin["warnings"].append(f"{site} lacks {lacks}, so its rows have gaps there.")
        stored = own["reading"].get("sites", {}).get(site, {})
        reading["sites"][site] = stored | {key: names for key, names in facts.items() if names}
    layouts = [{k: v for k, v in own["reading"].items() if k != "sites"} for own in sites.values()]
    reading |= {k: v for k, v in layouts[0].items() if all(own.get(k) == v for own in layouts)}
    if repeated := {name for own in layouts for name in own.get("repeated", ())}:
        reading["repeated"] = sorted(repeated)
    if dates := [n for n, at in columns.items() if any(c["kind"] == "date" for c in at.values())]:
        reading["dates"] = dates
    proposed = {
        name: [own["offset"] for own in at.values() if own["offset"]]
        for name, at in columns.items()
    }
    offsets = {name: median_low(own) for name, own in proposed.items() if own}
    if unknown := [name for name in spec.get("offsets", ()) if name not in columns]:
        raise FedtabError(f"`offsets` names '{unknown[0]}'. {suggest(unknown[0], columns)}")
    if offsets := offsets | spec.get("offsets", {}):
        reading["offsets"] = offsets
    return cast(Reading, reading)


def label_holder_first(has_target: Mapping[str, bool], target: str) -> list[str]:
    holders = [name for name, holds in has_target.items() if holds]
    if len(holders) != 1:
        found = " and ".join(holders) or "none"
        raise FedtabError(f"Exactly one party must have the target '{target}', but {found} does.")
    return sorted(has_target, key=lambda name: name != holders[0])


def rehearse(spec: PreprocessSpec, paths: Sequence[Path]) -> tuple[Table, TableOrigin]:
    """Do in one place what real sites would do with these files, and put their rows together."""
    named = sorted(zip(spec["files"], paths, strict=True), key=lambda pair: pair[0]["name"])
    files = {file["name"]: SiteFile.read(path, spec, file) for file, path in named}
    if "id_column" in spec:
        files = _matched(files, spec["target"])
    try:
        schema, origin = agree(spec, {name: f.describe(FEWEST_ROWS) for name, f in files.items()})
    except FileProblem as problem:
        raise FedtabError(f"A site's file has a problem: {problem}") from problem
    labelled = [file for file in files.values() if file.has_target]
    if parties := origin.get("parties"):
        own = (files[party["name"]].encode(schema, party["columns"]) for party in parties)
        features = reduce(np.fmin, own)  # which ignores the gaps in the other parties' columns
    else:
        features = np.concatenate([f.encode_as_site(schema, FEWEST_ROWS) for f in labelled])
    sizes = [len(file) for file in labelled]
    site, starts = np.repeat(range(len(sizes)), sizes), np.cumsum([0, *sizes])
    group = np.concatenate([file.groups() for file in labelled]) + starts[site]
    names = () if parties else tuple(files)
    ids = np.split(np.arange(len(site)), starts[1:-1])
    rows = Rows.joined(
        [f.labelled_rows(schema, features[own], own) for f, own in zip(labelled, ids, strict=True)]
    )
    times = [column.values for file in labelled if (column := file.times())]
    return Table(schema, rows, site, names, group, np.concatenate(times) if times else None), origin


def _matched(files: Mapping[str, SiteFile], target: str) -> dict[str, SiteFile]:
    """The rows whose id all parties have, in the order of the label holder's file."""
    order = label_holder_first({name: file.has_target for name, file in files.items()}, target)
    ids = {name: pd.Index(files[name].ids()) for name in order}
    shared = reduce(lambda one, other: one[one.isin(other)], ids.values())
    return {name: files[name].take(own.get_indexer(shared)) for name, own in ids.items()}
