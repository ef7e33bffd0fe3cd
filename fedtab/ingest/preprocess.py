"""From a data set's raw files to one typed table: its usable rows, features and target."""

import hashlib
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import numpy as np

from fedtab.data.schema import Column, Reading, Rows, Schema, Subgroup
from fedtab.data.split import first_times
from fedtab.data.table import Table, TableOrigin, write_table
from fedtab.errors import FedtabError, suggest
from fedtab.files import sha256
from fedtab.ingest.cells.categories import find_categories, merge_spellings, to_categories
from fedtab.ingest.cells.numbers import check_numbers, numbers_in
from fedtab.ingest.cells.parts import Part
from fedtab.ingest.column_warnings import number_warnings, outlier_warnings
from fedtab.ingest.columns import TypedColumn, as_categories, infer_type, text_of
from fedtab.ingest.combine import ROLES, CombinedColumns, combine_files, named_columns, rows_phrase
from fedtab.ingest.limits import MAX_CLASSES, MIN_ROWS
from fedtab.ingest.precision import choose_offset, precision_warnings
from fedtab.ingest.roles.periods import choose_periods, read_times, straddling_warnings
from fedtab.ingest.roles.subgroups import agree_on_subgroup, describe_levels, subgroup_codes
from fedtab.ingest.roles.weights import read_weights
from fedtab.ingest.spec import PreprocessSpec
from fedtab.randomness import stream
from fedtab.registry import MAX_CLIENTS, REHEARSAL
from fedtab.stamp import StampSummary

log = logging.getLogger(__name__)

KEPT_FOR_READING = ("missing", "values", "rename", "client_column", "id_column", "years_from")


def preprocess(
    spec: PreprocessSpec,
    paths: Sequence[Path],
    folder: Path,
    stamp: StampSummary,
    examine: Callable[[Table], list[str]] | None = None,
) -> None:
    """Read, check and store the data set that `spec` describes (see `DatasetSettings`).

    examine: finds further warnings in the typed table.
    """
    checksums = [sha256(path) for path in paths]
    for path, found, file in zip(paths, checksums, spec.get("files", ()), strict=True):
        if found != file["sha256"]:
            raise FedtabError(
                f"{path} has SHA-256 {found}, not {file['sha256']}. If it is a download, delete "
                "it; if you have just edited it, run the study again."
            )
    table, origin = (import_module(REHEARSAL).rehearse if "split" in spec else prepare)(spec, paths)
    origin["warnings"][:0] = examine(table) if examine else []
    for warning in origin["warnings"]:
        log.warning("%s", warning)
    log.info("%d rows, %d features", len(table.rows), len(table.schema.columns))
    origin = {"checksum": _checksum(checksums, table), "file_checksums": checksums, **origin}
    write_table(folder, table, origin, stamp)


def prepare(spec: PreprocessSpec, paths: Sequence[Path]) -> tuple[Table, TableOrigin]:
    """Return the typed table, and the counts and warnings for its manifest."""
    data = combine_files(spec, paths)
    no_features = {name for _, name in named_columns(spec, (*ROLES, "drop"))}
    names = [name for name in data.columns if name not in no_features]
    if not names:
        raise FedtabError(
            f"No feature is left. Each column is dropped or has another role: {list(data.columns)}."
        )
    rows = _keep_usable_rows(data, names, spec)
    target = read_target(data.columns[spec["target"]], spec)
    data.warnings += target.warnings
    classes = target.categories or ()
    if "positive" in spec:
        data.origin["positive"] = classes[1]
    row_id = np.arange(rows)
    site, site_names, group = np.zeros_like(row_id), tuple[str, ...](), row_id
    if "client_column" in spec:
        site, site_names = _identities(data, spec["client_column"])
        data.reading["site_names"] = list(site_names[:MAX_CLIENTS])
    if "group_column" in spec:
        group, _ = _identities(data, spec["group_column"])
    note_design(spec, len(site_names), data.origin)
    time = _times(data, spec, group) if "time_column" in spec else None
    weighted_by = spec.get("weight_column")
    weight = None if weighted_by is None else read_weights(data.columns[weighted_by])
    subgroups, levels = _subgroups(data, spec)
    features, columns = _features(data, names, rows, spec)
    given: Mapping[str, Any] = spec
    reading = cast(Reading, {k: given[k] for k in KEPT_FOR_READING if k in given} | data.reading)
    schema = Schema(columns, spec["target"], classes, reading, weighted_by, subgroups)
    truth = target.values.astype(np.int64) if schema.task == "classification" else target.values
    table = Table(
        schema, Rows(features, truth, row_id, weight, levels), site, site_names, group, time
    )
    return table, {**data.origin, "warnings": data.warnings}


