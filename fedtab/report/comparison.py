"""Models side by side on a test score, as in Lindskog and Prehofer's Tables III to VI."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fedtab.report.csv_file import Value
from fedtab.report.rows import DivisionRows, seeds_mark
from fedtab.report.selection import Run, Selection
from fedtab.report.summary import Summary, summarise
from fedtab.report.table import Cell, Table
from fedtab.report.words import seeds_phrase

CSV_COLUMNS = (
    *("dataset", "partition", "clients", "model", "label", "metric", "mean", "deviation"),
    *("seeds", "planned_seeds", "best", "gaps", "dropped_rows"),
)
_RAISE = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class _Format:
    """How the numbers of one row are printed."""

    heading: str
    unit: float = 1.0
    decimals: int = 2

    def __call__(self, value: float) -> str:
        scaled = value / self.unit
        text = f"{scaled:z.{self.decimals}f}" if abs(scaled) < 1e6 else f"{scaled:.3e}"
        return "−" + text[1:] if text.startswith("-") else text


def compare(selection: Selection, title: str, metric_of_task: Mapping[str, str]) -> Table:
    """A data set whose task has no metric is left out. One whose task is unknown is all gaps."""
    divisions = {
        division: models
        for division, models in selection.divisions.items()
        if selection.tasks.get(division.dataset) in (*metric_of_task, None)
    }
    naming = DivisionRows(divisions)
    planned = {run.key.model for run in naming.runs}
    labels = {model: label for model, label in selection.labels.items() if model in planned}
    personal = {record.model for record in selection.records if record.scope == "personal"}

    rows = []
    csv_rows: list[dict[str, Value]] = []
    wins: Counter[str] = Counter()
    for division, models in divisions.items():
        metric = metric_of_task.get(selection.tasks.get(division.dataset, ""), "")
        summaries = {model: summarise(runs, metric) for model, runs in models.items()}
        form = _format(metric, summaries)
        best = _best({m: s for m, s in summaries.items() if m not in personal}, metric, form)
        wins.update(best)
        cells = [_cell(summaries[m], form, m in best) if m in models else Cell() for m in labels]
        rows.append([*naming.cells(division), Cell(form.heading), *cells])
        csv_rows += [
            {
                **division._asdict(),
                "model": model,
                "label": labels[model],
                "metric": metric,
                "mean": summary.mean,
                "deviation": summary.deviation,
                "seeds": len(summary.values),
                "planned_seeds": summary.planned,
                "best": model in best,
                "gaps": " ".join(summary.gaps),
                "dropped_rows": naming.dropped.get(division),
            }
            for model, summary in summaries.items()
        ]

    tally = [Cell("" if model in personal else str(wins[model])) for model in labels]
    notes = _notes(
        naming.runs, ranked=len(planned - personal) > 1, personal=bool(planned & personal)
    )
    if any(len(models) < len(labels) for models in divisions.values()):
        notes.append("An empty cell is not part of the study.")
    return Table(
        title=title,
        header=[*naming.header, "Score", *labels.values()],
        align=naming.align + "l" + "r" * len(labels),
        rows=rows,
        footer=[[Cell("# best"), *[Cell()] * len(naming.header), *tally]] if rows else [],
        notes=[*notes, *naming.notes()],
        csv_columns=CSV_COLUMNS,
        csv_rows=csv_rows,
        naming_columns=len(naming.header) + 1,
    )


def _format(metric: str, summaries: Mapping[str, Summary]) -> _Format:
    if metric != "mse":
        heading = {"accuracy": "Accuracy (%) ↑", "r2": "R² (%) ↑", "": ""}[metric]
        return _Format(heading, unit=0.01)
    # The row's lowest error gets four significant digits.
    lowest = min((summary.mean for summary in summaries.values() if summary.mean), default=1.0)
    magnitude = max(math.floor(math.log10(lowest)), -300)
    if -2 <= magnitude <= 3:
        return _Format("MSE ↓", decimals=3 - magnitude)
    return _Format(f"MSE (×10{str(magnitude).translate(_RAISE)}) ↓", 10.0**magnitude, decimals=3)


def _best(summaries: Mapping[str, Summary], metric: str, form: _Format) -> set[str]:
    # The seed picks the test rows, so a mean that lacks a seed is a score on other rows.
    means = {m: s.mean for m, s in summaries.items() if s.complete and s.mean is not None}
    if len(means) < 2:
        return set()
    top = form(min(means.values()) if metric == "mse" else max(means.values()))
    return {model for model, mean in means.items() if form(mean) == top}


def _cell(summary: Summary, form: _Format, best: bool) -> Cell:
    numbers = [form(value) for value in (summary.mean, summary.deviation) if value is not None]
    return Cell(" ± ".join(numbers), bold=best, mark=seeds_mark(summary))


def _notes(runs: Sequence[Run], *, ranked: bool, personal: bool) -> list[str]:
    if not runs:
        return ["The study has no data set with this score."]
    seeds = seeds_phrase(runs)
    shown = "from 1 seed" if seeds == "1 seed" else f"mean ± standard deviation over {seeds}"
    notes = [f"Scores on the test rows, {shown}. The arrow points to the better side."]
    if ranked:
        notes.append(
            "Bold: the best mean of its row, among two or more that have all their seeds. Means "
            "that print alike share it, and each counts in # best. It is no test of significance."
        )
    if personal:
        notes.append("Personal scores come from each client's own model and are not ranked.")
    return notes
