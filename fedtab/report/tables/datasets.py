"""Size, credit and licence of each data set (the paper's Table I)."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from types import MappingProxyType

from fedtab.report.results.scores import summarise
from fedtab.report.results.selection import Selection
from fedtab.report.tables.table import Cell, Table

HEADER = (
    *("Data set", "Task", "Train", "Validation", "Test", "Features", "Classes"),
    *("Credit", "Licence"),
)
NO_CREDITS: Mapping[str, Sequence[str]] = MappingProxyType({})
COUNTS = ("train_rows", "valid_rows", "test_rows", "features", "classes")
CSV_COLUMNS = ("dataset", "task", *COUNTS, "credit", "licence", "checksum")


def build(
    selection: Selection, title: str, credits: Mapping[str, Sequence[str]] = NO_CREDITS
) -> Table:
    """credits: each set's credit and licence. Records omit them, so an edit retrains nothing."""
    notes = ["Train, Validation and Test count the rows of one seed's split, before partitioning."]
    rows, csv_rows = [], []
    for dataset in selection.datasets:
        data = selection.data.get(dataset)
        if data is None:
            gaps = summarise([run for run in selection.runs if run.key.dataset == dataset], "")
            rows.append([Cell(dataset), Cell(mark=gaps.gap_words), *[Cell()] * (len(HEADER) - 2)])
            csv_rows.append({"dataset": dataset})
            notes.append(f"No run on {dataset} has left a record, so its size is not known.")
            continue
        credit, licence = credits.get(dataset, ("", ""))
        facts = {**asdict(data), "dataset": dataset, "classes": data.classes or None}
        facts |= {"credit": credit, "licence": licence}
        counts = ["" if facts[name] is None else f"{facts[name]:,}" for name in COUNTS]
        rows.append([Cell(text) for text in (dataset, data.task, *counts, credit, licence)])
        csv_rows.append({column: facts[column] for column in CSV_COLUMNS})
    return Table(title, HEADER, "llrrrrrpp", rows, notes, CSV_COLUMNS, csv_rows)
