"""The validation histogram for runs of releases that stored none. All of those are simulations."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from fedtab import metrics
from fedtab.data.schema import Rows
from fedtab.data.shards import Shards
from fedtab.files import write_json
from fedtab.runs.folder import VALIDATION
from fedtab.runs.model import read_model
from fedtab.runs.record import read_record
from fedtab.runs.serving import is_served, predict_rows
from fedtab.runs.summaries.distribution import Distribution, write_distribution

FORMAT_VERSION = 1


def add_histograms(root: Path, runs: Mapping[str, str], output: Path) -> None:
    """runs: each run's folder and that of its shards, relative to `root`.

    output: lists the runs that got one. Their other files stay as they are.
    """
    added = [run for run, shards in runs.items() if _add_histogram(root / run, root / shards)]
    write_json(output, {"format_version": FORMAT_VERSION, "runs": added})


def _add_histogram(folder: Path, shards: Path) -> bool:
    if "privacy" in read_record(folder).details:
        return False
    model, schema = read_model(folder)
    parts = [valid for _, valid in Shards.open(shards).read_clients()]
    owner = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    rows = Rows.joined(parts).take(has_model := is_served(model, owner))
    predicted = predict_rows(model, schema, rows.features, owner[has_model])
    if not np.isfinite(predicted).all():
        return False
    histogram = metrics.score_histogram(*metrics.forecasts(rows.target, predicted))
    write_distribution(folder / VALIDATION, Distribution.of_histograms(histogram))
    return True
