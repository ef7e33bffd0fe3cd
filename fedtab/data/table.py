"""A whole data set in typed form, and its storage between preprocessing and partitioning."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fedtab.data.parquet import numbers_column, read_numbers, read_rows, write_rows
from fedtab.data.schema import Rows, Schema
from fedtab.files import read_versioned, write_json

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
TABLE = "table.parquet"


@dataclass(frozen=True)
class Table:
    """site, group: int64 [rows], from the client and group columns. Without a client column all
    rows have site 0 and `site_names` is empty; without a group column each row is its own group.
    """

    schema: Schema
    rows: Rows
    site: np.ndarray
    site_names: tuple[str, ...]
    group: np.ndarray


def write_table(folder: Path, table: Table, origin: dict[str, Any], stamp: dict[str, str]) -> None:
    extra = {"client": numbers_column(table.site), "group": numbers_column(table.group)}
    write_rows(folder / TABLE, table.schema, table.rows, extra)
    manifest = {
        "format_version": FORMAT_VERSION,
        "rows": len(table.rows),
        "origin": origin,
        "stamp": stamp,
        "sites": table.site_names,
        "schema": table.schema.to_json(),
    }
    write_json(folder / MANIFEST, manifest)


def read_table(folder: Path) -> tuple[Table, dict[str, Any]]:
    """Return the table and its manifest."""
    manifest = read_versioned(folder / MANIFEST, FORMAT_VERSION)
    schema = Schema.from_json(manifest["schema"])
    rows, stored = read_rows(folder / TABLE, schema)
    site, group = (read_numbers(stored[name], np.int64) for name in ("client", "group"))
    return Table(schema, rows, site, tuple(manifest["sites"]), group), manifest
