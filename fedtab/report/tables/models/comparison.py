"""Models side by side on a test score, as in Lindskog and Prehofer's Tables III to VI."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from fedtab.report.csv_file import Value
from fedtab.report.numbers import score_format
from fedtab.report.phrases import ARROWS_NOTE, spread_phrase
from fedtab.report.results.scores import summarise
from fedtab.report.results.selection import Selection
from fedtab.report.tables.ranking import Ranking
from fedtab.report.tables.rows import (
    NAME_COLUMNS,
    REMARK_COLUMNS,
    DivisionRows,
    seeds_fields,
    seeds_mark,
)
from fedtab.report.tables.table import Cell, Table

CSV_COLUMNS = (
    *(*NAME_COLUMNS, "metric", "mean", "deviation"),
    *("seeds", "planned_seeds", "best", "gaps", *REMARK_COLUMNS),
)
MOST_MODEL_COLUMNS = 8


def compare(selection: Selection, title: str, metric_of_task: Mapping[str, str]) -> Table:
    """Data sets whose task is not in `metric_of_task` are left out.

    A data set without any record has no known task, so it stays in and its cells are marked.
    """
    tasks = (*metric_of_task, None)
    naming = DivisionRows(
        selection, [d for d in selection.datasets if selection.tasks.get(d) in tasks]
    )
    planned = {run.key.model for run in naming.runs}
    models = [model for model in selection.labels if model in planned]
    ranking = Ranking(selection, planned)

    rows = []
    csv_rows: list[dict[str, Value]] = []
    wins: Counter[str] = Counter()
    for division, runs_by_model in naming.divisions.items():
        metric = metric_of_task.get(selection.tasks.get(division.dataset, ""), "")
        summaries = {model: summarise(runs, metric) for model, runs in runs_by_model.items()}
        form = score_format(metric, (summary.mean for summary in summaries.values()))
        best = ranking.best(summaries, metric, form)
        wins.update(best)
        cells = {m: Cell(form.spread(s), m in best, seeds_mark(s)) for m, s in summaries.items()}
        rows.append(
            [*naming.cells(division), Cell(form.heading), *(cells.get(m, Cell()) for m in models)]
        )
        csv_rows += [
            {
                **naming.fields(division, model),
                **seeds_fields(summary),
                "metric": metric,
                "mean": summary.mean,
                "deviation": summary.deviation,
                "best": model in best,
            }
            for model, summary in summaries.items()
        ]

    tally = [Cell(str(wins[model]) if model in ranking.ranked else "") for model in models]
    table = Table(
        title=title,
        header=[*naming.header, "Score", *map(naming.label, models)],
        align=naming.align + "l" + "r" * len(models),
        rows=rows,
        footer=[[Cell("# best"), *[Cell()] * len(naming.header), *tally]] if rows else [],
        notes=_notes(naming, ranking, len(models)),
        csv_columns=CSV_COLUMNS,
        csv_rows=csv_rows,
        naming_columns=len(naming.header) + 1,
    )
    many = len(models) > max(MOST_MODEL_COLUMNS, len(rows))
    return _with_models_as_rows(table, naming, models) if many else table


def _with_models_as_rows(table: Table, naming: DivisionRows, models: list[str]) -> Table:
    columns = list(zip(*table.rows, *table.footer, strict=True))[len(naming.header) :]
    names = ["Score", *map(naming.label, models)]
    return replace(
        table,
        header=["Model", *map(naming.heading, naming.divisions), "# best"],
        align="l" + "r" * len(columns[0]),
        rows=[[Cell(name), *column] for name, column in zip(names, columns, strict=True)],
        footer=[],
        naming_columns=1,
        groups=["", *map(naming.selection.scope, models)],
    )


def _notes(naming: DivisionRows, ranking: Ranking, models: int) -> list[str]:
    if not naming.runs:
        return ["The study has no data set with this score."]
    shown = spread_phrase(naming.runs)
    notes = [f"Scores on the test rows, {shown}. {ARROWS_NOTE}"]
    notes += ranking.notes()
    if any(len(planned) < models for planned in naming.divisions.values()):
        notes.append("An empty cell is a combination that the study does not include.")
    return [*notes, *naming.notes()]
