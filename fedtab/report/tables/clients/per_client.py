"""Every model on each client's own test rows: weighted mean, plain mean and worst client."""

from collections.abc import Sequence

from fedtab.report.csv_file import Value
from fedtab.report.numbers import score_format
from fedtab.report.phrases import spread_phrase
from fedtab.report.results.scores import (
    OVER_CLIENTS,
    Summary,
    client_metric,
    client_scores,
    over_clients,
    summarise_by,
)
from fedtab.report.results.selection import Run, Selection
from fedtab.report.tables.ranking import Ranking
from fedtab.report.tables.rows import (
    NAME_COLUMNS,
    REMARK_COLUMNS,
    DivisionRows,
    seeds_fields,
    seeds_mark,
)
from fedtab.report.tables.table import Cell, Table

HEADINGS = ("Weighted mean", "Plain mean", "Worst client", "Fewest test rows")
CSV_COLUMNS = (
    *(*NAME_COLUMNS, "metric"),
    *(name + suffix for name in OVER_CLIENTS for suffix in ("", "_deviation")),
    *("fewest_test_rows", "seeds", "planned_seeds", "gaps", *REMARK_COLUMNS),
)


def build(selection: Selection, title: str) -> Table:
    naming = DivisionRows(selection)
    ranking = Ranking(selection, set(selection.labels))
    rows = []
    csv_rows: list[dict[str, Value]] = []
    for division, models in naming.divisions.items():
        metric = client_metric(selection, division)
        columns = {
            name: {model: _summary(runs, name, metric) for model, runs in models.items()}
            for name in OVER_CLIENTS
        }
        weighted = columns["client_weighted"]
        form = score_format(metric, (summary.mean for summary in weighted.values()))
        best = {name: ranking.best(column, metric, form) for name, column in columns.items()}
        for model, runs in models.items():
            fewest = _fewest_test_rows(runs, metric)
            rows.append(
                [
                    *naming.cells(division),
                    Cell(naming.label(model), mark=seeds_mark(weighted[model])),
                    Cell(form.heading),
                    *(Cell(form.spread(columns[n][model]), model in best[n]) for n in columns),
                    Cell(f"{fewest:,}" if fewest else ""),
                ]
            )
            fields = naming.fields(division, model) | seeds_fields(weighted[model])
            for name, column in columns.items():
                fields |= {name: column[model].mean, f"{name}_deviation": column[model].deviation}
            csv_rows.append({**fields, "metric": metric, "fewest_test_rows": fewest})
    explanation = (
        f"Scores on each client's own test rows, {spread_phrase(naming.runs)}. The weighted mean "
        "weights each client by its number of test rows. Clients without this score are left out. "
        "The worst client is picked separately for each seed; if it has few test rows, its score "
        "is mostly noise."
    )
    return Table(
        title=title,
        header=[*naming.header, "Model", "Score", *HEADINGS],
        align=naming.align + "ll" + "r" * len(HEADINGS),
        rows=rows,
        notes=[explanation, *ranking.notes(), *naming.notes()],
        csv_columns=CSV_COLUMNS,
        csv_rows=csv_rows,
        naming_columns=len(naming.header) + 2,
        groups=[naming.group(division, model) for division, model, _ in naming.entries],
    )


def _summary(runs: Sequence[Run], name: str, metric: str) -> Summary:
    return summarise_by(runs, lambda record: over_clients(record, metric).get(name))


def _fewest_test_rows(runs: Sequence[Run], metric: str) -> int | None:
    records = (run.record for run in runs if run.record and run.status == "ok")
    rows = (own.test_rows for record in records for own in client_scores(record, metric).values())
    return min(rows, default=None)
