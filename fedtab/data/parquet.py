"""Rows as Parquet files that any tool can read: categories and classes are stored by name.

Columns are converted through their buffers, because pyarrow's usual conversions import pandas,
which takes longer than a small training run.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fedtab.data.schema import Rows, Schema
from fedtab.errors import FedtabError
from fedtab.files import atomic

RESERVED = ("row_id", "split", "client", "group")
_OPTIONAL = {"weight": np.float64, "block": np.int64, "site": np.int64}  # fields of `Rows`


def numbers_column(values: np.ndarray, is_present: np.ndarray | None = None) -> pa.Array:
    data = pa.py_buffer(np.ascontiguousarray(values))
    validity = None
    if is_present is not None:
        validity = pa.py_buffer(np.packbits(is_present, bitorder="little"))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def names_column(codes: np.ndarray, names: Sequence[str]) -> pa.Array:
    """Store `names[code]` for each row; a NaN code is a gap."""
    is_present = ~np.isnan(codes)
    # Only the names in use, or each small shard would repeat a long list of categories.
    used, inverse = np.unique(codes[is_present].astype(np.int64), return_inverse=True)
    indices = np.zeros(len(codes), np.int32)
    indices[is_present] = inverse
    encoded = [names[code].encode() for code in used]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    words = pa.StringArray.from_buffers(
        len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))
    )
    return pa.DictionaryArray.from_arrays(numbers_column(indices, is_present), words, safe=False)


def read_numbers(column: pa.ChunkedArray, dtype: type) -> np.ndarray:
    parts = [_to_numpy(chunk, np.nan) for chunk in column.chunks]
    return np.concatenate([np.empty(0, dtype), *parts]).astype(dtype, copy=False)


def read_column(path: Path, name: str) -> np.ndarray:
    """One numeric column as floats, NaN for a gap."""
    with path.open("rb") as file:
        return read_numbers(pq.ParquetFile(file).read([name], use_threads=False)[name], np.float64)


def read_codes(column: pa.ChunkedArray, names: Sequence[str]) -> np.ndarray:
    """Return each row's index in `names` as a float, NaN for a gap."""
    place = {name: index for index, name in enumerate(names)}
    parts = []
    for chunk in column.chunks:
        codes = np.array([*(place[name] for name in chunk.dictionary.to_pylist()), np.nan])
        parts.append(codes[_to_numpy(chunk.indices, -1)])
    return np.concatenate([np.empty(0), *parts])


def write_columns(path: Path, columns: Mapping[str, pa.Array]) -> None:
    table = pa.Table.from_arrays(list(columns.values()), list(columns))
    with atomic(path) as scratch, scratch.open("wb") as file:
        pq.write_table(table, file, write_statistics=False)


def write_rows(
    path: Path,
    schema: Schema,
    rows: Rows,
    extra: Mapping[str, pa.Array],
    *,
    has_target: bool = True,
) -> None:
    *features, target = _stored_names(schema)
    offsets = schema.reading.get("offsets", {})
    columns = {
        name: numbers_column(_in_own_units(values, offsets.get(column.name)))
        if column.categories is None
        else names_column(values, column.categories)
        for name, column, values in zip(features, schema.columns, rows.features.T, strict=True)
    }
    if has_target:
        columns[target] = target_column(rows.target, schema)
        for field, values in rows.arrays().items():
            if field in _OPTIONAL:
                columns[free_name(schema, f"row_{field}")] = numbers_column(values)
        if rows.subgroups is not None:
            for (name, levels), codes in zip(_levels(schema), rows.subgroups.T, strict=True):
                columns[name] = names_column(np.where(codes < 0, np.nan, codes), levels)
    write_columns(path, {**columns, "row_id": numbers_column(rows.row_id), **extra})


def target_column(target: np.ndarray, schema: Schema) -> pa.Array:
    if schema.task == "regression":
        return numbers_column(target)
    return names_column(target, schema.classes)


def read_rows(path: Path, schema: Schema, *, has_target: bool = True) -> tuple[Rows, pa.Table]:
    """Return the rows, and the stored table for its further columns.

    A party without labels has no target in its file, and its `Rows.target` is empty.
    """
    *names, target = _stored_names(schema)
    by_name = [name for name, c in zip(names, schema.columns, strict=True) if c.is_categorical]
    if has_target and schema.task == "classification":
        by_name.append(target)
    try:
        with path.open("rb") as file:
            subgroups = [s for s in _levels(schema) if s[0] in pq.read_schema(file).names]
            by_name += [name for name, _ in subgroups]
            stored = pq.ParquetFile(file, read_dictionary=by_name).read(use_threads=False)
        features = np.empty((len(names), stored.num_rows), np.float32)
        for values, name, column in zip(features, names, schema.columns, strict=True):
            if offset := schema.reading.get("offsets", {}).get(column.name):
                values[:] = read_numbers(stored[name], np.float64) - offset
            elif column.categories is None:
                values[:] = read_numbers(stored[name], np.float32)
            else:
                values[:] = read_codes(stored[name], column.categories)
        if not has_target:
            truth = np.empty(0)
        elif schema.task == "classification":
            truth = read_codes(stored[target], schema.classes).astype(np.int64)
        else:
            truth = read_numbers(stored[target], np.float64)
        row_id = read_numbers(stored["row_id"], np.int64)
        more = {
            field: read_numbers(stored[name], kind)
            for field, kind in _OPTIONAL.items()
            if (name := free_name(schema, f"row_{field}")) in stored.column_names
        }
        if subgroups:
            codes = np.column_stack([read_codes(stored[name], own) for name, own in subgroups])
            more["subgroups"] = np.nan_to_num(codes, nan=-1).astype(np.int32)
        return Rows(np.ascontiguousarray(features.T), truth, row_id, **more), stored
    except (pa.ArrowException, FileNotFoundError, KeyError) as error:
        raise FedtabError(
            f"{path} is missing or damaged ({error}). Delete its folder to have it made again."
        ) from error


def free_name(schema: Schema, name: str) -> str:
    """The name of a further column in a file. It gives way to the features and the target."""
    taken = {schema.target, *(column.name for column in schema.columns)}
    while name in taken:
        name += "_"
    return name


def _levels(schema: Schema) -> list[tuple[str, tuple[str, ...]]]:
    """Each subgroup's name in the file, and its levels."""
    return [(free_name(schema, f"{s.name} (subgroup)"), s.levels) for s in schema.subgroups]


def _in_own_units(values: np.ndarray, offset: float | None) -> np.ndarray:
    """Files hold the values themselves, so that other tools need not know of offsets."""
    return values.astype(np.float64) + offset if offset else values


def _stored_names(schema: Schema) -> list[str]:
    """The features' and the target's names in the file. Reserved ones get underscores appended."""
    names = [*(column.name for column in schema.columns), schema.target]
    taken = {*names, *RESERVED}
    for place, name in enumerate(names):
        if name in RESERVED:
            while name in taken:
                name += "_"
            names[place] = name
    return names


def _to_numpy(array: pa.Array, gap: float) -> np.ndarray:
    validity, data = array.buffers()
    part = slice(array.offset, array.offset + len(array))
    kind = "f" if pa.types.is_floating(array.type) else "i"
    values = np.frombuffer(data or b"", f"{kind}{array.type.byte_width}", part.stop)[part]
    if not array.null_count:
        return values
    is_present = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[part]
    return np.where(is_present, values, gap)
