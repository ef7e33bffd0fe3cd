"""The recommended model's scores within each subgroup, with intervals."""

import math

from fedtab.report.csv_file import Value
from fedtab.report.numbers import score_format
from fedtab.report.results.decisions import decision_of, subgroups_of
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.intervals import design_of, score
from fedtab.report.statistics.recommendation import recommend
from fedtab.report.tables.rows import NO_MODEL
from fedtab.report.tables.table import Cell, Table
from fedtab.runs.summaries.distribution import Share

RATES: dict[Share, str] = {"sensitivity": "Caught (%)", "specificity": "Rightly cleared (%)"}
CSV_COLUMNS = (
    *("model", "metric", "column", "group", "test_rows", "positives", "is_small", "is_hidden"),
    *(f"{name}{end}" for name in ("score", *RATES) for end in ("", "_low", "_high")),
)
MARKS = {
    "small": "“small”: the group has too few test rows, or cases of one class, to judge by.",
    "hidden": "“hidden”: the group is so small that the sites' policies withhold its scores.",
}


def build(selection: Selection, title: str) -> Table:
    [dataset] = selection.datasets
    metric = selection.metric(dataset)
    if not (choice := recommend(selection, selection.main_division(dataset))):
        return Table(title, ["Group"], "p", [], [NO_MODEL], CSV_COLUMNS, [])
    groups, decision = subgroups_of(selection, choice.run), decision_of(selection, choice.run)
    scores = [
        None if g.is_hidden else score(choice.records, metric, (g.column, g.group)) for g in groups
    ]
    form = score_format(metric, (each.mean for each in scores if each))
    rates = RATES if decision else {}
    rows, marks = [], set()
    csv_rows: list[dict[str, Value]] = []
    for group, found in zip(groups, scores, strict=True):
        marks.add(mark := "hidden" if group.is_hidden else "small" * group.is_small)
        fields: dict[str, Value] = {
            **{"model": choice.model, "metric": metric, "test_rows": group.rows},
            **{name: getattr(group, name) for name in CSV_COLUMNS[2:8] if name != "test_rows"},
        }
        ends = found.interval if found else None
        cells = [
            Cell(f"{group.column}: {group.group}", mark=mark),
            Cell(form(found.mean) if found else ""),
            Cell(" to ".join(map(form, ends or ()))),
        ]
        fields |= _with_ends("score", found.mean, ends) if found else {}
        test = (
            group.distribution.confusion(decision.chosen)
            if decision and group.distribution
            else None
        )
        for name in rates:
            if test is None or math.isnan(rate := test.share(name)):
                cells.append(Cell())
                continue
            low, high = test.interval(name)
            cells.append(Cell(f"{100 * rate:.0f} ({100 * low:.0f} to {100 * high:.0f})"))
            fields |= _with_ends(name, rate, (low, high))
        rows.append([*cells, Cell("" if group.rows is None else f"{group.rows:,}")])
        csv_rows.append(fields)
    notes = [
        f"{selection.styles[choice.model].label}, over the seeds. "
        f"{design_of(choice.record.data).subgroup_method} "
        "The intervals are not corrected for the number of "
        f"groups. Test rows are those of the recommended run, seed {choice.run.key.seed}."
    ]
    if decision:
        notes.append(
            f"Caught is the sensitivity, and rightly cleared the specificity, of that run for "
            f"“{decision.positive}” at a threshold of {decision.threshold:.3g}, with 95% intervals."
        )
    return Table(
        title=title,
        header=["Group", form.heading, "95% interval", *rates.values(), "Test rows"],
        align="p" + "r" * (len(rates) + 3),
        rows=rows,
        notes=[*notes, *(note for mark, note in MARKS.items() if mark in marks)],
        csv_columns=CSV_COLUMNS,
        csv_rows=csv_rows,
        groups=[group.column for group in groups],
    )


def _with_ends(name: str, value: float, ends: tuple[float, float] | None) -> dict[str, Value]:
    low, high = ends or (None, None)
    return {name: value, f"{name}_low": low, f"{name}_high": high}
