"""The predictions of a run's test rows, which only a simulation sees."""

from pathlib import Path

import numpy as np

from fedtab.data.parquet import numbers_column, target_column, write_columns
from fedtab.data.schema import Rows, Schema
from fedtab.runs.folder import PREDICTIONS

WEIGHT = "weight"


def write_predictions(folder: Path, schema: Schema, test: Rows, predicted: np.ndarray) -> None:
    choice = predicted.argmax(axis=1) if schema.task == "classification" else predicted
    columns = {
        "row_id": numbers_column(test.row_id),
        "truth": target_column(test.target, schema),
        "prediction": target_column(choice, schema),
    }
    for label, name in enumerate(schema.classes):
        columns[f"probability_{name}"] = numbers_column(predicted[:, label])
    if test.weight is not None:
        columns[WEIGHT] = numbers_column(test.weight)
    write_columns(folder / PREDICTIONS, columns)
