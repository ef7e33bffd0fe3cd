"""Validation score against the round."""

import csv
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fedtab.report.figure import styled
from fedtab.report.palette import band, look
from fedtab.report.panels import division_panels, only_dataset
from fedtab.report.score_axis import score_axis
from fedtab.report.selection import Run, Selection
from fedtab.report.words import gaps_phrase, seeds_phrase
from fedtab.runs.record import HISTORY
from fedtab.settings.figures import FigureSettings

Curve = dict[int, float]  # the score by round
MARKERS_PER_LINE = 5
LARGEST_SCORE = 1e100  # beyond it, squares and pixel positions overflow


@styled()
def draw(selection: Selection, settings: FigureSettings) -> Figure:
    dataset = only_dataset(selection)
    axis = score_axis(selection, dataset)
    panels = division_panels(list(selection.divisions), settings)
    without_curve = 0
    for axes, models in zip(panels.axes, selection.divisions.values(), strict=False):
        means: list[float] = []
        edges: list[float] = []
        diverged: list[float] = []
        for place, (model, runs) in enumerate(models.items()):
            colour = selection.styles[model].colour
            curves = [(run.status, _read_curve(selection, run, axis.factor)) for run in runs]
            without_curve += sum(status == "ok" and not curve for status, curve in curves)
            finished = [curve for status, curve in curves if status == "ok" and curve]
            if finished:
                mean, reach = _draw_seeds(axes, finished, colour, place, len(models))
                means += mean
                edges += reach
            for status, curve in curves:
                if status == "diverged" and curve:
                    _draw_faint(axes, curve, colour, marker="x")
                    diverged += curve.values()
        # A diverged run would flatten all the others, so it sets the scale only when alone.
        if scores := means or edges or diverged:
            axis.frame(axes, scores, edges)
            axes.set_xlim(left=0)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=(1, 2, 5, 10)))
        else:
            gaps = gaps_phrase([run for runs in models.values() for run in runs])
            panels.say(axes, f"No validation score. {gaps}")
    panels.label_axes("Round", axis.label)
    title = f"{dataset}: validation {axis.name} by round"
    return panels.finish(title, _notes(selection, without_curve), legend=selection)


def _read_curve(selection: Selection, run: Run, factor: float) -> Curve:
    path = selection.root / run.key.folder / HISTORY
    if run.status not in ("ok", "diverged") or not path.is_file():
        return {}
    with path.open(encoding="utf-8", newline="") as stream:
        scores = {
            int(row["round"]): float(row["valid_score"] or "nan") for row in csv.DictReader(stream)
        }
    return {
        number: factor * score for number, score in scores.items() if abs(score) < LARGEST_SCORE
    }


def _draw_seeds(
    axes: Axes, curves: Sequence[Curve], colour: int, place: int, models: int
) -> tuple[list[float], list[float]]:
    """Draw one model. Return its means, and the other values that the axis must reach.

    The mean ends where the first seed stops: one over the seeds that go on would jump there.
    """
    shared = sorted(set.intersection(*(set(curve) for curve in curves)))
    reach: list[float] = []
    end = shared[-1] if shared else 0
    for curve in curves:
        tail = {number: score for number, score in curve.items() if number >= end}
        if len(tail) > 1:
            _draw_faint(axes, tail, colour)
            reach += tail.values()
    if not shared:
        return [], reach
    scores = np.array([[curve[number] for number in shared] for curve in curves])
    mean = scores.mean(axis=0)
    if len(curves) > 1:
        spread = scores.std(axis=0, ddof=1)
        axes.fill_between(shared, mean - spread, mean + spread, **band(colour, models))
        reach += [*mean - spread, *mean + spread]
    # Each model has its markers at other rounds, so that coinciding lines can be told apart.
    shares = (np.arange(MARKERS_PER_LINE) + (place + 1) / models) / MARKERS_PER_LINE
    marked = sorted({round(share * (len(shared) - 1)) for share in shares})
    axes.plot(shared, mean, **look(colour), markevery=marked, markersize=4.5)
    return list(mean), reach


def _draw_faint(axes: Axes, curve: Curve, colour: int, marker: str = "") -> None:
    faint = {"color": look(colour)["color"], "alpha": 0.55, "linewidth": 0.6}
    axes.plot(list(curve), list(curve.values()), **faint, marker=marker, markevery=[-1])


def _notes(selection: Selection, without_curve: int) -> list[str]:
    seeds = seeds_phrase(selection.runs)
    spread = (
        f"Mean and standard deviation over {seeds}, up to the round at which the first stopped; "
        "thin lines follow the seeds that went on."
    )
    notes = ["From 1 seed." if seeds == "1 seed" else spread]
    if len(selection.divisions) > 1:
        notes.append("Each panel has its own scale.")
    notes.append(gaps_phrase(selection.runs))
    if any(run.status == "diverged" for run in selection.runs):
        notes.append("A diverged run is a thin line that ends in a cross or leaves the panel.")
    if without_curve:
        notes.append(f"Finished runs without validation scores: {without_curve:,}.")
    return notes
