"""A whole data set in typed form, and its storage between preprocessing and partitioning."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np

from fedtab.data.parquet import free_name, numbers_column, read_numbers, read_rows, write_rows
from fedtab.data.schema import Rows, Schema, SchemaJson
from fedtab.files import read_stored, require_recorded, sha256, write_json
from fedtab.stamp import StampSummary

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
TABLE = "table.parquet"


class PartyColumns(TypedDict):
    name: str
    columns: list[str]


class SiteEntry(TypedDict):
    name: str
    checksum: str  # of its file
    rows: int


class Federated(TypedDict):
    """A table that exists only in parts, at real sites.

    spec: how they read their files. sites: in the order of the clients.
    """

    spec: dict[str, Any]
    sites: list[SiteEntry]


class Periods(TypedDict):
    """Where `split: time` cuts, in the time column's numbers or in days since 1970.

    valid_share: of the groups between the two cuts. It is below 1 if ties make them too many.
    """

    valid_from: float
    valid_share: float
    test_from: float
    test_from_text: str


class TableOrigin(TypedDict, total=False):
    """Where a table came from, and what preprocessing did to it."""

    checksum: str  # identifies the data in a run's record
    file_checksums: list[str]
    parties: list[PartyColumns]  # if the table joins one file per party, the label holder's first
    unmatched_rows: int  # dropped by that join, because their id is not in every file
    rows_without_target: int
    incomplete_rows_dropped: int  # includes those without a target
    positive: str  # the positive class, if the study names it
    fewest_rows: int  # no bin edge or quantile may describe fewer rows than this
    federation: Federated
    design: Literal["time", "new-site"]  # the `split`, if it is one of these
    periods: Periods
    warnings: list[str]


class TableManifest(TypedDict):
    format_version: int
    rows: int
    sha256: NotRequired[str]  # of the table's file; release 0.2.0 recorded none
    origin: TableOrigin
    stamp: StampSummary
    sites: list[str]
    schema: SchemaJson


@dataclass(frozen=True)
class Table:
    """All rows of a data set, with the site and the group of each.

    site, group: int64 [rows], from the client and group columns. Without a client column, all rows
        have site 0 and `site_names` is empty. Without a group column, each row is its own group.
    time: float64 [rows], from the time column.
    """

    schema: Schema
    rows: Rows
    site: np.ndarray
    site_names: tuple[str, ...]
    group: np.ndarray
    time: np.ndarray | None = None


def write_table(folder: Path, table: Table, origin: TableOrigin, stamp: StampSummary) -> None:
    extra = {"client": numbers_column(table.site), "group": numbers_column(table.group)}
    if table.time is not None:
        extra[free_name(table.schema, "row_time")] = numbers_column(table.time)
    write_rows(folder / TABLE, table.schema, table.rows, extra)
    manifest: TableManifest = {
        "format_version": FORMAT_VERSION,
        "rows": len(table.rows),
        "sha256": sha256(folder / TABLE),
        "origin": origin,
        "stamp": stamp,
        "sites": list(table.site_names),
        "schema": table.schema.to_json(),
    }
    write_json(folder / MANIFEST, manifest)


def read_table_manifest(folder: Path) -> TableManifest:
    return read_stored(folder / MANIFEST, FORMAT_VERSION, TableManifest)


def read_table(folder: Path) -> tuple[Table, TableManifest]:
    """Return the table and its manifest."""
    manifest = read_table_manifest(folder)
    schema = Schema.from_json(manifest["schema"])
    require_recorded(folder / TABLE, manifest.get("sha256"), MANIFEST)
    rows, stored = read_rows(folder / TABLE, schema)
    site, group = (read_numbers(stored[name], np.int64) for name in ("client", "group"))
    time = None
    if "periods" in manifest["origin"]:
        time = read_numbers(stored[free_name(schema, "row_time")], np.float64)
    return Table(schema, rows, site, tuple(manifest["sites"]), group, time), manifest
