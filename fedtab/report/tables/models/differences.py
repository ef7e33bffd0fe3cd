"""How far each federated model is behind the leader, and whether that is more than chance."""

from statistics import fmean

from fedtab.report.csv_file import Value
from fedtab.report.numbers import p_text, score_format
from fedtab.report.results.scores import summarise
from fedtab.report.results.selection import Selection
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
    "Each model is paired with the leader on the seeds that both finished, and so on the same test "
    "rows. Intervals and p-values come from the corrected resampled t-test, which allows for the "
    "overlap of the splits. Personal models and baselines don't compete.",
    "The leader was picked by these scores, so Holm's correction covers every pair of a division's "
    "models. A verdict needs a corrected p below 0.05. The intervals are not corrected, and may "
    "exclude zero without one. Not separable does not mean equal.",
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
    return Table(
        title=title,
        header=[*naming.header, "Model", *HEADINGS],
        align=naming.align + "lrrrrll",
        rows=rows,
        notes=[*NOTES, *naming.notes()],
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
    if lead.seeds == 1:
        return "1 seed: no test"
    if lead.is_tie:
        return "same scores"
    if lead.p_value is None:
        return "no spread: no test"
    if not lead.is_clear:
        return "not separable"
    return "worse" if lead.mean > 0 else "better, but unsteady"
