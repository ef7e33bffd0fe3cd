"""Mean ranks over the data sets, with Friedman's test and the critical difference."""

from fedtab.report.csv_file import Value
from fedtab.report.numbers import p_text
from fedtab.report.phrases import nothing_mark
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.ranks import NO_RANKS, Ranks, mean_ranks, rank_notes
from fedtab.report.tables.table import Cell, Table

HEADINGS = ("Partition", "Clients", "Data sets", "p (Friedman)", "Critical difference")
CSV_COLUMNS = (
    *("partition", "clients", "model", "label", "mean_rank", "behind_first"),
    *("datasets", "p_value", "critical_difference"),
)


def build(selection: Selection, title: str) -> Table:
    groups = mean_ranks(selection)
    models = [model for model in selection.labels if any(model in each.ranks for each in groups)]
    rows = []
    csv_rows: list[dict[str, Value]] = []
    for each in groups:
        test, behind = each.test, each.behind
        facts = (each.partition, each.clients, len(each.datasets), p_text(test.p_value))
        ranks = (
            Cell(f"{each.ranks[model]:.2f}", mark=_mark(selection, each, model))
            if model in each.ranks
            else Cell()
            for model in models
        )
        rows.append(
            [*(Cell(str(f)) for f in facts), Cell(f"{test.critical_difference:.2f}"), *ranks]
        )
        for model, rank in each.ranks.items():
            own = (model, selection.labels[model], rank, model in behind)
            shared = (len(each.datasets), test.p_value, test.critical_difference)
            values = (each.partition, each.clients, *own, *shared)
            csv_rows.append(dict(zip(CSV_COLUMNS, values, strict=True)))
    marks = (
        "A model is marked “behind” if Friedman's p is below 0.05 and its mean rank is worse than "
        "the best by more than the critical difference."
    )
    return Table(
        title=title,
        header=[*HEADINGS, *(selection.labels[model] for model in models)],
        align="lrrrr" + "r" * len(models),
        rows=rows,
        notes=[marks, *rank_notes(selection, groups)] if groups else [NO_RANKS],
        csv_columns=CSV_COLUMNS,
        csv_rows=csv_rows,
        naming_columns=2,
    )


def _mark(selection: Selection, group: Ranks, model: str) -> str:
    return ("behind" * (model in group.behind) + nothing_mark(group.runs(selection, model))).strip()
