"""Dividing a table among clients, and storing the result as shards."""

import importlib
import logging
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

import numpy as np

from fedtab.data.shards import (
    FORMAT_VERSION,
    MANIFEST,
    ShardFiles,
    ShardsManifest,
    clear_shards,
    write_client,
    write_manifest,
    write_party,
    write_test,
)
from fedtab.data.shares import NO_CLIENT, Shares, TrainingData, assign_rows
from fedtab.data.split import (
    LEFT_OUT,
    TEST,
    TRAIN,
    VALID,
    draw_split,
    held_out_by_name,
    left_out_note,
    tested_rows,
)
from fedtab.data.table import Table, TableOrigin, read_table
from fedtab.errors import DamagedError, ImpossibleError
from fedtab.files import read_versioned
from fedtab.randomness import stream
from fedtab.registry import MAX_CLIENTS, PARTITIONERS
from fedtab.stamp import StampSummary

log = logging.getLogger(__name__)

TARGET_RANGES = 5


class PartitionSpec(TypedDict):
    kind: str  # a key of `registry.PARTITIONERS`
    value: float | None  # the number in the partition's name
    clients: int | str  # a number, or "sites"
    seed: int
    split: NotRequired[Literal["per-site"]]


@dataclass(frozen=True)
class Assignment:
    owner: np.ndarray  # each row's client, or NO_CLIENT
    shares: Shares

    @property
    def clients(self) -> int:
        return self.shares.proportions.shape[1]


def divide(
    table: Table, part: np.ndarray, kind: str, value: float | None, clients: int | str, seed: int
) -> Assignment:
    """Draw the shares from the training rows alone, then assign all rows by them."""
    data = TrainingData(table.schema, table.rows.take(part == TRAIN), len(table.site_names))
    count = clients if isinstance(clients, int) else data.sites
    _require_test_rows(part)
    if count > min(len(data.rows), MAX_CLIENTS):
        raise ImpossibleError(
            f"{count} clients are more than the {len(data.rows)} training rows, "
            f"or than the limit of {MAX_CLIENTS}"
        )
    partitioner = importlib.import_module(PARTITIONERS[kind].module)
    # The names of the random streams are fixed: other names would give other partitions.
    shares = partitioner.draw_shares(data, count, value, stream(seed, "allot"))
    strata = {"all": np.zeros_like(part), "class": table.rows.target, "site": table.site}
    stratum = strata[shares.by] if isinstance(shares.by, str) else shares.by(table.rows)
    owner = np.full_like(part, NO_CLIENT)
    for name in (TRAIN, VALID, TEST):
        rng = stream(seed, "deal", name)
        owner[part == name] = assign_rows(stratum[part == name], shares.proportions, rng)
    if (owner[part == TRAIN] == NO_CLIENT).all():
        raise ImpossibleError("no client holds a training row")
    return Assignment(owner, shares)


def partition(spec: PartitionSpec, data: Path, folder: Path, stamp: StampSummary) -> None:
    """Write the shards that `spec` asks for of the table in `data`, and then their manifest."""
    table, source = read_table(data)
    origin = source["origin"]
    part = draw_split(table, origin, spec["seed"], is_per_site="split" in spec)
    manifest: ShardsManifest = {
        "format_version": FORMAT_VERSION,
        "origin": origin,
        "stamp": stamp,
        "partition": list(_identity(spec)),
        "train_rows": int((part == TRAIN).sum()),
        "valid_rows": int((part == VALID).sum()),
        "test_rows": int((part == TEST).sum()),
        "schema": table.schema.to_json(),
    }
    if origin.get("design") == "new-site":
        manifest["held_out"] = held_out_by_name(table.site_names, spec["seed"])
    clear_shards(folder)
    try:
        if spec["kind"] == "vertical":
            files = _write_parties(folder, table, part, spec, origin)
        else:
            assignment = divide(table, part, *_identity(spec))
            files = _write_shards(folder, table, part, assignment, origin)
    except ImpossibleError as reason:
        log.info("skipped: %s", reason)
        manifest["skipped"] = str(reason)
    else:
        if note := left_out_note(origin, int((part == LEFT_OUT).sum())):
            files["note"] = f"{files['note']} {note}".strip()
        log.info("%d shards. %s", len(files["clients"]), files["note"])
        manifest = {**manifest, **files}
    write_manifest(folder, manifest)


