"""Peak memory of every model at FEMNIST's real shape, over 10 clients.

The sample's rows are repeated to the size of the whole set, which leaves 306,164 to the clients.
Each model runs once, with its defaults, as the `train` rule's process. The peak is the record's:
the most resident memory of the job, plus that of F-XGB's worker.
"""

from collections.abc import Iterator
from typing import Any

from benchmarks import markdown
from benchmarks.workbench import Workbench, python_seconds
from fedtab.registry import MODEL_TYPES
from fedtab.runs.record import read_record
from fedtab.trees.forest.server import TREES_AT_ONCE

ROWS = 382_705
ROUNDS = 2
TARGET_GB = 4


def run(bench: Workbench) -> Iterator[str]:
    yield "### Memory at FEMNIST's real shape"
    rows = []
    for model in (kind for kind in MODEL_TYPES if kind != "blend"):
        length: dict[str, Any] = {"trees": TREES_AT_ONCE} if model == "rf" else {"rounds": ROUNDS}
        job = bench.prepare("femnist", model, rows=ROWS, **length)
        seconds = python_seconds(job.command())
        record = read_record(job.folder)
        shape = f"{record.data.train_rows + record.data.valid_rows:,} × {record.data.features}"
        peak = record.costs["peak_mb"] * 2**20 / 1e9
        is_met = record.status == "ok" and peak < TARGET_GB
        outcome = [f"{peak:.2f} GB", f"under {TARGET_GB} GB", markdown.verdict(is_met)]
        rows.append([job.label, shape, record.costs["rounds"], f"{seconds:.1f}", *outcome])
    columns = ["Model", "Clients' rows × columns", "Rounds", "Seconds per job"]
    yield markdown.table([*columns, *markdown.TARGET_COLUMNS], rows)
