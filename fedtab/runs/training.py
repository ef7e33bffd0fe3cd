"""One run: a partition's folder in; record, history, predictions and model out."""

import importlib
import logging
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fedtab.data.shards import MANIFEST, Shards
from fedtab.federation.channel import Channel
from fedtab.federation.learner import Client, Federation, Model
from fedtab.federation.rounds import Progress, run_rounds
from fedtab.files import sha256
from fedtab.metrics import score
from fedtab.registry import MODEL_TYPES
from fedtab.runs import machine
from fedtab.runs.checkpoint import Checkpoint, remove_checkpoints
from fedtab.runs.model import ARRAYS, DESCRIPTION, write_model
from fedtab.runs.predictions import PREDICTIONS, write_predictions
from fedtab.runs.record import FAILURE, HISTORY, DataSummary, Record, write_history, write_record
from fedtab.settings.base import ModelSettings
from fedtab.stamp import fingerprint

log = logging.getLogger(__name__)


def train(
    spec: dict[str, Any],
    shards_folder: Path,
    folder: Path,
    stamp: dict[str, str],
    threads: int = 1,
    device: str | None = None,
) -> Record:
    """Run what `spec` (run, type, settings) describes. The record is written last."""
    for name in (FAILURE, HISTORY, PREDICTIONS, DESCRIPTION, ARRAYS):
        (folder / name).unlink(missing_ok=True)
    shards = Shards.open(shards_folder)
    record = Record(
        **spec["run"],
        status="skipped",
        reason=shards.manifest.get("skipped", ""),
        data=_summarise(shards),
        model_type=spec["type"],
        settings=spec["settings"],
        versions=machine.versions(),
        stamp=stamp,
    )
    if not record.reason:
        placement = {"device": device} if device else {}
        settings = MODEL_TYPES[record.model_type].settings(**record.settings, **placement)
        record, model = _fit(record, settings, shards, folder, threads)
        if model is not None:
            write_model(folder, model, record.model_type, settings, shards.schema)
            record = _test(record, model, shards, folder)
        peak_mb = machine.peak_mb() + record.details.get("worker_peak_mb", 0)
        record = replace(record, costs={**record.costs, "peak_mb": round(peak_mb, 1)})
    log.info("%s: %s", record.status, record.reason or record.scores)
    write_record(folder, record)
    remove_checkpoints(folder)
    return record


def _fit(
    record: Record, settings: ModelSettings, shards: Shards, folder: Path, threads: int
) -> tuple[Record, Model | None]:
    start = importlib.import_module(MODEL_TYPES[record.model_type].module).start
    clients = [Client(*parts) for parts in shards.read_clients()]
    channel = Channel(len(clients))
    key = fingerprint(*record.stamp.values(), sha256(shards.folder / MANIFEST))
    federation = Federation(shards.schema, clients, channel, record.seed, threads)
    started = time.perf_counter()
    with closing(start(federation, settings)) as learner:
        setup = time.perf_counter() - started - learner.details().get("untimed_seconds", 0)
        checkpoint = Checkpoint(folder, key, learner, channel)
        progress = checkpoint.resume() or Progress(seconds=setup)
        run_rounds(learner, channel, settings.schedule(), progress, checkpoint.save_if_due)
        model = learner.model() if progress.best_round else None
        details = {**learner.details(), "threads": threads}
    write_history(folder, progress.history)
    if note := shards.manifest["note"]:
        details["partition_note"] = note
    costs = {
        "rounds": len(progress.history),
        "best_round": progress.best_round,
        "train_seconds": round(progress.seconds, 4),
        "bytes_up": channel.bytes_up,
        "bytes_down": channel.bytes_down,
    }
    record = replace(record, status="ok", costs=costs, details=details)
    if progress.diverged:
        record = _diverged(record, f"training diverged by round {len(progress.history)}")
    return record, model


def _test(record: Record, model: Model, shards: Shards, folder: Path) -> Record:
    """The only place that reads test rows, once the model is stored."""
    test = shards.read_test()
    predicted = model.predict(test.features)
    with np.errstate(all="ignore"):
        scores = score(test.target, predicted)
    if not (np.isfinite(predicted).all() and np.isfinite(list(scores.values())).all()):
        return _diverged(record, "the predictions are not finite")
    write_predictions(folder, shards.schema, test, predicted)
    return replace(record, scores=scores)


def _diverged(record: Record, reason: str) -> Record:
    return replace(record, status="diverged", reason=reason)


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
        credit=manifest["origin"]["credit"],
        licence=manifest["origin"]["licence"],
    )