def note_design(spec: PreprocessSpec, sites: int, origin: TableOrigin) -> None:
    if spec.get("design") == "new-site" and sites < 2:
        raise FedtabError(
            "`split: new-site` needs two sites or more, one to train and one to test, but "
            f"'{spec.get('client_column')}' has {sites}."
        )
    if "design" in spec:
        origin["design"] = spec["design"]


def _times(data: CombinedColumns, spec: PreprocessSpec, group: np.ndarray) -> np.ndarray:
    name = spec["time_column"]
    column = read_times(name, data.columns[name])
    firsts = first_times(column.values, group)
    data.origin["periods"], warnings = choose_periods(name, firsts, column.kind == "date")
    data.warnings += [*column.warnings, *warnings]
    start = data.origin["periods"]["test_from"]
    data.warnings += straddling_warnings(spec.get("group_column", ""), column.values, group, start)
    return column.values


def _subgroups(
    data: CombinedColumns, spec: PreprocessSpec
) -> tuple[tuple[Subgroup, ...], np.ndarray | None]:
    subgroups = []
    for name, edges in spec.get("subgroups", {}).items():
        if name not in data.columns:
            raise FedtabError(f"`subgroups` names '{name}'. {suggest(name, data.columns)}")
        is_declared = name in spec.get("categorical", ())
        found = describe_levels(name, data.columns[name], is_declared, edges is not None)
        subgroups.append(agree_on_subgroup(name, [found], edges, is_declared))
    codes = [subgroup_codes(subgroup, data.columns[subgroup.name]) for subgroup in subgroups]
    return tuple(subgroups), np.column_stack(codes) if codes else None


def _keep_usable_rows(data: CombinedColumns, features: list[str], spec: PreprocessSpec) -> int:
    """Drop the rows that lack what they need, draw the sample, and return how many are left."""
    is_usable = _is_filled(data.columns[spec["target"]])
    total = len(is_usable)
    data.origin["rows_without_target"] = without = total - int(is_usable.sum())
    if without:
        data.warnings.append(
            f"Dropped {rows_phrase(without)} without the target '{spec['target']}'."
        )
    keys = "client_column", "group_column", "time_column"
    needed = [name for _, name in named_columns(spec, keys)]
    for name in [*needed, *features] if spec.get("drop_incomplete") else needed:
        is_usable &= _is_filled(data.columns[name])
    kept = np.flatnonzero(is_usable)
    data.origin["incomplete_rows_dropped"] = total - len(kept)
    if others := total - without - len(kept):
        where = "" if spec.get("drop_incomplete") else f" in {' or '.join(map(repr, needed))}"
        data.warnings.append(f"Dropped {rows_phrase(others)} with a gap{where}.")
    if "weight_column" in spec:
        counts = read_weights(data.columns[spec["weight_column"]], is_usable)[kept] > 0
        if weightless := len(kept) - int(counts.sum()):
            data.warnings.append(f"Dropped {rows_phrase(weightless)} of weight 0.")
        kept = kept[counts]
    if len(kept) < MIN_ROWS:
        problem = f"The table has {len(kept)} usable rows; it needs {MIN_ROWS} or more."
        raise FedtabError(" ".join([problem, *data.warnings]))
    if spec.get("rows", total) < len(kept):
        kept = kept[np.sort(stream(0, "sample").permutation(len(kept))[: spec["rows"]])]
    if len(kept) < total:
        starts = np.cumsum([0, *(len(part.cells) for part in data.columns[spec["target"]][:-1])])
        shares = np.split(kept, np.searchsorted(kept, starts[1:]))
        for parts in data.columns.values():
            parts[:] = [
                p.take(s - start) for p, s, start in zip(parts, shares, starts, strict=True)
            ]
    return len(kept)


