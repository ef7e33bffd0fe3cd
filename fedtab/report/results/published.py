"""Matching published results to our runs, and putting both on one scale.

The scale is for Lindskog and Prehofer's benchmark. A point is a hundredth of accuracy or of R². An
MSE is converted to R² as 1 - MSE / variance, with the variance of the target on our test rows.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fedtab.report.results.predictions import read_predictions
from fedtab.report.results.published_cells import Overlap, PublishedCell, publication
from fedtab.report.results.scores import Summary, summarise
from fedtab.report.results.selection import Division, Run, Selection

CHANGED_MARK = "¶"

LEAST_POINTS = 2.0  # only a larger difference is marked better or worse
_NORMAL_95 = 1.96


class Counterparts:
    """Finds our runs that correspond to a published cell."""

    def __init__(self, selection: Selection, overlap: Overlap) -> None:
        self.selection = selection
        self.publication = publication(overlap["source"])
        self.changes: Mapping[str, str] = overlap["changes"]
        self._kinds = {model: tuple(kind) for model, kind in overlap["kinds"].items()}

    def of(self, cell: PublishedCell) -> dict[str, Sequence[Run]]:
        """The runs, one per seed, of each model that stands for the cell's."""
        division = Division(cell.dataset, cell.partition, cell.clients)
        return {
            model: runs
            for model, runs in self.selection.divisions.get(division, {}).items()
            if self._kinds[model] == (cell.model, cell.method)
        }

    def label(self, dataset: str) -> str:
        return f"{dataset} {CHANGED_MARK}" if dataset in self.changes else dataset

    def changes_notes(self) -> list[str]:
        cases = "; ".join(f"{dataset}, {phrase}" for dataset, phrase in self.changes.items())
        return [f"{CHANGED_MARK} Our data differ from the published: {cases}."] if cases else []


@dataclass(frozen=True)
class Points:
    """noise: the 95% margin of a score on one test set like ours."""

    published: float
    ours: float
    noise: float

    @property
    def difference(self) -> float:
        return self.ours - self.published

    @property
    def verdict(self) -> str:
        if round(abs(self.difference), 9) <= max(LEAST_POINTS, self.noise):
            return ""
        return "better" if self.difference > 0 else "worse"


@dataclass(frozen=True)
class Comparison:
    cell: PublishedCell
    model: str
    ours: Summary
    points: Points | None  # None while no run has ended well

    @property
    def verdict(self) -> str:
        return self.points.verdict if self.points else ""


def compare_cells(counterparts: Counterparts) -> list[Comparison]:
    """In the paper's order, and for every model of ours that stands for a cell."""
    root = counterparts.selection.root
    return [
        Comparison(cell, model, summarise(runs, cell.metric), _points(cell, runs, root))
        for cell in counterparts.publication.cells
        for model, runs in counterparts.of(cell).items()
    ]


def _points(cell: PublishedCell, runs: Sequence[Run], root: Path) -> Points | None:
    ours = summarise(runs, cell.metric).mean
    if ours is None:
        return None
    finished = [run for run in runs if run.status == "ok"]
    if cell.metric == "accuracy":
        rows = statistics.mean(run.record.data.test_rows for run in finished if run.record)
        error = math.sqrt(ours * (1 - ours) / rows)
        return Points(100 * cell.mean, 100 * ours, 100 * _NORMAL_95 * error)
    spreads = [found for run in finished if (found := _spread(root, run, cell.metric))]
    if not spreads:
        return None
    variance, error = map(statistics.fmean, zip(*spreads, strict=True))
    published, own = (s if cell.metric == "r2" else 1 - s / variance for s in (cell.mean, ours))
    return Points(100 * published, 100 * own, 100 * _NORMAL_95 * error)


def _spread(root: Path, run: Run, metric: str) -> tuple[float, float] | None:
    """The variance of a run's test targets, and its score's standard error on the scale of R²."""
    found = read_predictions(root / run.key.folder, run.record) if run.record else None
    if found is None or not found[0].var() > 0:
        return None
    truth, predicted, _ = found
    terms = (predicted - truth) ** 2
    if metric == "r2":  # a ratio of two means over the same rows: the delta method
        terms -= terms.mean() / truth.var() * (truth - truth.mean()) ** 2
    return float(truth.var()), float(terms.std() / math.sqrt(len(truth)) / truth.var())
