"""Each model's most important columns. The CSV file has them all."""

import numpy as np

from fedtab.report.csv_file import Value
from fedtab.report.phrases import shorten
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.importance import IN_POINTS, KINDS, Importances, read_importances
from fedtab.report.tables.table import Cell, Table

MOST_COLUMNS = 5
LONGEST_NAME = 40
HEADER = ("Measure", "Model", "Most important columns")
CSV_COLUMNS = (
    *("dataset", "partition", "clients", "model", "label", "scope"),
    *("measure", "column", "importance", "deviation", "seeds"),
)


def build(selection: Selection, title: str) -> Table:
    (dataset,) = selection.datasets
    found = read_importances(selection, dataset)
    entries = [(kind, model) for kind, models in found.values.items() for model in models]
    rows = [
        [Cell(KINDS[kind]), Cell(selection.labels[model]), _leaders(found, kind, model)]
        for kind, model in entries
    ]
    units = "Importances are in percentage points or percent here, and fractions in the CSV file."
    notes = [units, *found.notes()]
    return Table(
        title,
        HEADER,
        "llp",
        rows,
        notes,
        CSV_COLUMNS,
        [row for kind, model in entries for row in _csv_rows(found, kind, model)],
        naming_columns=2,
        groups=[kind for kind, _ in entries],
    )


def _leaders(found: Importances, kind: str, model: str) -> Cell:
    means = found.values[kind][model]
    leaders = [
        f"{shorten(found.columns[column], LONGEST_NAME)} ({IN_POINTS(means[column])})"
        for column in np.argsort(-means, kind="stable")[:MOST_COLUMNS]
        if means[column] > 0
    ]
    return Cell(", ".join(leaders), mark="" if leaders else "no column helps")


def _csv_rows(found: Importances, kind: str, model: str) -> list[dict[str, Value]]:
    names: dict[str, Value] = {
        **found.divisions[model]._asdict(),
        "model": model,
        "label": found.selection.labels[model],
        "scope": found.selection.scope(model),
        "measure": kind,
    }
    return [
        {
            **names,
            "column": column,
            "importance": float(seeds.mean()),
            "deviation": float(seeds.std(ddof=1)) if len(seeds) > 1 else None,
            "seeds": len(seeds),
        }
        for column, seeds in zip(found.columns, found.by_seed[kind][model].T, strict=True)
    ]
