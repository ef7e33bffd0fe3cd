"""A partition's folder: one Parquet file per client, the test rows and a manifest."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from fedtab.data.parquet import (
    names_column,
    numbers_column,
    read_codes,
    read_column,
    read_rows,
    write_rows,
)
from fedtab.data.schema import Rows, Schema
from fedtab.errors import FedtabError
from fedtab.files import read_versioned, sha256, write_json

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
TEST_FILE = "test.parquet"
SPLITS = ("train", "valid")


def clear_shards(folder: Path) -> None:
    for path in (folder / MANIFEST, folder / TEST_FILE, *folder.glob("client_*.parquet")):
        path.unlink(missing_ok=True)


def write_client(
    folder: Path, client: int, schema: Schema, rows: Rows, is_valid: np.ndarray
) -> dict[str, Any]:
    """Write one shard and return its entry in the manifest."""
    path = folder / f"client_{client:04d}.parquet"
    write_rows(path, schema, rows, {"split": names_column(is_valid, SPLITS)})
    valid = int(is_valid.sum())
    return {"file": path.name, "sha256": sha256(path), "train": len(rows) - valid, "valid": valid}


def write_test(folder: Path, schema: Schema, rows: Rows, owner: np.ndarray) -> dict[str, Any]:
    write_rows(folder / TEST_FILE, schema, rows, {"client": numbers_column(owner, owner >= 0)})
    return {"file": TEST_FILE, "sha256": sha256(folder / TEST_FILE)}


def write_manifest(folder: Path, schema: Schema, content: Mapping[str, Any]) -> None:
    manifest = {"format_version": FORMAT_VERSION, **content, "schema": schema.to_json()}
    write_json(folder / MANIFEST, manifest)


@dataclass(frozen=True)
class Shards:
    folder: Path
    manifest: dict[str, Any]
    schema: Schema

    @classmethod
    def open(cls, folder: Path) -> Self:
        manifest = read_versioned(folder / MANIFEST, FORMAT_VERSION)
        return cls(folder, manifest, Schema.from_json(manifest["schema"]))

    def read_clients(self) -> list[tuple[Rows, Rows]]:
        """Each client's training and validation rows."""
        return [self._read_client(entry) for entry in self.manifest["clients"]]

    def read_test(self) -> Rows:
        rows, _ = read_rows(self.folder / TEST_FILE, self.schema)
        return rows

    def read_test_owners(self) -> np.ndarray:
        """Each test row's client; NaN if no client holds its class."""
        return read_column(self.folder / TEST_FILE, "client")

    def _read_client(self, entry: dict[str, Any]) -> tuple[Rows, Rows]:
        path = self.folder / entry["file"]
        if not path.is_file() or sha256(path) != entry["sha256"]:
            raise FedtabError(
                f"{path} is missing or differs from its manifest. "
                "Delete its folder to have it made again."
            )
        rows, stored = read_rows(path, self.schema)
        is_valid = read_codes(stored["split"], SPLITS) == 1
        return rows.take(~is_valid), rows.take(is_valid)
