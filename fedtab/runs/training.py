"""One run: a partition's folder in; record, history, predictions and model out."""

import logging
import shutil
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

from fedtab.data.shards import MANIFEST, Shards
from fedtab.errors import ImpossibleError
from fedtab.federation.learner import Details, Federation, PersonalModels, joined_details
from fedtab.files import sha256
from fedtab.memory import peak_mb
from fedtab.registry import BLEND_MEMBERS, Role, role_of
from fedtab.runs import machine
from fedtab.runs.checkpoint import checkpoint_prefix, remove_checkpoints
from fedtab.runs.coefficients import write_coefficients
from fedtab.runs.folder import DESCRIPTION, HASHED, PROJECT, checksums
from fedtab.runs.grid import RunSpec
from fedtab.runs.launch import Launcher, launcher_for
from fedtab.runs.model import AtSites, name_at_sites, write_model
from fedtab.runs.record import FAILURE, DataSummary, Record, write_history, write_record
from fedtab.runs.server.fitting import Fit, Fitter
from fedtab.runs.server.scoring import add_scores
from fedtab.settings.blend import BlendSettings
from fedtab.settings.frameworks import framework_of
from fedtab.settings.models import model_settings
from fedtab.settings.nets import role_in
from fedtab.stamp import fingerprint

log = logging.getLogger(__name__)

_UNVALIDATED = "No client has validation rows, so the last round is the one that is scored."


def train(
    spec: RunSpec,
    shards_folder: Path,
    folder: Path,
    stamp: dict[str, str],
    threads: int = 1,
    device: str | None = None,
    algorithm_file: Path | None = None,
    details: Details | None = None,
    federation: Path | None = None,
) -> Record:
    """Train and score one model. The record is written last.

    details: facts for the record from before the run.
    federation: the coordinator's folder, if the rows are at real sites.
    """
    for name in (FAILURE, DESCRIPTION, *HASHED):
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(folder / PROJECT, ignore_errors=True)
    shards, transport = Shards.open(shards_folder), spec.get("transport", "simulation")
    # A vertical partition's SOLO is one model, for all test rows.
    is_personal = _role(spec, algorithm_file).is_personal and not shards.holdings
    record = Record(
        **spec["run"],
        status="skipped",
        reason=shards.manifest.get("skipped", ""),
        scope="personal" if is_personal else "global",
        data=_summarise(shards),
        model_type=spec["type"],
        settings=spec["settings"],
        versions=machine.versions(),
        stamp=stamp,
        details=joined_details(details or {}),
    )
    if federated := shards.manifest["origin"].get("federation"):
        record.details.update(
            {"transport": "sites", "sites": [s["name"] for s in federated["sites"]]}
        )
    elif transport != "simulation":
        record.details["transport"] = transport
    if not record.reason:
        values = {**record.settings, **({"device": device} if device else {})}
        key = fingerprint(*stamp.values(), repr(record.settings), sha256(shards.folder / MANIFEST))
        asked = record.model_type, values, record.seed, checkpoint_prefix(folder, key)

        recalibrate = spec.get("recalibrate", False)

        def attempt(launcher: Launcher) -> Record:
            with launcher.training(*asked, algorithm_file, name_at_sites(folder)) as (
                fitter,
                sides,
            ):
                return _store(
                    record, _fit(fitter, sides, folder), sides, shards, folder, recalibrate
                )

        try:
            with launcher_for(shards, transport, threads, federation) as launcher:
                record = launcher.persist(partial(attempt, launcher))
        except ImpossibleError as reason:
            record = replace(record, reason=str(reason))
    log.info("%s: %s", record.status, record.reason or record.scores)
    write_record(folder, record)
    remove_checkpoints(folder)
    return record


def _fit(fitter: Fitter, federation: Federation, folder: Path) -> Fit:
    if framework_of(fitter.settings):
        return federation.clients.peek("fit_on_framework", folder / PROJECT)
    if not isinstance(fitter.settings, BlendSettings):
        return fitter.fit(federation)
    runs = [folder.parents[1] / member / folder.name for member in fitter.settings.members]
    return import_module(BLEND_MEMBERS).fit_blend(fitter, federation, runs)


def _role(spec: RunSpec, algorithm_file: Path | None) -> Role:
    if algorithm_file is None:
        return role_of(spec["settings"]["algorithm"])
    return role_in(model_settings(spec["type"], spec["settings"], algorithm_file))


def _store(
    record: Record,
    fit: Fit,
    federation: Federation,
    shards: Shards,
    folder: Path,
    recalibrate: bool = False,
) -> Record:
    progress, last, entries = fit.progress, fit.progress.history[-1], shards.manifest["clients"]
    write_history(folder, progress.history)
    own: Details = {"threads": federation.threads}
    if shards.holdings:
        own["party_columns"] = [party["columns"] for party in entries]
    if note := shards.manifest["note"]:
        own["partition_note"] = note
    if not any(client["valid"] for client in entries):
        own["warnings"] = [_UNVALIDATED]
    record = replace(record, status="ok", details=joined_details(record.details, fit.details, own))
    if progress.diverged:
        record = replace(
            record,
            status="diverged",
            reason=": ".join(filter(None, [f"diverged by round {last.round}", progress.cause])),
        )
    if fit.coefficients:
        write_coefficients(folder, fit.coefficients)
    if fit.model is not None:
        sites = [client.get("sites", []) for client in entries]
        write_model(
            folder,
            fit.model,
            record.model_type,
            record.settings,
            shards.schema,
            sites,
            _at_sites(fit, shards, folder),
        )
        with federation.clients.uncounted():
            record = add_scores(record, federation, fit.model, folder, recalibrate)
    costs = {
        "rounds": last.round,
        "best_round": progress.best_round,
        "train_seconds": round(progress.seconds, 4),
        "peak_mb": round(peak_mb() + record.details.get("worker_peak_mb", 0), 1),
        "bytes_up": last.bytes_up,
        "bytes_down": last.bytes_down,
        **fit.messages,
    }
    known = {name: cost for name, cost in costs.items() if cost is not None}
    return replace(record, costs=known, files=checksums(folder))


def _at_sites(fit: Fit, shards: Shards, folder: Path) -> AtSites | None:
    federated = shards.manifest["origin"].get("federation")
    if federated and (shards.holdings or isinstance(fit.model, PersonalModels)):
        parties = shards.manifest["origin"].get("parties", [])
        return AtSites(run=name_at_sites(folder), federation=federated, parties=parties)
    return None


def _summarise(shards: Shards) -> DataSummary:
    manifest, schema, origin = shards.manifest, shards.schema, shards.manifest["origin"]
    return DataSummary(
        task=schema.task,
        checksum=origin["checksum"],
        train_rows=manifest["train_rows"],
        valid_rows=manifest["valid_rows"],
        test_rows=manifest["test_rows"],
        dropped_rows=manifest.get("dropped_rows", 0),
        features=len(schema.columns),
        classes=len(schema.classes),
        groups=manifest.get("groups", []),
        client_counts=[client["counts"] for client in manifest.get("clients", [])],
        split=origin.get("design", "random"),
        test_from=origin["periods"]["test_from_text"] if "periods" in origin else "",
        held_out=manifest.get("held_out", {}),
    )
