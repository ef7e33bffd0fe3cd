"""Test score against the number of clients (the paper's Figures 3 to 6)."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fedtab.report.figure import styled
from fedtab.report.palette import band, look
from fedtab.report.panels import Panels, only_dataset
from fedtab.report.score_axis import ScoreAxis, score_axis
from fedtab.report.selection import Run, Selection
from fedtab.report.summary import Summary, summarise
from fedtab.report.words import gaps_phrase, seeds_phrase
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

    panels = Panels(list(partitions), settings)
    drawn = []
    for axes, by_count in zip(panels.axes, partitions.values(), strict=False):
        runs = [run for models in by_count.values() for runs in models.values() for run in runs]
        if summarise(runs, axis.metric).values:
            _draw_partition(axes, by_count, selection, axis, panels.room)
            drawn.append(axes)
        else:
            panels.say(axes, f"No score. {gaps_phrase(runs)}")
    shared = _share_scale(drawn)
    panels.label_axes("Clients", axis.label)
    title = f"{dataset}: test {axis.name} by number of clients"
    return panels.finish(title, _notes(selection, shared), legend=selection)


def _draw_partition(
    axes: Axes, by_count: RunsByCount, selection: Selection, axis: ScoreAxis, inches: float
) -> None:
    counts = list(by_count)
    models = [m for m in selection.labels if any(m in planned for planned in by_count.values())]
    # Side by side, so that equal scores don't hide each other.
    shift = min(SHIFT * len(counts) / inches, 0.7 / len(models))
    # "sites" comes last and has no place among the numbers, so no line leads to it.
    joined = slice(len(counts) - ("sites" in counts))
    alone = slice(joined.stop, None)
    means, edges = [], []
    for place, model in enumerate(models):
        row = [
            summarise(planned[model], axis.metric) if model in planned else None
            for planned in by_count.values()
        ]
        x = np.arange(len(counts)) + shift * (place - (len(models) - 1) / 2)
        mean = axis.factor * np.array([each and each.mean for each in row], dtype=float)
        spread = axis.factor * np.array([each and each.deviation for each in row], dtype=float)
        low, high = mean - spread, mean + spread
        colour = selection.styles[model].colour
        axes.fill_between(x[joined], low[joined], high[joined], **band(colour, len(models)))
        axes.vlines(x, low, high, color=look(colour)["color"], alpha=0.55, linewidth=0.9)
        for part in (joined, alone):
            axes.plot(x[part], mean[part], **look(colour))
        _mark_gaps(axes, x, mean, row, colour)
        means += [value for value in mean if not math.isnan(value)]
        edges += [value for value in (*low, *high) if not math.isnan(value)]
    axis.frame(axes, means, edges)
    every = math.ceil(len(counts) * TICK_SPACE / inches)
    axes.set_xticks(range(0, len(counts), every), [str(count) for count in counts[::every]])
    axes.set_xlim(-0.5, len(counts) - 0.5)


def _mark_gaps(
    axes: Axes, x: np.ndarray, mean: np.ndarray, row: Sequence[Summary | None], colour: int
) -> None:
    style: dict[str, Any] = look(colour) | {"linestyle": "none", "zorder": 4}
    for place, summary in enumerate(row):
        if summary is None or summary.complete:
            continue
        if summary.values:
            axes.plot(x[place], mean[place], **style, markerfacecolor="white", markersize=6)
        else:
            [cross] = axes.plot(x[place], 0, **style, transform=axes.get_xaxis_transform())
            cross.set(marker="x", clip_on=False, in_layout=False)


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


def _notes(selection: Selection, shared_scale: bool) -> list[str]:
    seeds = seeds_phrase(selection.runs)
    notes = ["From 1 seed." if seeds == "1 seed" else f"Mean and standard deviation over {seeds}."]
    if len(selection.labels) > 1:
        notes.append("Models are shifted sideways to keep equal scores apart.")
    if not shared_scale:
        notes.append("Each panel has its own scale.")
    if gaps := gaps_phrase(selection.runs):
        notes.append(f"{gaps} A hollow marker lacks some seeds; a cross on the axis lacks all.")
    return notes
