"""metrics.csv: one row for each planned run. The same job gives each model its threshold."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from fedtab.report.csv_file import Value, write_csv
from fedtab.report.results.decisions import RunDecision, decision_of
from fedtab.report.results.measures import METRIC_OF_TASK
from fedtab.report.results.scores import OVER_CLIENTS, over_clients
from fedtab.report.results.selection import Run, Selection
from fedtab.runs.decision import StoredThreshold, amend_description
from fedtab.runs.folder import DESCRIPTION
from fedtab.runs.grid import RunKey

log = logging.getLogger(__name__)

SCORES = ("accuracy", "auc", "mse", "r2")
COSTS = ("rounds", "best_round", "train_seconds", "peak_mb", "bytes_up", "bytes_down")
DETAILS = ("ranks", "bytes_computed", "device")
REMARKS = ("variant", "partition_note")
FURTHER_SCORES = ("balanced_accuracy", "macro_f1", "pr_auc", "log_loss", "rmse", "mae")
BUDGET = ("epsilon", "delta")
DECISION = ("sensitivity", "specificity", "precision", "threshold", "positive", "threshold_note")
CALIBRATION = ("brier", "calibration_slope", "calibration_intercept")
MOST_NOTES = 5  # on the terminal
COLUMNS = (
    *(*RunKey._fields, "status", "scope", *SCORES, *COSTS, *OVER_CLIENTS, *DETAILS),
    *("dropped_rows", *REMARKS, "reason", *FURTHER_SCORES, "messages", "round_trips", *BUDGET),
    *("wire_bytes", "learned_nothing", *DECISION, *CALIBRATION, "label", "framework"),
)


def write_metrics(selection: Selection, path: Path) -> None:
    rows = []
    for run in selection.runs:
        decision = decision_of(selection, run)
        _store_threshold(selection.root / run.key.folder, run, decision)
        scores = run_row(_with_all_scores(selection, run))
        style = selection.styles[run.key.model]
        scores |= {"label": style.label, "framework": style.framework or "fedtab"}
        rows.append(scores | _decision_columns(selection, run, decision))
    notes = dict.fromkeys((row["dataset"], row.get("threshold_note")) for row in rows)
    for dataset, note in [each for each in notes if each[1]][:MOST_NOTES]:
        log.warning("Warning: %s: %s", dataset, note, extra={"on_terminal": True})
    write_csv(path, COLUMNS, rows)


def _with_all_scores(selection: Selection, run: Run) -> Run:
    if run.record and "accuracy" in run.record.scores and "brier" not in run.record.scores:
        from fedtab.report.results.predictions import rescored  # here: PyArrow loads slowly

        return replace(run, record=rescored(run.record, selection.root / run.key.folder))
    return selection.with_all_scores(run)


def _store_threshold(folder: Path, run: Run, decision: RunDecision | None) -> None:
    """Or remove it, if the study no longer has one."""
    if not run.record or run.record.data.classes != 2 or not (folder / DESCRIPTION).is_file():
        return
    stored = None
    if decision and decision.rule is not None:
        stored = StoredThreshold(
            rule=decision.rule,
            positive=decision.positive,
            probability=decision.chosen,
            note=decision.note,
        )
    amend_description(folder, threshold=stored)


def _decision_columns(
    selection: Selection, run: Run, decision: RunDecision | None
) -> dict[str, Value]:
    if not run.record or not run.record.scores:
        return {}
    if decision is None:
        note = f"A threshold needs two classes, but the target has {run.record.data.classes}."
        return {"threshold_note": note} if run.key.dataset in selection.thresholds else {}
    named: dict[str, Value] = {"threshold": decision.threshold, "positive": decision.positive}
    if not decision.is_applied and run.record.shares:  # which saves reading the predictions
        shares = run.record.shares
    else:
        shares = decision.test.scores() if decision.test else {}
    return {**shares, **named, "threshold_note": decision.note}


def run_row(run: Run) -> dict[str, Value]:
    row: dict[str, Value] = {**run.key._asdict(), "status": run.status, "reason": run.reason}
    if record := run.record:
        row |= record.scores | record.costs
        row |= over_clients(record, METRIC_OF_TASK[record.data.task])
        row |= {name: record.details.get("privacy", {}).get(name) for name in BUDGET}
        details: Mapping[str, Any] = record.details
        row |= {name: details.get(name) for name in (*DETAILS, *REMARKS)}
        row["framework"] = details.get("framework", "fedtab")
        row |= {"scope": record.scope, "dropped_rows": record.data.dropped_rows}
        if record.scores:
            row["learned_nothing"] = record.learned_nothing
        if record.costs:
            row["bytes_computed"] = bool(record.details.get("bytes_computed"))
    return row
