"""One run: a partition's folder in; record, history, predictions and model out."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from fedtab.data.shards import MANIFEST, Shards
from fedtab.errors import ImpossibleError
from fedtab.files import sha256
from fedtab.memory import peak_mb
from fedtab.registry import PERSONAL_ALGORITHMS
from fedtab.runs import machine
from fedtab.runs.checkpoint import remove_checkpoints
from fedtab.runs.federating import fit_shards, fitter_for
from fedtab.runs.fitting import Fit
from fedtab.runs.model import ARRAYS, DESCRIPTION, write_model
from fedtab.runs.predictions import PREDICTIONS
from fedtab.runs.record import FAILURE, HISTORY, DataSummary, Record, write_history, write_record
from fedtab.runs.scoring import add_scores
from fedtab.settings.models import model_settings
from fedtab.stamp import fingerprint

log = logging.getLogger(__name__)


def train(
    spec: dict[str, Any],
    shards_folder: Path,
    folder: Path,
    stamp: dict[str, str],
    threads: int = 1,
    device: str | None = None,
    algorithm_file: Path | None = None,
    details: dict[str, Any] | None = None,
) -> Record:
    """Run what `spec` (run, type, settings) describes. The record is written last.

    details: facts for the record from before the run.
    """
    for name in (FAILURE, HISTORY, PREDICTIONS, DESCRIPTION, ARRAYS):
        (folder / name).unlink(missing_ok=True)
    shards = Shards.open(shards_folder)
    # A vertical partition's SOLO is one model, for all test rows.
    is_personal = spec["settings"]["algorithm"] in PERSONAL_ALGORITHMS and not shards.holdings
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
        details=dict(details or {}),
    )
    if not record.reason:
        values = {**record.settings, **({"device": device} if device else {})}
        settings = model_settings(record.model_type, values, algorithm_file)
        try:
            key = fingerprint(
                *stamp.values(), repr(record.settings), sha256(shards.folder / MANIFEST)
            )
            fitter = fitter_for(record.model_type, settings, shards, folder, key)
            fit = fit_shards(fitter, shards, record.seed, threads)
        except ImpossibleError as reason:
            record = replace(record, reason=str(reason))
        else:
            record = _store(record, fit, shards, folder, threads)
    log.info("%s: %s", record.status, record.reason or record.scores)
    write_record(folder, record)
    remove_checkpoints(folder)
    return record


def _store(record: Record, fit: Fit, shards: Shards, folder: Path, threads: int) -> Record:
    progress, last = fit.progress, fit.progress.history[-1]
    write_history(folder, progress.history)
    details = {**record.details, **fit.details, "threads": threads}
    if earlier := record.details.get("warnings"):
        details["warnings"] = [*earlier, *fit.details.get("warnings", ())]
    if shards.holdings:
        details["party_columns"] = [party["columns"] for party in shards.manifest["clients"]]
    if note := shards.manifest["note"]:
        details["partition_note"] = note
    if not any(client["valid"] for client in shards.manifest["clients"]):
        warning = "No client has validation rows, so the last round is the one that is scored."
        details["warnings"] = [*details.get("warnings", ()), warning]
    record = replace(record, status="ok", details=details)
    if progress.diverged:
        record = replace(record, status="diverged", reason=f"diverged by round {last.round}")
    if fit.model is not None:
        sites = [client.get("sites", []) for client in shards.manifest["clients"]]
        write_model(folder, fit.model, record.model_type, record.settings, shards.schema, sites)
        record = add_scores(record, fit.model, shards, folder)
    costs = {
        "rounds": last.round,
        "best_round": progress.best_round,
        "train_seconds": round(progress.seconds, 4),
        "peak_mb": round(peak_mb() + details.get("worker_peak_mb", 0), 1),
        "bytes_up": last.bytes_up,
        "bytes_down": last.bytes_down,
        **fit.messages,
    }
    return replace(record, costs=costs)


def _summarise(shards: Shards) -> DataSummary:
    manifest, schema = shards.manifest, shards.schema
    return DataSummary(
        task=schema.task,
        checksum=manifest["origin"]["checksum"],
        train_rows=manifest["train_rows"],
        valid_rows=manifest["valid_rows"],
        test_rows=manifest["test_rows"],
        dropped_rows=manifest.get("dropped_rows", 0),
        features=len(schema.columns),
        classes=len(schema.classes),
        groups=manifest.get("groups", []),
        client_counts=[client["counts"] for client in manifest.get("clients", [])],
    )
