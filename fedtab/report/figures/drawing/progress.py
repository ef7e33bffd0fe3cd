"""Figures of a validation value as training goes on, by round or by traffic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator

from fedtab.report.figures.drawing.panels import (
    ScopedPanels,
    division_title,
    legend_notes,
    model_legend,
    only_dataset,
    per_partition,
)
from fedtab.report.figures.drawing.scores import ScoreAxis
from fedtab.report.figures.drawing.style import MOST_BANDS, band, look
from fedtab.report.phrases import gaps_phrase, seeds_phrase
from fedtab.report.results.files import Point, read_history
from fedtab.report.results.selection import Run, Selection
from fedtab.settings.figures import FigureSettings

Curve = dict[int, tuple[float, float]]  # x and y, by round
MARKERS_PER_LINE = 5


@dataclass(frozen=True)
class Plot:
    column: str  # of the history
    axis: ScoreAxis
    by_traffic: bool = False


def draw_progress(
    selection: Selection, settings: FigureSettings, plot: Plot, notes: Sequence[str] = ()
) -> Figure:
    dataset = only_dataset(selection)
    divisions = selection.divisions
    subjects = [(division_title(division), list(models)) for division, models in divisions.items()]
    panels = ScopedPanels(selection, subjects, settings, per_partition(divisions))
    without_curve = 0
    for axes, subject, names in panels.parts:
        models = list(divisions.values())[subject]
        histories = {
            model: [(run, read_history(selection, run, plot.column)) for run in models[model]]
            for model in names
        }
        without_curve += sum(
            run.status == "ok" and not points for each in histories.values() for run, points in each
        )
        if not _draw_panel(axes, selection, histories, plot):
            gaps = gaps_phrase([run for model in names for run in models[model]])
            panels.say(axes, f"No validation score. {gaps}")
    panels.label_axes("Traffic, up and down" if plot.by_traffic else "Round", plot.axis.label)
    title = f"{dataset}: validation {plot.axis.name} by {'traffic' if plot.by_traffic else 'round'}"
    notes = [
        *_notes(selection, panels, without_curve),
        *notes,
        *legend_notes(selection, selection.runs),
    ]
    return panels.finish(title, notes, model_legend(selection, selection.runs))


def _draw_panel(
    axes: Axes,
    selection: Selection,
    histories: Mapping[str, Sequence[tuple[Run, list[Point]]]],
    plot: Plot,
) -> bool:
    """Return whether there was anything to draw."""
    means: list[float] = []
    edges: list[float] = []
    diverged: list[float] = []
    levels: dict[int, float] = {}
    for place, (model, runs) in enumerate(histories.items()):
        colour = selection.styles[model].colour
        curves = [(run.status, _curve(points, plot)) for run, points in runs]
        finished = [curve for status, curve in curves if status == "ok" and curve]
        kept = plot.axis.factor * np.array(_kept_values(runs))
        if plot.by_traffic and len(kept) and finished and all(map(_sends_once, finished)):
            sent = np.mean([next(iter(curve.values()))[0] for curve in finished])
            axes.plot([sent], [kept.mean()], **look(colour), markersize=7)
            means.append(kept.mean())
        elif finished:
            mean, reach = _draw_seeds(axes, finished, colour, place, len(histories), plot)
            means += mean
            edges += reach
        elif len(kept):
            levels[colour] = kept.mean()
        for status, curve in curves:
            if status == "diverged" and curve:
                _draw_faint(axes, curve, colour, marker="x")
                diverged += [y for _, y in curve.values()]
    # A diverged run would flatten all the others, so it sets the scale only when alone.
    if not (values := [*means, *levels.values()] or edges or diverged):
        return False
    _scale_x(axes, plot)
    for colour, level in levels.items():
        across = axes.get_yaxis_transform()
        axes.plot([0, 0.5, 1], [level] * 3, **look(colour), markevery=[1], transform=across)
    plot.axis.frame(axes, values, edges)
    return True


def _curve(points: Sequence[Point], plot: Plot) -> Curve:
    placed = ((point, point.traffic if plot.by_traffic else point.round) for point in points)
    # A logarithmic axis has no place for rounds without traffic.
    return {point.round: (x, plot.axis.factor * point.value) for point, x in placed if x}


def _sends_once(curve: Curve) -> bool:
    return len({x for x, _ in curve.values()}) == 1


def _kept_values(runs: Sequence[tuple[Run, list[Point]]]) -> list[float]:
    return [
        point.value
        for run, points in runs
        for point in points
        if run.record and run.status == "ok" and point.round == run.record.costs["best_round"]
    ]


def _scale_x(axes: Axes, plot: Plot) -> None:
    if not plot.by_traffic:
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=(1, 2, 5, 10)))
    elif not axes.lines:
        axes.set_xticks([])
    else:
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        axes.set_xlim(low / 1.2, high * 1.2)
        steps = (1,) if high > 100 * low else (1, 3) if high > 10 * low else (1, 2, 5)
        axes.xaxis.set_major_locator(LogLocator(subs=steps, numticks=5))
        axes.xaxis.set_major_formatter(EngFormatter(unit="B"))
        axes.xaxis.set_minor_locator(NullLocator())


def _draw_seeds(
    axes: Axes, curves: Sequence[Curve], colour: int, place: int, models: int, plot: Plot
) -> tuple[list[float], list[float]]:
    """Draw one model. Return its means, and the other values that the axis must reach.

    The mean ends where the first seed stops, because a mean of the remaining seeds would jump.
    """
    shared = sorted(set.intersection(*(set(curve) for curve in curves)))
    reach: list[float] = []
    end = shared[-1] if shared else 0
    for curve in curves:
        tail = {number: point for number, point in curve.items() if number >= end}
        if len(tail) > 1 and (models <= MOST_BANDS or not shared):
            _draw_faint(axes, tail, colour)
            reach += [y for _, y in tail.values()]
    if not shared:
        return [], reach
    points = np.array([[curve[number] for number in shared] for curve in curves], dtype=float)
    x, mean = points.mean(axis=0).T
    if len(curves) > 1 and models <= MOST_BANDS:
        spread = points[..., 1].std(axis=0, ddof=1)
        axes.fill_between(x, mean - spread, mean + spread, **band(colour, models))
        reach += [*mean - spread, *mean + spread]
    # Each model has its markers at other places, so that coinciding lines can be told apart.
    shares = (np.arange(MARKERS_PER_LINE) + (place + 1) / models) / MARKERS_PER_LINE
    along = np.log(x) if plot.by_traffic else x
    marked = {int(np.abs(along - along[0] - share * np.ptp(along)).argmin()) for share in shares}
    axes.plot(x, mean, **look(colour), markevery=sorted(marked), markersize=4.5)
    return list(mean), reach


def _draw_faint(axes: Axes, curve: Curve, colour: int, marker: str = "") -> None:
    faint = {"color": look(colour)["color"], "alpha": 0.55, "linewidth": 0.6}
    axes.plot(*zip(*curve.values(), strict=True), **faint, marker=marker, markevery=[-1])


def _notes(selection: Selection, panels: ScopedPanels, without_curve: int) -> list[str]:
    seeds = seeds_phrase(selection.runs)
    spread = (
        f"Mean and standard deviation over {seeds}, until the first seed stopped training. Thin "
        "lines show the seeds that trained for longer."
    )
    if panels.crowded:
        spread += f" A panel with more than {MOST_BANDS} models shows the means only."
    notes = ["From 1 seed." if seeds == "1 seed" else spread]
    if len(panels.axes) > 1:
        notes.append("Each panel has its own scale.")
    notes.append(gaps_phrase(selection.runs))
    if any(run.status == "diverged" for run in selection.runs):
        notes.append("A diverged run is a thin line that ends in a cross or leaves the panel.")
    if without_curve:
        notes.append(f"Finished runs without validation scores: {without_curve:,}.")
    return notes
