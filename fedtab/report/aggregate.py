"""metrics.csv: one row for each planned run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fedtab.report.csv_file import Value, write_csv
from fedtab.report.results.measures import METRIC_OF_TASK
from fedtab.report.results.scores import OVER_CLIENTS, over_clients
from fedtab.report.results.selection import Run, Selection
from fedtab.runs.grid import RunKey

SCORES = ("accuracy", "auc", "mse", "r2")
COSTS = ("rounds", "best_round", "train_seconds", "peak_mb", "bytes_up", "bytes_down")
DETAILS = ("ranks", "bytes_computed", "device")
REMARKS = ("variant", "partition_note")
FURTHER_SCORES = ("balanced_accuracy", "macro_f1", "pr_auc", "log_loss", "rmse", "mae")
BUDGET = ("epsilon", "delta")
COLUMNS = (
    *(*RunKey._fields, "status", "scope", *SCORES, *COSTS, *OVER_CLIENTS, *DETAILS),
    *("dropped_rows", *REMARKS, "reason", *FURTHER_SCORES, "messages", "round_trips", *BUDGET),
    *("wire_bytes", "learned_nothing"),
)


def write_metrics(selection: Selection, path: Path) -> None:
    write_csv(path, COLUMNS, (_row(selection.with_all_scores(run)) for run in selection.runs))


def _row(run: Run) -> dict[str, Value]:
    row: dict[str, Value] = {**run.key._asdict(), "status": run.status, "reason": run.reason}
    if record := run.record:
        row |= record.scores | record.costs
        row |= over_clients(record, METRIC_OF_TASK[record.data.task])
        row |= {name: record.details.get("privacy", {}).get(name) for name in BUDGET}
        details: Mapping[str, Any] = record.details
        row |= {name: details.get(name) for name in (*DETAILS, *REMARKS)}
        row |= {"scope": record.scope, "dropped_rows": record.data.dropped_rows}
        if record.scores:
            row["learned_nothing"] = record.learned_nothing
        if record.costs:
            row["bytes_computed"] = bool(record.details.get("bytes_computed"))
    return row
