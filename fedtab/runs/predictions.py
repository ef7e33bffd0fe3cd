"""A run's predictions for the test rows."""

from pathlib import Path

import numpy as np

from fedtab.data.parquet import numbers_column, target_column, write_columns
from fedtab.data.schema import Rows, Schema

PREDICTIONS = "predictions.parquet"


def write_predictions(folder: Path, schema: Schema, test: Rows, predicted: np.ndarray) -> None:
    choice = predicted.argmax(axis=1) if schema.classes else predicted
    columns = {
        "row_id": numbers_column(test.row_id),
        "truth": target_column(test.target, schema),
        "prediction": target_column(choice, schema),
    }
    for label, name in enumerate(schema.classes):
        columns[f"probability_{name}"] = numbers_column(predicted[:, label])
    write_columns(folder / PREDICTIONS, columns)
