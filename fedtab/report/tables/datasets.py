"""Size, credit and licence of each data set (the paper's Table I)."""

from dataclasses import asdict

from fedtab.report.selection import Selection
from fedtab.report.summary import summarise
from fedtab.report.table import Cell, Table
from fedtab.runs.record import DataSummary

HEADER = (
    *("Data set", "Task", "Train", "Validation", "Test", "Features", "Classes"),
    *("Credit", "Licence"),
)
COUNTS = ("train_rows", "valid_rows", "test_rows", "features", "classes")
CSV_COLUMNS = ("dataset", "task", *COUNTS, "dropped_rows", "credit", "licence", "checksum")


def build(selection: Selection, title: str) -> Table:
    notes = ["Train, Validation and Test count the rows of one seed's split, over all clients."]
    rows, csv_rows = [], []
    for dataset in selection.datasets:
        data = _fullest(selection, dataset)
        if data is None:
            gaps = summarise([run for run in selection.runs if run.key.dataset == dataset], "")
            rows.append([Cell(dataset), Cell(mark=gaps.gap_words), *[Cell()] * (len(HEADER) - 2)])
            csv_rows.append({"dataset": dataset})
            notes.append(f"No run on {dataset} has left a record, so its size is not known.")
            continue
        facts = {**asdict(data), "dataset": dataset, "classes": data.classes or None}
        counts = ["" if facts[name] is None else f"{facts[name]:,}" for name in COUNTS]
        rows.append(
            [Cell(text) for text in (dataset, data.task, *counts, data.credit, data.licence)]
        )
        csv_rows.append({column: facts[column] for column in CSV_COLUMNS})
        if data.dropped_rows:
            notes.append(
                f"Every partition of {dataset} here gives some training and validation rows to no "
                f"client: {data.dropped_rows:,} in the run shown."
            )
    return Table(title, HEADER, "llrrrrrpp", rows, notes, CSV_COLUMNS, csv_rows)


def _fullest(selection: Selection, dataset: str) -> DataSummary | None:
    """The summary of the first run that left out the fewest rows."""
    records = [record for record in selection.records if record.dataset == dataset]
    records.sort(key=lambda record: (record.status == "skipped", record.data.dropped_rows))
    return records[0].data if records else None
