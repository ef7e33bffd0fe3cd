"""Each cell of Lindskog and Prehofer's Tables III to VI that the study has, beside our score."""

from collections import Counter
from collections.abc import Sequence

from fedtab.report.csv_file import Value
from fedtab.report.numbers import ScoreFormat, score_format
from fedtab.report.results.published import LEAST_POINTS, Comparison, Counterparts, compare_cells
from fedtab.report.results.published_cells import Overlap
from fedtab.report.results.selection import Division, Selection
from fedtab.report.tables.rows import DROPPED_MARK, DivisionRows, seeds_fields, seeds_mark
from fedtab.report.tables.table import Cell, Row, Table

HEADER = (
    *("Table", "Data set", "Partition", "Model", "Score", "Published", "Ours", "Seeds"),
    *("Difference", "Noise"),
)
CSV_COLUMNS = (
    *("table", "dataset", "partition", "clients", "model", "label", "metric"),
    *("published", "published_std", "ours", "ours_std", "difference_points", "noise_points"),
    *(
        "verdict",
        "seeds",
        "planned_seeds",
        "gaps",
        "data_changes",
        "dropped_rows",
        "learned_nothing",
    ),
)
_POINTS = ScoreFormat("", decimals=1)


def build(selection: Selection, title: str, overlap: Overlap) -> Table:
    counterparts, naming = Counterparts(selection, overlap), DivisionRows(selection)
    comparisons = compare_cells(counterparts)
    return Table(
        title=title,
        header=HEADER,
        align="lllllrrrrr",
        rows=[_row(each, counterparts, naming) for each in comparisons],
        notes=[*_notes(comparisons, counterparts), *counterparts.changes_notes(), *naming.notes()],
        csv_columns=CSV_COLUMNS,
        csv_rows=[_fields(each, counterparts, naming) for each in comparisons],
        naming_columns=4,
        groups=[(each.cell.table, _division(each)) for each in comparisons],
    )


def _division(comparison: Comparison) -> Division:
    return Division(comparison.cell.dataset, comparison.cell.partition, comparison.cell.clients)


def _row(comparison: Comparison, counterparts: Counterparts, naming: DivisionRows) -> Row:
    cell, points, verdict = comparison.cell, comparison.points, comparison.verdict
    alike = (cell.dataset, cell.metric)
    cells = counterparts.publication.cells
    shown = score_format(cell.metric, [c.mean for c in cells if (c.dataset, c.metric) == alike])
    difference = _POINTS(points.difference, "+") if points else ""
    return [
        Cell(cell.table),
        Cell(counterparts.label(cell.dataset)),
        Cell(
            cell.partition
            + (f" {DROPPED_MARK}" if naming.dropped.get(_division(comparison)) else "")
        ),
        Cell(naming.label(comparison.model)),
        Cell(shown.heading),
        Cell(f"{shown(cell.mean)} ± {shown(cell.std or 0)}"),
        Cell(shown.spread(comparison.ours), mark=seeds_mark(comparison.ours)),
        Cell(str(len(comparison.ours.values))),
        Cell(difference, bold=verdict == "worse", mark=verdict),
        Cell(f"± {_POINTS(points.noise)}" if points else ""),
    ]


def _fields(
    comparison: Comparison, counterparts: Counterparts, naming: DivisionRows
) -> dict[str, Value]:
    cell, points = comparison.cell, comparison.points
    return {
        **naming.fields(_division(comparison), comparison.model),
        **seeds_fields(comparison.ours),
        "table": cell.table,
        "metric": cell.metric,
        "published": cell.mean,
        "published_std": cell.std,
        "ours": comparison.ours.mean,
        "ours_std": comparison.ours.deviation,
        "difference_points": points.difference if points else None,
        "noise_points": points.noise if points else None,
        "verdict": comparison.verdict,
        "data_changes": counterparts.changes.get(cell.dataset),
    }


def _notes(comparisons: Sequence[Comparison], counterparts: Counterparts) -> list[str]:
    publication = counterparts.publication
    scored = [each for each in comparisons if each.points]
    verdicts = Counter(each.verdict for each in scored)
    return [
        f"Of the {len(publication.cells)} published cells, we have a score for "
        f"{len({each.cell for each in scored})}. Rows marked worse: {verdicts['worse']}; better: "
        f"{verdicts['better']}. A row is marked if the difference exceeds both {LEAST_POINTS:g} "
        "points and the noise.",
        "The difference is in percentage points of accuracy or R², and positive where ours is "
        "better. For an MSE it is in percent of the target's variance. The noise is the 95% margin "
        "of a score on one test set like ours.",
        f"Published: {publication.citation}: mean ± standard deviation over 5 runs, after a "
        "hyperparameter search. Our runs use this study's settings and different test rows.",
    ]
