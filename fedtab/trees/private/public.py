"""The bins and the target's scale of a private run, from the schema and the bounds alone."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fedtab.data.schema import Schema
from fedtab.errors import FedtabError, suggest
from fedtab.trees.binning import Binning, ColumnBins, category_bins
from fedtab.trees.objective import Objective

Bounds = Mapping[str, Sequence[float]]

TARGET_STEPS = 16  # the width of the target's bounds, in the units of the margins
_MOST_CATEGORIES = 255


def undeclared(schema: Schema, declared: Bounds) -> list[str]:
    """The numeric columns, and a regression target, that `bounds` gives no range."""
    numeric = _numeric(schema)
    if unknown := [name for name in declared if name not in numeric]:
        raise FedtabError(f"bounds: '{unknown[0]}' {_fault(unknown[0], schema, numeric)}")
    return [name for name in numeric if name not in declared]


def complete_bounds(schema: Schema, declared: Bounds, ranges: np.ndarray) -> Bounds:
    """ranges: [undeclared, 2], from the training rows. They stand in for public knowledge."""
    # A study gives bounds in the column's own units, but the rows are less their offset.
    offsets = schema.reading.get("offsets", {})
    bounds = {name: [end - offsets.get(name, 0) for end in ends] for name, ends in declared.items()}
    bounds |= dict(zip(undeclared(schema, declared), ranges.tolist(), strict=True))
    return {name: bounds[name] for name in _numeric(schema)}


def public_binning(schema: Schema, bounds: Bounds, bins: int) -> Binning:
    """Bins of equal width. A value beyond the bounds lies in the first or the last."""
    columns = []
    for index, column in enumerate(schema.columns):
        if column.categories is None:
            low, high = bounds[column.name]
            table = np.unique(np.linspace(low, high, bins + 1)[1:-1].astype(np.float32))
        else:
            table = category_bins(np.ones(len(column.categories)), _MOST_CATEGORIES)
        columns.append(ColumnBins(index, column.is_categorical, table))
    return Binning(tuple(columns))


def public_objective(schema: Schema, bounds: Bounds) -> Objective:
    """Training starts from even odds, or from the middle of the target's bounds."""
    if schema.task == "classification":
        return Objective(np.ones(len(schema.classes), np.int64), schema.task)
    low, high = bounds[schema.target]
    spread = high / TARGET_STEPS - low / TARGET_STEPS
    return Objective(
        np.ones(1, np.int64), schema.task, low / 2 + high / 2, spread or abs(low) or 1.0
    )


def _fault(name: str, schema: Schema, numeric: Iterable[str]) -> str:
    if name == schema.target or any(name == column.name for column in schema.columns):
        return "holds categories, which need no bounds. Remove its entry."
    return (
        "is neither a numeric column of this data set nor its regression target. "
        f"{suggest(name, numeric)} `per_dataset` gives each data set bounds of its own."
    )


def _numeric(schema: Schema) -> list[str]:
    names = [column.name for column in schema.columns if not column.is_categorical]
    return [*names, schema.target] if schema.task == "regression" else names
