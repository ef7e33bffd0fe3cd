"""Reading a run's predictions, and the scores that an older record lacks."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fedtab.metrics import Weight, score
from fedtab.runs.folder import PREDICTIONS
from fedtab.runs.predictions import WEIGHT
from fedtab.runs.record import Record

PREFIX = "probability_"


def read_predictions(folder: Path, record: Record) -> tuple[np.ndarray, np.ndarray, Weight] | None:
    """The truth, predictions and weights, as `score` takes them; None without a readable file."""
    if not (folder / PREDICTIONS).is_file():
        return None
    try:
        table = pq.ParquetFile(record.checked_file(folder, PREDICTIONS)).read()
    except (OSError, pa.ArrowInvalid):
        return None
    truth = table["truth"].to_pylist()
    weight = np.array(table[WEIGHT].to_pylist()) if WEIGHT in table.column_names else None
    if record.data.task == "regression":
        return np.array(truth), np.array(table["prediction"].to_pylist()), weight
    columns = [name for name in table.column_names if name.startswith(PREFIX)]
    labels = {name.removeprefix(PREFIX): label for label, name in enumerate(columns)}
    probabilities = [np.from_dlpack(table[name].combine_chunks()) for name in columns]
    return np.array([labels[name] for name in truth]), np.column_stack(probabilities), weight


def rescored(record: Record, folder: Path) -> Record:
    found = read_predictions(folder, record)
    return replace(record, scores=score(*found) | record.scores) if found else record
