"""A partition's folder: one Parquet file per client, the test rows and a manifest.

In a vertical partition each file has every row, but only its party's columns, which the manifest
names. The first also has the target.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NotRequired, Required, Self, TypedDict

import numpy as np

from fedtab.data.parquet import (
    names_column,
    numbers_column,
    read_codes,
    read_column,
    read_rows,
    write_rows,
)
from fedtab.data.schema import Rows, Schema, SchemaJson
from fedtab.data.table import TableOrigin
from fedtab.files import read_stored, require_recorded, sha256, write_json
from fedtab.stamp import StampSummary

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
TEST_FILE = "test.parquet"
SPLITS = ("train", "valid")


class FileEntry(TypedDict):
    file: str
    sha256: str


class ClientEntry(FileEntry, total=False):
    """One client's shard in the manifest."""

    train: Required[int]  # rows
    valid: Required[int]
    columns: list[str]  # only in a vertical partition
    counts: list[int]  # training rows in each of the manifest's `groups`
    sites: list[str]  # only if whole sites were assigned to the clients


class ShardFiles(TypedDict, total=False):
    """The part of the manifest that describes the files. A skipped partition has none of it."""

    dropped_rows: int  # training and validation rows that no client holds
    note: str  # how the partition departs from its usual definition, if it does
    groups: list[str]  # the classes, or ranges of a numeric target
    clients: list[ClientEntry]
    test: FileEntry


class ShardsManifest(ShardFiles):
    format_version: int
    origin: TableOrigin
    stamp: StampSummary
    partition: NotRequired[list[str | float | None]]  # kind, value, clients, seed; not in 0.2.0
    train_rows: int
    valid_rows: int
    test_rows: int
    held_out: NotRequired[dict[str, int]]  # under `split: new-site`, the test sites' numbers
    skipped: NotRequired[str]  # why the data rules this partition out
    schema: SchemaJson


def clear_shards(folder: Path) -> None:
    for path in (folder / MANIFEST, folder / TEST_FILE, *folder.glob("client_*.parquet")):
        path.unlink(missing_ok=True)


def write_client(
    folder: Path, client: int, schema: Schema, rows: Rows, is_valid: np.ndarray
) -> ClientEntry:
    """Write one shard and return its entry in the manifest."""
    path = _shard_path(folder, client)
    write_rows(path, schema, rows, {"split": names_column(is_valid, SPLITS)})
    return _entry(path, is_valid)


def write_party(
    folder: Path,
    party: int,
    schema: Schema,
    columns: Sequence[str],
    rows: Rows,
    is_valid: np.ndarray,
) -> ClientEntry:
    """Write the named columns of whole rows as a vertical shard, and return its entry."""
    path, indices = _shard_path(folder, party), schema.indices(columns)
    own = replace(rows, features=rows.features[:, indices])
    extra = {"split": names_column(is_valid, SPLITS)}
    write_rows(path, _narrowed(schema, indices), own, extra, has_target=party == 0)
    return _entry(path, is_valid) | {"columns": list(columns)}


def _shard_path(folder: Path, client: int) -> Path:
    return folder / f"client_{client:04d}.parquet"


def _entry(path: Path, is_valid: np.ndarray) -> ClientEntry:
    valid = int(is_valid.sum())
    train = len(is_valid) - valid
    return {"file": path.name, "sha256": sha256(path), "train": train, "valid": valid}


def _narrowed(schema: Schema, indices: Sequence[int]) -> Schema:
    return replace(schema, columns=tuple(schema.columns[index] for index in indices))


def write_test(folder: Path, schema: Schema, rows: Rows, owner: np.ndarray) -> FileEntry:
    write_rows(folder / TEST_FILE, schema, rows, {"client": numbers_column(owner, owner >= 0)})
    return {"file": TEST_FILE, "sha256": sha256(folder / TEST_FILE)}


def write_manifest(folder: Path, manifest: ShardsManifest) -> None:
    """The schema may be long, so it goes last."""
    rest = {key: value for key, value in manifest.items() if key != "schema"}
    write_json(folder / MANIFEST, {**rest, "schema": manifest["schema"]})


@dataclass(frozen=True)
class Shards:
    folder: Path
    manifest: ShardsManifest
    schema: Schema

    @classmethod
    def open(cls, folder: Path) -> Self:
        manifest = read_stored(folder / MANIFEST, FORMAT_VERSION, ShardsManifest)
        return cls(folder, manifest, Schema.from_json(manifest["schema"]))

    @property
    def holdings(self) -> list[list[int]]:
        """Each party's columns, as indices in the schema. Empty unless the shards are vertical."""
        entries = self.manifest.get("clients", ())
        return [self.schema.indices(entry["columns"]) for entry in entries if "columns" in entry]

    def read_clients(self, clients: Sequence[int] | None = None) -> list[tuple[Rows, Rows]]:
        """The training and validation rows of these clients, or of all. No other file is opened.

        Vertical shards are joined into one, with gaps in the columns of the other parties.
        """
        entries = self.manifest["clients"]
        clients = range(len(entries)) if clients is None else clients
        if self.holdings:
            return [_by_split(*self._join_parties(clients))]
        return [_by_split(*self._read(entries[client], self.schema)) for client in clients]

    def read_test(self) -> Rows:
        rows, _ = read_rows(self._checked(self.manifest["test"]), self.schema)
        return rows

    def read_test_owners(self) -> np.ndarray:
        """Each test row's client; NaN if no client holds its class."""
        return read_column(self._checked(self.manifest["test"]), "client")

    def _checked(self, entry: FileEntry) -> Path:
        require_recorded(self.folder / entry["file"], entry["sha256"], MANIFEST)
        return self.folder / entry["file"]

    def _join_parties(self, parties: Sequence[int]) -> tuple[Rows, np.ndarray]:
        """All shards list the same rows in the same order, and their checksums guarantee it."""
        entries, holdings = self.manifest["clients"], self.holdings
        parts = (
            self._read(entries[party], _narrowed(self.schema, holdings[party]), party == 0)
            for party in parties
        )
        first, is_valid = next(parts)
        features = np.full((len(first), len(self.schema.columns)), np.nan, np.float32)
        for party, (own, _) in zip(parties, chain([(first, is_valid)], parts), strict=True):
            features[:, holdings[party]] = own.features
        target = first.target if parties[0] == 0 else np.zeros(len(first))
        return replace(first, features=features, target=target), is_valid

    def _read(
        self, entry: ClientEntry, schema: Schema, has_target: bool = True
    ) -> tuple[Rows, np.ndarray]:
        """A shard's rows, and which of them are for validation."""
        rows, stored = read_rows(self._checked(entry), schema, has_target=has_target)
        return rows, read_codes(stored["split"], SPLITS) == 1


def _by_split(rows: Rows, is_valid: np.ndarray) -> tuple[Rows, Rows]:
    return rows.take(~is_valid), rows.take(is_valid)
