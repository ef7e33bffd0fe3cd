"""What each model cost: rounds, time, memory and traffic."""

from collections.abc import Sequence
from typing import Any

from fedtab.report.csv_file import Value
from fedtab.report.phrases import COMPUTED_NOTE, seeds_phrase
from fedtab.report.results.scores import summarise
from fedtab.report.results.selection import Run, Selection
from fedtab.report.tables.rows import (
    NAME_COLUMNS,
    REMARK_COLUMNS,
    DivisionRows,
    cost_cell,
    seeds_fields,
    seeds_mark,
)
from fedtab.report.tables.table import Cell, Table

HEADINGS = {
    "rounds": "Rounds",
    "best_round": "Best round",
    "train_seconds": "Training (s)",
    "peak_mb": "Peak memory (MB)",
    "bytes_up": "Sent up",
    "bytes_down": "Sent down",
}
CSV_COLUMNS = (
    *(*NAME_COLUMNS, *HEADINGS, "ranks", "bytes_computed", "device"),
    *("seeds", "planned_seeds", "gaps", *REMARK_COLUMNS),
)


def build(selection: Selection, title: str) -> Table:
    naming = DivisionRows(selection)
    details = [name for name in ("device", "ranks") if _detail(selection.runs, name)]
    rows = []
    csv_rows: list[dict[str, Value]] = []
    for division, model, runs in naming.entries:
        means = {cost: summarise(runs, cost).mean for cost in HEADINGS}
        seeds = summarise(runs, "rounds")
        computed = any(_detail(runs, "bytes_computed"))
        facts = {name: "/".join(map(str, _detail(runs, name))) for name in details}
        rows.append(
            [
                *naming.cells(division),
                Cell(naming.label(model), mark=seeds_mark(seeds)),
                *(cost_cell(cost, mean, computed) for cost, mean in means.items()),
                *map(Cell, facts.values()),
            ]
        )
        csv_rows.append(
            {
                **naming.fields(division, model),
                **means,
                **facts,
                **seeds_fields(seeds),
                "bytes_computed": computed if seeds.values else None,
            }
        )
    return Table(
        title=title,
        header=[*naming.header, "Model", *HEADINGS.values(), *map(str.capitalize, details)],
        align=naming.align + "l" + "r" * (len(HEADINGS) + len(details)),
        rows=rows,
        notes=[*_notes(selection.runs), *naming.notes()],
        csv_columns=CSV_COLUMNS,
        csv_rows=csv_rows,
        naming_columns=len(naming.header) + 1,
        groups=[division for division, _, _ in naming.entries],
    )


def _detail(runs: Sequence[Run], name: str) -> list[Any]:
    """The distinct values of a detail among the runs that ended well."""
    values = {run.record.details.get(name) for run in runs if run.record and run.status == "ok"}
    return sorted(values - {None})


def _notes(runs: Sequence[Run]) -> list[str]:
    timing = (
        "Training time includes the messages' way, and memory is summed over all processes."
        if _detail(runs, "transport")
        else "Training time is measured in a simulation on one machine. It leaves out imports, "
        "loading, compilation and network delays."
    )
    notes = [
        f"Means over {seeds_phrase(runs)}. {timing} Traffic is the total over all clients and "
        "rounds: “up” is to the server and “down” is from it. 1 kB is 1,000 bytes."
    ]
    if _detail(runs, "framework"):
        notes.append("Another framework's time is CPU time, summed over its processes.")
    if _detail(runs, "ranks"):
        notes.append("Ranks: the number of XGBoost workers among which the clients were shared.")
    if any(_detail(runs, "bytes_computed")):
        notes.append(COMPUTED_NOTE)
    return notes
