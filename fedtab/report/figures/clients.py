"""Test score against the number of clients (the paper's Figures 3 to 6)."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fedtab.report.figures.drawing.panels import (
    ScopedPanels,
    legend_notes,
    model_legend,
    only_dataset,
)
from fedtab.report.figures.drawing.scores import ScoreAxis, draw_scores, score_axis, score_notes
from fedtab.report.figures.drawing.style import styled
from fedtab.report.phrases import gaps_phrase
from fedtab.report.results.scores import summarise
from fedtab.report.results.selection import Run, Selection
from fedtab.settings.figures import FigureSettings

RunsByCount = dict[int | str, Mapping[str, Sequence[Run]]]
# In inches.
SHIFT = 0.09
TICK_SPACE = 0.34
# Panels share one scale unless that would flatten any of them by more than this factor.
MOST_FLATTENING = 4


@styled()
def draw(selection: Selection, settings: FigureSettings) -> Figure:
    dataset = only_dataset(selection)
    axis = score_axis(selection, dataset)
    partitions: dict[str, RunsByCount] = {}
    for division, models in selection.divisions.items():
        partitions.setdefault(division.partition, {})[division.clients] = models

    subjects = [
        (partition, [m for m in selection.labels if any(m in ms for ms in by_count.values())])
        for partition, by_count in partitions.items()
    ]
    panels = ScopedPanels(selection, subjects, settings)
    drawn: dict[str, list[Axes]] = {}
    for axes, subject, names in panels.parts:
        by_count = list(partitions.values())[subject]
        runs = [run for planned in by_count.values() for m in names for run in planned.get(m, ())]
        if summarise(runs, axis.metric).values:
            _draw_partition(axes, by_count, names, selection, axis, panels.room)
            drawn.setdefault(selection.scope(names[0]), []).append(axes)
        else:
            panels.say(axes, f"No score. {gaps_phrase(runs)}")
    shared = [_share_scale(of_one_scope) for of_one_scope in drawn.values()]
    panels.label_axes("Clients", axis.label)
    notes = score_notes(selection.runs)
    if len(selection.labels) > 1:
        notes.append("Points are shifted sideways so that equal scores do not overlap.")
    if not all(shared):
        notes.append("Each panel has its own scale.")
    title = f"{dataset}: test {axis.name} by number of clients"
    return panels.finish(
        title,
        [*notes, *legend_notes(selection, selection.runs)],
        model_legend(selection, selection.runs),
    )


def _draw_partition(
    axes: Axes,
    by_count: RunsByCount,
    models: Sequence[str],
    selection: Selection,
    axis: ScoreAxis,
    inches: float,
) -> None:
    counts = list(by_count)
    # Side by side, so that equal scores don't hide each other.
    shift = min(SHIFT * len(counts) / inches if len(counts) > 1 else 1, 0.7 / len(models))
    # "sites" comes last and has no place among the numbers, so no line leads to it.
    joined = len(counts) - ("sites" in counts)
    means, edges = [], []
    for place, model in enumerate(models):
        row = [
            summarise(planned[model], axis.metric) if model in planned else None
            for planned in by_count.values()
        ]
        x = np.arange(len(counts)) + shift * (place - (len(models) - 1) / 2)
        colour = selection.styles[model].colour
        mean, reach = draw_scores(axes, x, row, axis.factor, colour, len(models), joined)
        means += mean
        edges += reach
    axis.frame(axes, means, edges)
    every = math.ceil(len(counts) * TICK_SPACE / inches)
    axes.set_xticks(range(0, len(counts), every), [str(count) for count in counts[::every]])
    axes.set_xlim(-0.5, len(counts) - 0.5)


def _share_scale(drawn: Sequence[Axes]) -> bool:
    if len(drawn) < 2:
        return True
    limits = np.array([axes.get_ylim() for axes in drawn])
    flattening = np.ptp(limits) / np.ptp(limits, axis=1).min()
    if flattening > MOST_FLATTENING or any(axes.get_yscale() == "log" for axes in drawn):
        return False
    for axes in drawn:
        axes.set_ylim(limits.min(), limits.max())
    return True
