"""A site's own file: how it is read, and the shards that are made from it in the site's folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from fedtab.data import shards
from fedtab.data.schema import Rows, Schema
from fedtab.data.split import TEST, TRAIN, VALID, draw_split, tested_rows
from fedtab.data.table import Table, TableOrigin
from fedtab.errors import FedtabError
from fedtab.files import sha256
from fedtab.ingest.combine import ROLES, named_columns
from fedtab.ingest.header import UNNAMED
from fedtab.ingest.names import name_key
from fedtab.ingest.sheets import read_sheet
from fedtab.ingest.site_file import FileProblem, SiteFile
from fedtab.ingest.spec import FileSpec, PreprocessSpec
from fedtab.settings.datasets import PLACE_KEYS
from fedtab.sites.site.policy import Policy, refuse
from fedtab.sites.tables import SplitSizes, first_row_ids, manifest_without_files
from fedtab.stamp import fingerprint

# All that a site takes from the coordinator's spec: what the cells mean. See also `PLACE_KEYS`.
_MEANINGS = (
    *("task", "target", "positive", "client_column", "group_column", "id_column", "drop"),
    *("categorical", "missing", "drop_incomplete", "values", "rename", "decimal", "day_first"),
    *("years_from", "columns", "weight_column", "time_column", "subgroups", "design"),
)


@dataclass
class OwnFile:
    """options: the operator's, under a study's keys for reading a file."""

    site: str
    path: Path
    options: Mapping[str, Any]
    _layouts: dict[str, tuple[list[str], dict[str, Any]]] = field(default_factory=dict)
    _last: tuple[str, SiteFile] | None = None

    def checksum(self) -> str:
        """It covers the options too, as they decide what the rows are."""
        options = repr(sorted(self.options.items()))
        return sha256(self.path)[:48] + fingerprint(options)

    def layout(self) -> tuple[list[str], dict[str, Any]]:
        """Its column names, and the settings that find the table in it."""
        if (checksum := self.checksum()) not in self._layouts:
            try:
                sheet = read_sheet(self.path, self.options)
            except FedtabError as error:
                raise FileProblem(str(error), "its file cannot be read as a table") from error
            place = {
                key: sheet.layout[key] for key in PLACE_KEYS if sheet.layout.get(key) is not None
            }
            self._layouts = {checksum: (list(sheet.cells), place | dict(self.options))}
        return self._layouts[checksum]

    def hidden_columns(self, policy: Policy) -> list[str]:
        allowed = set(map(name_key, policy.columns))
        if policy.columns == "all":
            return []
        return [name for name in self.layout()[0] if name_key(name) not in allowed]

    def read(self, asked: Mapping[str, Any], policy: Policy, is_new: bool = False) -> SiteFile:
        """Read it as the coordinator's spec asks, as far as that is the coordinator's to say."""
        entry = next(file for file in asked["files"] if file["name"] == self.site)
        if not is_new and entry["sha256"] != self.checksum():
            raise FedtabError("Its file has changed since the study was planned. Run it again.")
        key = fingerprint(repr(asked), repr(policy.columns), self.checksum())
        if self._last is None or self._last[0] != key:
            self._last = key, SiteFile.read(self.path, *self._spec(asked, entry, policy), is_new)
        return self._last[1]

    def _spec(
        self, asked: Mapping[str, Any], entry: Mapping[str, Any], policy: Policy
    ) -> tuple[PreprocessSpec, FileSpec]:
        spec, file = ({k: v for k, v in own.items() if k in _MEANINGS} for own in (asked, entry))
        names, place = self.layout()
        given = file.pop("columns", None) or spec.pop("columns", None)
        spec.pop("columns", None)
        if given and place.get("header") is False and len(given) == len(names):
            hidden = [given[names.index(name)] for name in self.hidden_columns(policy)]
            file["columns"] = given
        elif given and list(map(name_key, given)) != list(map(name_key, names)):
            raise FileProblem(
                "the study's `columns` do not fit its file, which has a header or another number "
                "of columns. See `rename`"
            )
        else:
            hidden = self.hidden_columns(policy)
        if policy.columns != "all" and (labels := UNNAMED.format(1)) not in names:
            hidden.append(labels)  # row labels, which are read only if a study names them
        keys = set(map(name_key, hidden))
        used = [key for key in (*ROLES, "subgroups") if key != "client_column"]
        roles = [name for _, name in named_columns(spec, used)]
        renamed = [*spec.get("rename", ()), *file.get("rename", ())]
        if barred := [name for name in filter(None, [*roles, *renamed]) if name_key(name) in keys]:
            refuse("columns", f"the study needs the column '{barred[0]}'")
        spec["drop"] = [*spec.get("drop", ()), *hidden]
        own = {**file, **place, "name": self.site, "sha256": entry["sha256"]}
        return cast(PreprocessSpec, {**spec, "reader": "table", "files": [own]}), cast(
            FileSpec, own
        )


@dataclass(frozen=True)
class OwnRows:
    """A site's rows under the agreed schema.

    A party's are in the order of their ids, which all parties know. position: of each in its file.
    """

    file: SiteFile
    schema: Schema
    origin: TableOrigin
    position: np.ndarray

    @property
    def client(self) -> int:
        return [entry["name"] for entry in self.origin["federation"]["sites"]].index(self.file.name)

    @property
    def columns(self) -> list[str] | None:
        parties = self.origin.get("parties")
        return parties[self.client]["columns"] if parties else None

    def rows(self) -> Rows:
        file = self.file
        if self.columns is None:
            features = file.encode_as_site(self.schema, self.origin["fewest_rows"])
        else:
            features = file.encode(self.schema, self.columns)
        if not file.has_target:
            target = np.zeros(len(file), np.int64 if self.schema.classes else np.float64)
            return Rows(features, target, np.arange(len(file)))
        first = (
            0 if self.columns is not None else first_row_ids(self.origin["federation"])[self.client]
        )
        return file.labelled_rows(self.schema, features, first + self.position)

    def draw_split(self, seed: int) -> np.ndarray:
        """As a rehearsal would, which has the rows in the order of the file."""
        order = np.argsort(self.position)
        file = self.file.take(order)
        rows = Rows(np.empty((len(order), 0)), file.encode_target(self.schema), order)
        table = self._table(rows, file.groups(), times.values if (times := file.times()) else None)
        drawn = draw_split(table, self.origin, seed, is_per_site=self.columns is None)
        return drawn[self.position].astype(np.uint8)

    def _table(self, rows: Rows, group: np.ndarray, time: np.ndarray | None = None) -> Table:
        names = tuple(entry["name"] for entry in self.origin["federation"]["sites"])
        return Table(self.schema, rows, np.full(len(rows), self.client), names, group, time)

    def _tested(self, rows: Rows, part: np.ndarray) -> Rows:
        if not self.file.has_target:
            return rows.take(part == TEST)
        group = self.file.take(np.argsort(self.position)).groups()[self.position]
        return tested_rows(self._table(rows, group), self.origin, part)

    def write_shard(self, folder: Path, part: np.ndarray) -> None:
        """A partition's folder with this client's files only."""
        rows, schema, client = self.rows(), self.schema, self.client
        held, is_valid = rows.take(part < TEST), part[part < TEST] == VALID
        if (columns := self.columns) is None:
            entry = shards.write_client(folder, client, schema, held, is_valid)
        else:
            entry = shards.write_party(folder, client, schema, columns, held, is_valid)
        classes = rows.target[part == TRAIN] if schema.classes else np.zeros(entry["train"], int)
        counts = np.bincount(classes, minlength=len(schema.classes) or 1) * self.file.has_target
        test = self._tested(rows, part)
        sizes = [SplitSizes(train=0, valid=0, test=0, counts=[])] * len(
            self.origin["federation"]["sites"]
        )
        manifest = manifest_without_files(schema.to_json(), self.origin, sizes)
        manifest["clients"][client] |= {**entry, "counts": counts.tolist()}
        owner = np.full(len(test), client if columns is None else 0)
        manifest |= {"test": shards.write_test(folder, schema, test, owner), "test_rows": len(test)}
        shards.write_manifest(folder, manifest)


def schema_at_site(schema: Schema, site: str) -> Schema:
    return replace(schema, reading={**schema.reading, "own_site": site})
