"""Every test score of every model."""

from fedtab.report.csv_file import Value
from fedtab.report.numbers import score_format
from fedtab.report.phrases import ARROWS_NOTE, PERSONAL_NOTE, seeds_phrase
from fedtab.report.results.measures import MEASURES
from fedtab.report.results.scores import summarise
from fedtab.report.results.selection import Selection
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
    *("seeds", "planned_seeds", "gaps", *REMARK_COLUMNS),
)


def build(selection: Selection, title: str) -> Table:
    naming = DivisionRows(selection)
    summaries = []
    for _, _, planned in naming.entries:
        runs = list(map(selection.with_all_scores, planned))
        summaries.append({metric: summarise(runs, metric) for metric in MEASURES})
    metrics = [metric for metric in MEASURES if any(each[metric].values for each in summaries)]
    # Errors of several data sets share a column, so they can't share a power of ten.
    forms = {metric: score_format(metric, []) for metric in metrics}
    rows = []
    csv_rows: list[dict[str, Value]] = []
    for (division, model, runs), own in zip(naming.entries, summaries, strict=True):
        headline = summarise(runs, selection.metric(division.dataset))
        mark, is_explained = seeds_mark(headline), not headline.complete
        cells = [
            Cell(
                f"{mean:.4g}" if MEASURES[metric].is_error else forms[metric](mean),
                mark="" if own[metric].complete or is_explained else seeds_mark(own[metric]),
            )
            if (mean := own[metric].mean) is not None
            else Cell()
            for metric in metrics
        ]
        rows.append([*naming.cells(division), Cell(naming.label(model), mark=mark), *cells])
        csv_rows += [
            naming.fields(division, model)
            | seeds_fields(summary)
            | {"metric": metric, "mean": summary.mean, "deviation": summary.deviation}
            for metric, summary in own.items()
            if summary.values
        ]
    notes = [
        f"Scores on the test rows, as means over {seeds_phrase(naming.runs)}. {ARROWS_NOTE} The "
        "CSV file has the standard deviations."
    ]
    return Table(
        title=title,
        header=[*naming.header, "Model", *(form.heading for form in forms.values())],
        align=naming.align + "l" + "r" * len(metrics),
        rows=rows,
        notes=[*notes, *[PERSONAL_NOTE] * bool(selection.personal), *naming.notes()],
        csv_columns=CSV_COLUMNS,
        csv_rows=csv_rows,
        naming_columns=len(naming.header) + 1,
        groups=[naming.group(division, model) for division, model, _ in naming.entries],
    )
