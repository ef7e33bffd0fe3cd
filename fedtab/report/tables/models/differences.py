"""How far each federated model is behind the leader, and whether that is more than chance."""

from statistics import fmean

from fedtab.report.csv_file import Value
from fedtab.report.numbers import p_text, score_format
from fedtab.report.results.scores import summarise
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.intervals import design_of
from fedtab.report.statistics.paired import DIFFERENCE_COLUMNS, Difference, difference_fields
from fedtab.report.statistics.standings import Standings, standings
from fedtab.report.tables.rows import NAME_COLUMNS, REMARK_COLUMNS, DivisionRows, seeds_mark
from fedtab.report.tables.table import Cell, Table

HEADINGS = ("Mean", "Behind by", "95% interval", "p (Holm)", "Verdict", "Score")
CSV_COLUMNS = (
    *(*NAME_COLUMNS, "metric", "mean", "leader", "behind_by"),
    *(*DIFFERENCE_COLUMNS, "verdict", *REMARK_COLUMNS),
)
NOTES = (
    "Each model is compared with the leading model on the seeds that both finished, so both have "
    "the same test rows. Personal models and baselines are not included.",
    "Because these same scores picked the leader, Holm's correction covers every pair of models "
    "with the same data set, partition and clients. A model is called better or worse only if the "
    "corrected p is below 0.05. The intervals are not corrected, so one may exclude zero even when "
    "p is higher. “Not separable” means that the test found no clear difference, not that the "
    "models are equal.",
)
UNSTEADY = "better, but unsteady"
UNSTEADY_NOTE = (
    "“Better, but unsteady” means that a model clearly beats the leader on the seeds that both "
    "finished, but does not lead because it diverged on a seed or wins fewer of its comparisons."
)


def build(selection: Selection, title: str) -> Table:
    naming = DivisionRows(selection)
    rows: list[list[Cell]] = []
    groups = []
    csv_rows: list[dict[str, Value]] = []
    for division, models in naming.divisions.items():
        result = standings(selection, division)
        means = {model: fmean(scores.values()) for model, scores in result.scores.items()}
        form = score_format(result.metric, means.values())
        for model in (*means, *result.absent):
            lead, verdict = result.leads.get(model), _verdict(result, model)
            rows.append(
                [
                    *naming.cells(division),
                    Cell(
                        naming.label(model),
                        mark=seeds_mark(summarise(models[model], result.metric)),
                    ),
                    Cell(form(means[model]) if model in means else ""),
                    Cell(form(lead.mean, "+") if lead else ""),
                    Cell(form.interval(lead.interval) if lead else ""),
                    Cell(p_text(lead.p_holm) if lead else ""),
                    Cell(verdict, bold=verdict == "winner"),
                    Cell(form.heading),
                ]
            )
            groups.append(division)
            csv_rows.append(
                naming.fields(division, model)
                | difference_fields(lead)
                | {"metric": result.metric, "mean": means.get(model), "leader": result.leader}
                | {"behind_by": lead.mean if lead else None, "verdict": verdict}
            )
    methods = dict.fromkeys(design_of(data).method for data in selection.data.values())
    has_unsteady = any(row["verdict"] == UNSTEADY for row in csv_rows)
    return Table(
        title=title,
        header=[*naming.header, "Model", *HEADINGS],
        align=naming.align + "lrrrrll",
        rows=rows,
        notes=[*NOTES, *methods, *[UNSTEADY_NOTE] * has_unsteady, *naming.notes()],
        csv_columns=CSV_COLUMNS,
        csv_rows=csv_rows,
        naming_columns=len(naming.header) + 1,
        groups=groups,
    )


def _verdict(result: Standings, model: str) -> str:
    if model in result.absent:
        return "no score"
    if model != result.leader:
        return _against_leader(result.leads[model])
    if not result.leads:
        return "no rival"
    return "winner" if result.has_winner else "no clear winner"


def _against_leader(lead: Difference | None) -> str:
    if lead is None:
        return "no shared seed"
    if lead.seeds == 1 and lead.p_value is None:
        return "1 seed: no test"
    if lead.is_tie:
        return "same scores"
    if lead.p_value is None:
        return "no spread: no test"
    if not lead.is_clear:
        return "not separable"
    return "worse" if lead.mean > 0 else UNSTEADY
