"""The jobs that preprocess and partition a table at real sites. They store only manifests."""

import hashlib
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import TypedDict  # pydantic checks it, and needs this one on Python 3.11

from fedtab.data import shards, table
from fedtab.data.partition import PartitionSpec
from fedtab.data.schema import Schema
from fedtab.data.split import held_out_by_name, left_out_note
from fedtab.data.table import Federated, SiteEntry, TableOrigin
from fedtab.errors import FedtabError
from fedtab.files import write_json
from fedtab.sites.coordinator import Sites, say_in_job
from fedtab.stamp import StampSummary


class SplitSizes(TypedDict):
    """counts: training rows by class. Those under the site's fewest rows are given as 0."""

    train: int
    valid: int
    test: int
    counts: list[int]


def preprocess(spec: Any, federation: Path, folder: Path, stamp: StampSummary) -> None:
    """Agree on one schema for the sites' files."""
    # Here, so that training jobs, which split too, don't load pandas.
    from fedtab.ingest.per_site import agree, label_holder_first
    from fedtab.ingest.site_file import Description

    def agreement() -> tuple[Schema, TableOrigin]:
        names, checksums = sites.names, {file["name"]: file["sha256"] for file in spec["files"]}
        has_target = sites.ask("open_file", spec, kind=bool)
        if "id_column" in spec:
            names = label_holder_first(dict(zip(names, has_target, strict=True)), spec["target"])
            match_ids(sites, names)
        found = sites.ask_each("describe", dict.fromkeys(names, ()), Description)
        schema, origin = agree(spec, dict(zip(names, found, strict=True)))
        entries = [
            SiteEntry(name=name, checksum=checksums[name], rows=own["rows"])
            for name, own in zip(names, found, strict=True)
        ]
        origin["federation"] = Federated(spec=spec, sites=entries)
        sites.ask("check_schema", schema.to_json(), origin)
        return schema, origin

    with Sites(federation, [file["name"] for file in spec["files"]], say_in_job) as sites:
        schema, origin = sites.persist(agreement)
    entries = origin["federation"]["sites"]
    checksums = [entry["checksum"] for entry in entries]
    checksum = hashlib.sha256("".join(checksums).encode()).hexdigest()
    is_vertical = "parties" in origin
    manifest = table.TableManifest(
        format_version=table.FORMAT_VERSION,
        rows=entries[0]["rows"] if is_vertical else sum(entry["rows"] for entry in entries),
        origin={"checksum": checksum, "file_checksums": checksums, **origin},
        stamp=stamp,
        sites=[] if is_vertical else [entry["name"] for entry in entries],
        schema=schema.to_json(),
    )
    (folder / table.TABLE).unlink(missing_ok=True)  # a rehearsal under the same name
    write_json(folder / table.MANIFEST, manifest)


def match_ids(sites: Sites, parties: list[str]) -> None:
    """Have each party keep the rows whose id all have. The label holder is the first.

    It intersects its ids with each other party's, and then each of them with what is left.
    """
    holder, *others = parties
    for asker, answerer in [*((holder, p) for p in others), *((p, holder) for p in others)]:
        (request,) = sites.ask_each("blind_ids", {asker: ()})
        (response,) = sites.ask_each("answer_ids", {answerer: [request]})
        sites.ask_each("keep_shared_ids", {asker: [response]})
    counts = sites.ask("finish_matching", kind=int)
    if len(set(counts)) != 1 or not counts[0]:
        raise FedtabError("`id_column`: the parties have no id in common, or disagree on which.")


def split_rows(sites: Sites, schema: Any, origin: TableOrigin, seed: int) -> list[SplitSizes]:
    """Have each site make its shard for this seed, unless it has it, and use it from now on."""
    sites.ask("open_file", origin["federation"]["spec"])
    part = None
    if "parties" in origin:  # the label holder splits for all
        (part,) = sites.ask_each("draw_split", {sites.names[0]: (schema, origin, seed)})
        if not isinstance(part, np.ndarray):
            raise sites.connections[0].refused("It is not a split.")
    return sites.ask("use_shard", schema, origin, seed, part, kind=SplitSizes)


def partition(
    spec: PartitionSpec, data: Path, folder: Path, stamp: StampSummary, federation: Path
) -> None:
    source = table.read_table_manifest(data)
    origin, schema = source["origin"], source["schema"]
    names = [entry["name"] for entry in origin["federation"]["sites"]]
    with Sites(federation, names, say_in_job) as sites:
        sizes = sites.persist(lambda: split_rows(sites, schema, origin, spec["seed"]))
    shards.clear_shards(folder)
    manifest = manifest_without_files(source["schema"], origin, sizes)
    if origin.get("design") == "new-site":
        manifest["held_out"] = held_out_by_name(names, spec["seed"])
    used = manifest["train_rows"] + manifest["valid_rows"] + manifest["test_rows"]
    note = left_out_note(origin, source["rows"] - used) if "design" in origin else ""
    shards.write_manifest(folder, manifest | {"stamp": stamp, "note": note})


def manifest_without_files(
    schema: Any, origin: TableOrigin, sizes: list[SplitSizes]
) -> shards.ShardsManifest:
    clients, parties = [], origin.get("parties")
    for client, (site, own) in enumerate(zip(origin["federation"]["sites"], sizes, strict=True)):
        entry = shards.ClientEntry(
            file="", sha256="", train=own["train"], valid=own["valid"], counts=own["counts"]
        )
        if parties:
            entry["columns"] = parties[client]["columns"]
        else:
            entry["sites"] = [site["name"]]
        clients.append(entry)
    different = sizes[:1] if parties else sizes
    return shards.ShardsManifest(
        format_version=shards.FORMAT_VERSION,
        origin=origin,
        stamp={},
        train_rows=sum(own["train"] for own in different),
        valid_rows=sum(own["valid"] for own in different),
        test_rows=sum(own["test"] for own in different),
        dropped_rows=0,
        note="",
        groups=list(schema["classes"]) or ["all rows"],
        clients=clients,
        schema=schema,
    )


def first_row_ids(federation: Federated) -> list[int]:
    """Each site numbers its rows from here, as a rehearsal does. A forest's bootstrap uses them."""
    return list(accumulate((entry["rows"] for entry in federation["sites"]), initial=0))
