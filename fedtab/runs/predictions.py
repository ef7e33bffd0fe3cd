"""What a run keeps of its test rows: their predictions, or a histogram if it never saw them."""

from pathlib import Path

import numpy as np

from fedtab.data.parquet import numbers_column, target_column, write_columns
from fedtab.data.schema import Rows, Schema
from fedtab.files import read_versioned, write_json
from fedtab.metrics import bin_probabilities
from fedtab.runs.folder import CALIBRATION, PREDICTIONS

FORMAT_VERSION = 1


def write_predictions(folder: Path, schema: Schema, test: Rows, predicted: np.ndarray) -> None:
    choice = predicted.argmax(axis=1) if schema.task == "classification" else predicted
    columns = {
        "row_id": numbers_column(test.row_id),
        "truth": target_column(test.target, schema),
        "prediction": target_column(choice, schema),
    }
    for label, name in enumerate(schema.classes):
        columns[f"probability_{name}"] = numbers_column(predicted[:, label])
    write_columns(folder / PREDICTIONS, columns)


def write_calibration(folder: Path, histogram: np.ndarray) -> None:
    """histogram: a `score_histogram` of the `forecasts`. Its empty bins are left out."""
    bins = np.flatnonzero(histogram.any(axis=0))
    missed, came_true = histogram[:, bins].tolist()
    counts = {"came_true": came_true, "missed": missed}
    probability = bin_probabilities(bins).tolist()
    write_json(
        folder / CALIBRATION,
        {"format_version": FORMAT_VERSION, "probability": probability, **counts},
    )


def read_calibration(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """As `forecasts` gives them, with each row in the middle of its bin."""
    stored = read_versioned(folder / CALIBRATION, FORMAT_VERSION)
    counts = np.array([stored["missed"], stored["came_true"]], np.int64)
    probabilities = np.tile(stored["probability"], 2).repeat(counts.ravel())
    return np.repeat([False, True], counts.sum(axis=1)), probabilities