def find_shards_flaw(spec: PartitionSpec, folder: Path) -> str:
    """Why the manifest in `folder` is not the one that `spec` asks for. Empty if it may be."""
    asked = list(_identity(spec))
    try:
        found = read_versioned(folder / MANIFEST, FORMAT_VERSION).get("partition", asked)
    except DamagedError:
        return f"{folder / MANIFEST} is damaged"
    return "" if found == asked else f"{folder / MANIFEST} is that of another partition"


def _identity(spec: PartitionSpec) -> tuple[str, float | None, int | str, int]:
    return spec["kind"], spec["value"], spec["clients"], spec["seed"]


def _require_test_rows(part: np.ndarray) -> None:
    if not (part == TEST).any():
        raise ImpossibleError("there are too few groups to hold one out for testing")


def _write_shards(
    folder: Path, table: Table, part: np.ndarray, assignment: Assignment, origin: TableOrigin
) -> ShardFiles:
    group, groups = _target_groups(table, part)
    held = np.flatnonzero((part < TEST) & (assignment.owner != NO_CLIENT))
    held = held[np.argsort(assignment.owner[held], kind="stable")]
    ends = np.searchsorted(assignment.owner[held], np.arange(1, assignment.clients))
    clients = []
    for client, index in enumerate(np.split(held, ends)):
        rows = table.rows.take(index)
        rows = replace(rows, features=assignment.shares.distort(rows.features, client))
        is_valid = part[index] == VALID
        shard = write_client(folder, client, table.schema, rows, is_valid)
        shard["counts"] = np.bincount(group[index[~is_valid]], minlength=len(groups)).tolist()
        if assignment.shares.by == "site":
            sites = np.flatnonzero(assignment.shares.proportions[:, client])
            shard["sites"] = [table.site_names[site] for site in sites]
        clients.append(shard)
    test, owner = tested_rows(table, origin, part), assignment.owner[part == TEST]
    if test.site is not None and assignment.shares.by != "site":
        owner = test.site % assignment.clients  # a held-out site is scored in one place
    return {
        "dropped_rows": int((part < TEST).sum()) - len(held),
        "note": assignment.shares.note,
        "groups": groups,
        "clients": clients,
        "test": write_test(folder, table.schema, test, owner),
    }


def _write_parties(
    folder: Path, table: Table, part: np.ndarray, spec: PartitionSpec, origin: TableOrigin
) -> ShardFiles:
    """Write vertical shards. The class counts and the test rows are the label holder's."""
    _require_test_rows(part)
    if not (part == TRAIN).any():
        raise ImpossibleError("no client holds a training row")
    holdings = importlib.import_module(PARTITIONERS["vertical"].module).assign_columns(
        table.schema, origin.get("parties", ()), spec["clients"], stream(spec["seed"], "columns")
    )
    group, groups = _target_groups(table, part)
    counts = np.bincount(group[part == TRAIN], minlength=len(groups)).tolist()
    rows, is_valid = table.rows.take(part < TEST), part[part < TEST] == VALID
    parties = []
    for party, columns in enumerate(holdings):
        parties.append(write_party(folder, party, table.schema, columns, rows, is_valid))
        parties[-1]["counts"] = [0] * len(groups) if party else counts
    test = tested_rows(table, origin, part)
    return {
        "dropped_rows": 0,
        "note": "",
        "groups": groups,
        "clients": parties,
        "test": write_test(folder, table.schema, test, np.zeros(len(test), np.int64)),
    }


def _target_groups(table: Table, part: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each row's class or range of the target, and their names, for the figure of partitions."""
    target = table.rows.target
    if table.schema.task == "classification":
        return target, list(table.schema.classes)
    edges = np.unique(np.quantile(target[part == TRAIN], np.linspace(0, 1, TARGET_RANGES + 1)))
    edges = edges if len(edges) > 1 else np.repeat(edges, 2)
    names = [f"{low:.6g} to {high:.6g}" for low, high in pairwise(edges)]
    return np.searchsorted(edges[1:-1], target, side="right"), names
