"""Score, time, memory and bytes by framework."""

from fedtab.report.csv_file import Value
from fedtab.report.numbers import score_format
from fedtab.report.phrases import COMPUTED_NOTE, seeds_phrase
from fedtab.report.results.frameworks import Contender, contenders, notes
from fedtab.report.results.scores import summarise
from fedtab.report.results.selection import Selection
from fedtab.report.tables.rows import (
    NAME_COLUMNS,
    DivisionRows,
    cost_cell,
    seeds_fields,
    seeds_mark,
)
from fedtab.report.tables.table import Cell, Table

COSTS = {
    "rounds": "Rounds",
    "train_seconds": "Training (s)",
    "startup_seconds": "Start-up (s)",
    "peak_mb": "Peak memory (MB)",
    "bytes": "Sent",
}
CSV_COLUMNS = (
    *(*NAME_COLUMNS, "framework", "metric", "score", "score_std", "difference", *COSTS),
    *("bytes_computed", "seeds", "planned_seeds", "gaps"),
)
DIFFERENCE = (
    "The difference is the framework's mean score less that of fedtab with the same settings, on "
    "the seeds that both finished."
)


def build(selection: Selection, title: str) -> Table:
    naming, entries = DivisionRows(selection), contenders(selection)
    rows = []
    csv_rows: list[dict[str, Value]] = []
    for entry in entries:
        metric = selection.metric(entry.division.dataset)
        beside = selection.divisions[entry.division].values()
        form = score_format(metric, (summarise(runs, metric).mean for runs in beside))
        score, difference = summarise(entry.runs, metric), _difference(entry, metric)
        costs = {name: entry.cost(name).mean for name in COSTS}
        computed = any(r.record and r.record.details.get("bytes_computed") for r in entry.runs)
        rows.append(
            [
                *naming.cells(entry.division),
                Cell(naming.label(entry.model)),
                Cell(entry.framework),
                Cell(form.heading),
                Cell(form.spread(score), mark=seeds_mark(score)),
                Cell("" if difference is None else form(difference, "+")),
                *(cost_cell(name, mean, computed) for name, mean in costs.items()),
            ]
        )
        csv_rows.append(
            naming.fields(entry.division, entry.model)
            | {"framework": selection.styles[entry.model].framework or "fedtab", "metric": metric}
            | {"score": score.mean, "score_std": score.deviation, "difference": difference}
            | {**costs, "bytes_computed": computed, **seeds_fields(score)}
        )
    remarks = [f"Means over {seeds_phrase(selection.runs)}. {DIFFERENCE}", *notes(entries)]
    remarks += [COMPUTED_NOTE] * any(row["bytes_computed"] for row in csv_rows)
    return Table(
        title=title,
        header=[
            *naming.header,
            "Model",
            "Framework",
            "Metric",
            "Score",
            "Difference",
            *COSTS.values(),
        ],
        align=naming.align + "lll" + "r" * (2 + len(COSTS)),
        rows=rows,
        notes=[*remarks, *naming.notes()],
        csv_columns=CSV_COLUMNS,
        csv_rows=csv_rows,
        naming_columns=len(naming.header) + 1,
        groups=[entry.division for entry in entries],
    )


def _difference(entry: Contender, metric: str) -> float | None:
    sides = entry.runs, entry.twin
    seeds = set.intersection(*({r.key.seed for r in runs if r.status == "ok"} for runs in sides))
    own, twin = (summarise([r for r in runs if r.key.seed in seeds], metric).mean for runs in sides)
    return None if own is None or twin is None else own - twin
