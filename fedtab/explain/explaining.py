"""Explaining finished runs, from their stored models and their validation rows."""

import logging
from collections.abc import Mapping
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from fedtab.data.shards import Shards
from fedtab.explain import client
from fedtab.explain.server import measure
from fedtab.runs.client.site import Assignment
from fedtab.runs.explanations import Explanation, write_explanations
from fedtab.runs.folder import ARRAYS
from fedtab.runs.launch import Launcher, launcher_for
from fedtab.runs.model import name_at_sites, read_model_to_send
from fedtab.runs.record import Record, read_record
from fedtab.settings.models import stored_settings

log = logging.getLogger(__name__)

PRIVATE = "its privacy budget doesn't pay for importances"


def explain(
    root: Path, runs: Mapping[str, str], output: Path, federation: Path | None = None
) -> None:
    """runs: each run's folder and that of its shards, relative to `root`.

    The clients run as they did in training.
    """
    records = {run: read_record(root / run) for run in sorted(runs, key=runs.__getitem__)}
    explanations = {
        run: Explanation(run, r.stamp, reason=_obstacle(r)) for run, r in records.items()
    }

    def place(run: str) -> tuple[str, Any]:
        return runs[run], records[run].details.get("transport", "simulation")

    wanted = [run for run, explanation in explanations.items() if not explanation.reason]
    for (shards, transport), group in groupby(wanted, place):
        with launcher_for(Shards.open(root / shards), transport, federation=federation) as launcher:
            for run in group:
                log.info("%s", run)
                asked = explanations[run], records[run], root / run, launcher
                explanations[run] = launcher.persist(partial(_measure, *asked))
    write_explanations(output, list(explanations.values()))


def _obstacle(record: Record) -> str:
    if "privacy" in record.details:
        return PRIVATE
    return {"ok": "", "skipped": "it was skipped"}.get(record.status, f"it {record.status}")


def _measure(
    explanation: Explanation, record: Record, folder: Path, launcher: Launcher
) -> Explanation:
    record.checked_file(folder, ARRAYS)
    model, settings = read_model_to_send(folder)
    assignment = Assignment(
        work=f"{client.__name__}:parts",
        type=record.model_type,
        settings=settings,
        algorithm_file=None,
        seed=record.seed,
        threads=1,
        checkpoint="",
        is_masked=launcher.masks_all_sums(stored_settings(record.model_type, settings)),
        run=name_at_sites(folder),
    )
    with launcher.federation(assignment) as federation:
        has_masks = record.model_type == "tabnet"
        return measure(explanation, federation, model, has_masks)