def _is_filled(parts: Sequence[Part]) -> np.ndarray:
    return np.concatenate([part.is_filled for part in parts])


def _identities(data: CombinedColumns, name: str) -> tuple[np.ndarray, tuple[str, ...]]:
    codes, spellings = to_categories(text_of(data.columns[name]))
    codes, names = merge_spellings(codes, spellings)
    if len(names) < len(spellings):
        data.warnings.append(f"In column '{name}', several spellings of one name were merged.")
    return codes, names


def _features(
    data: CombinedColumns, names: list[str], rows: int, spec: PreprocessSpec
) -> tuple[np.ndarray, tuple[Column, ...]]:
    features = np.empty((rows, len(names)), np.float32, order="F")
    columns = []
    declared = spec.get("categorical", ())
    for place, name in enumerate(names):
        parts = data.columns.pop(name)
        column = infer_type(name, parts, name in declared or parts[0].cells.name in declared)
        if column.problem:
            raise FedtabError(column.problem)
        data.warnings += column.warnings
        if column.kind == "date":
            data.reading.setdefault("dates", []).append(name)
        if column.gaps == rows:
            data.warnings.append(f"Column '{name}' has no values.")
        features[:, place] = column.values if column.categories else _shifted(column, data, spec)
        columns.append(Column(name, column.categories))
    return features, tuple(columns)


def _shifted(column: TypedColumn, data: CombinedColumns, spec: PreprocessSpec) -> np.ndarray:
    """A column's numbers or days less its offset, which is noted for reading new rows."""
    name, values, given = column.name, column.values, spec.get("offsets", {})
    if offset := given[name] if name in given else choose_offset(values):
        data.reading.setdefault("offsets", {})[name] = offset
        values = values - offset
    data.warnings += precision_warnings(name, values, column.kind == "date")
    return values


def _checksum(file_checksums: list[str], table: Table) -> str:
    """The SHA-256 of the one file, of several files' checksums, or of generated rows."""
    if len(file_checksums) == 1:
        return file_checksums[0]
    if file_checksums:
        return hashlib.sha256("".join(file_checksums).encode()).hexdigest()
    return hashlib.sha256(table.rows.features.tobytes() + table.rows.target.tobytes()).hexdigest()


def read_target(parts: Sequence[Part], spec: PreprocessSpec) -> TypedColumn:
    """Encode the target, which has no gaps by now.

    The `positive` class gets index 1, to which AUC and PR-AUC refer.
    """
    name = spec["target"]
    if spec["task"] == "regression":
        numbers = [numbers_in(part) for part in parts]
        values = np.concatenate([*map(check_numbers, parts, numbers)])
        if values.min() == values.max():
            raise FedtabError(f"The target '{name}' has one value only; it needs at least two.")
        warnings = (*number_warnings(name, parts, numbers), *outlier_warnings(name, parts, values))
        return TypedColumn(name, "number", values, warnings=warnings)
    column = as_categories(name, parts, merge=name not in spec.get("categorical", ()))
    classes = column.categories or ()
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise FedtabError(
            f"The target '{name}' has {len(classes):,} distinct values, but classification "
            f"takes 2 to {MAX_CLASSES:,}. For a quantity, set `task: regression`."
        )
    if "positive" in spec and place_of_positive(spec["positive"], name, classes) == 0:
        return replace(column, values=1 - column.values, categories=classes[::-1])
    return column


def place_of_positive(positive: str, target: str, classes: Sequence[str]) -> int:
    if len(classes) != 2:
        raise FedtabError(
            f"`positive` needs two classes, but the target '{target}' has {len(classes)}: "
            f"{', '.join(classes[:10])}. Merge them under `values`, or leave `positive` out."
        )
    if (place := int(find_categories([positive], classes)[0])) < 0:
        raise FedtabError(
            f"`positive`: '{positive}' is not a class of '{target}'. {suggest(positive, classes)}"
        )
    return place
