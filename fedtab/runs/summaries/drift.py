"""What a model remembers of its training columns, and how new rows differ from that."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np

from fedtab.data.schema import Column, Schema
from fedtab.files import read_stored
from fedtab.runs.folder import DESCRIPTION, MODEL_VERSION

# A difference is reported if it is this large, and also beyond chance.
MEAN_SHIFT = 0.25  # in standard deviations
SPREAD_RATIO = 2.0
SHARE_SHIFT = 0.1  # of the rows, for gaps and for each category
STANDARD_ERRORS = 4.0
_DIGITS = 6  # so that the order of the clients' terms doesn't show


class ColumnSummary(TypedDict):
    gaps: float  # a share of all rows
    mean: NotRequired[float]
    std: NotRequired[float]
    shares: NotRequired[list[float]]  # of the rows with a value, for each category


class TrainingColumns(TypedDict):
    rows: int
    columns: list[ColumnSummary]


class _Keys(TypedDict):
    training_columns: NotRequired[TrainingColumns]


def read_training_columns(folder: Path) -> TrainingColumns | None:
    return read_stored(folder / DESCRIPTION, MODEL_VERSION, _Keys).get("training_columns")


def count_values(features: np.ndarray, schema: Schema) -> np.ndarray:
    """The rows, each column's rows with a value, and then those in each category of each."""
    is_present = ~np.isnan(features)
    categories = (
        np.bincount(values[is_own].astype(np.intp), minlength=len(column.categories))
        for column, values, is_own in zip(schema.columns, features.T, is_present.T, strict=True)
        if column.categories is not None
    )
    return np.concatenate([[len(features)], is_present.sum(axis=0), *categories])


def sum_values(features: np.ndarray) -> np.ndarray:
    """Each column's total, and that of its squares: [2, columns]."""
    values = np.where(np.isnan(features), np.float32(0), features)
    squares = np.einsum("ij,ij->j", values, values, dtype=np.float64)
    return np.stack([values.sum(axis=0, dtype=np.float64), squares])


def summarise(counts: np.ndarray, sums: np.ndarray, schema: Schema) -> TrainingColumns:
    """From `count_values` and `sum_values` of at least one row."""
    rows, start = int(counts[0]), 1 + len(schema.columns)
    summaries = []
    for column, present, own in zip(schema.columns, counts[1:], sums.T, strict=False):
        summary = ColumnSummary(gaps=_rounded(1 - present / rows))
        end = start + len(column.categories or ())
        if present and column.is_categorical:
            summary["shares"] = [*map(_rounded, counts[start:end] / present)]
        elif present:
            mean, square = own / present
            # A variance this small is rounding: the values have seven digits.
            std = math.sqrt(square - mean**2) if square - mean**2 > 1e-13 * square else 0.0
            summary |= {"mean": float(np.float32(mean)), "std": _rounded(std)}
        summaries.append(summary)
        start = end
    return {"rows": rows, "columns": summaries}


def _rounded(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}")


def drift_warnings(trained: TrainingColumns, features: np.ndarray, schema: Schema) -> list[str]:
    new = summarise(count_values(features, schema), sum_values(features), schema)
    rows, warnings = (trained["rows"], new["rows"]), []
    for column, before, now in zip(schema.columns, trained["columns"], new["columns"], strict=True):
        if changes := list(_changes(column, before, now, rows, schema)):
            warnings.append(f"Column '{column.name}' has drifted: {'; '.join(changes)}.")
    return warnings


def _changes(
    column: Column, before: ColumnSummary, now: ColumnSummary, rows: Sequence[float], schema: Schema
) -> Iterator[str]:
    if _has_moved(before["gaps"], now["gaps"], rows):
        yield f"{now['gaps']:.0%} of its cells are gaps, against {before['gaps']:.0%} in training"
    rows = [count * (1 - own["gaps"]) for count, own in zip(rows, (before, now), strict=True)]
    if "shares" in before and "shares" in now:
        shares = zip(column.categories or (), before["shares"], now["shares"], strict=True)
        moved = [each for each in shares if _has_moved(each[1], each[2], rows)]
        if moved:
            name, old, new = max(moved, key=lambda each: abs(each[1] - each[2]))
            yield f"{new:.0%} of its values are '{name}', against {old:.0%} in training"
    if "mean" not in before or "mean" not in now:
        return
    chance = STANDARD_ERRORS * math.sqrt(1 / rows[0] + 1 / rows[1])
    shift, (low, high) = now["mean"] - before["mean"], sorted([before["std"], now["std"]])
    if abs(shift) > max(MEAN_SHIFT, chance) * before["std"]:
        offset = schema.reading.get("offsets", {}).get(column.name, 0)
        if column.name in schema.reading.get("dates", ()):
            yield f"its dates are {'later' if shift > 0 else 'earlier'} than in training"
        else:
            decimals = 1 - math.floor(math.log10(abs(shift)))  # two digits of the difference
            new, old = (round(own["mean"] + offset, decimals) for own in (now, before))
            yield f"its mean is {new:.15g}, against {old:.15g} in training"
    # Few rows of a skewed column often have a small spread by chance, so only a wider one counts.
    elif now["std"] == high > SPREAD_RATIO * (1 + chance) * low and before["std"]:
        yield f"its standard deviation is {high:.4g}, against {low:.4g} in training"


def _has_moved(before: float, now: float, rows: Sequence[float]) -> bool:
    pooled = (before * rows[0] + now * rows[1]) / sum(rows)
    error = math.sqrt(max(pooled * (1 - pooled), 0) * (1 / rows[0] + 1 / rows[1]))
    return abs(now - before) > max(SHARE_SHIFT, STANDARD_ERRORS * error)
