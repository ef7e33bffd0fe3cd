"""Test score against the number of clients (the paper's Figures 3 to 6)."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fedtab.report.figure import styled
from fedtab.report.palette import look
from fedtab.report.panels import Panels, only_dataset
from fedtab.report.score_axis import score_axis
from fedtab.report.selection import Run, Selection
from fedtab.report.summary import Summary, summarise
from fedtab.report.words import gaps_phrase, seeds_phrase
from fedtab.settings.figures import FigureSettings

RunsByCount = dict[int | str, Mapping[str, Sequence[Run]]]


@styled()
def draw(selection: Selection, settings: FigureSettings) -> Figure:
    dataset = only_dataset(selection)
    axis = score_axis(selection, dataset)
    partitions: dict[str, RunsByCount] = {}
    for division, models in selection.divisions.items():
        partitions.setdefault(division.partition, {})[division.clients] = models

    panels = Panels(list(partitions), settings)
    for axes, by_count in zip(panels.axes, partitions.values(), strict=False):
        summaries = {
            model: [
                summarise(models[model], axis.metric) if model in models else None
                for models in by_count.values()
            ]
            for model in selection.labels
            if any(model in models for models in by_count.values())
        }
        if not any(summary and summary.values for row in summaries.values() for summary in row):
            runs = [run for models in by_count.values() for runs in models.values() for run in runs]
            panels.say(axes, f"No score. {gaps_phrase(runs)}")
            continue
        counts = list(by_count)
        # Side by side, so that equal scores don't hide each other.
        step = min(0.07, 0.7 / len(summaries))
        means, edges = [], []
        for place, (model, row) in enumerate(summaries.items()):
            x = np.arange(len(counts)) + step * (place - (len(summaries) - 1) / 2)
            mean = axis.factor * np.array([each and each.mean for each in row], dtype=float)
            spread = axis.factor * np.array([each and each.deviation for each in row], dtype=float)
            colour = selection.styles[model].colour
            _draw_model(axes, x, mean, spread, colour, joined=len(counts) - ("sites" in counts))
            _mark_gaps(axes, x, mean, row, colour)
            means += [value for value in mean if not math.isnan(value)]
            edges += [value for value in (*mean - spread, *mean + spread) if not math.isnan(value)]
        axis.frame(axes, means, edges)
        every = math.ceil(len(counts) / (2.4 * (panels.panel_width - 0.6)))
        axes.set_xticks(range(0, len(counts), every), [str(count) for count in counts[::every]])
        axes.set_xlim(-0.5, len(counts) - 0.5)
    panels.label_axes("Clients", axis.label)
    title = f"{dataset}: test {axis.name} by number of clients"
    return panels.finish(title, _notes(selection, len(partitions)), legend=selection)


def _draw_model(
    axes: Axes, x: np.ndarray, mean: np.ndarray, spread: np.ndarray, colour: int, joined: int
) -> None:
    """Only the first `joined` points lie on a line: "sites" has no place among the numbers."""
    style = look(colour)
    low, high = mean - spread, mean + spread
    axes.fill_between(
        x[:joined], low[:joined], high[:joined], color=style["color"], alpha=0.12, lw=0
    )
    axes.vlines(x, low, high, color=style["color"], alpha=0.55, lw=0.9)
    axes.plot(x[:joined], mean[:joined], **style)
    if joined < len(x):
        axes.plot(x[joined:], mean[joined:], **style)


def _mark_gaps(
    axes: Axes, x: np.ndarray, mean: np.ndarray, row: Sequence[Summary | None], colour: int
) -> None:
    style = look(colour) | {"linestyle": "none", "zorder": 4}
    for place, summary in enumerate(row):
        if summary is None or summary.complete:
            continue
        if summary.values:
            axes.plot(x[place], mean[place], **style, markerfacecolor="white", markersize=6)
        else:
            on_the_axis = axes.get_xaxis_transform()
            axes.plot(x[place], 0.025, **style | {"marker": "x"}, transform=on_the_axis)


def _notes(selection: Selection, panels: int) -> list[str]:
    seeds = seeds_phrase(selection.runs)
    gaps = gaps_phrase(selection.runs)
    return [
        "From 1 seed." if seeds == "1 seed" else f"Mean and standard deviation over {seeds}.",
        "Models are shifted sideways to keep equal scores apart." * (len(selection.labels) > 1),
        "Each panel has its own scale." * (panels > 1),
        gaps and f"{gaps} A hollow marker lacks some seeds; a cross on the axis lacks all.",
    ]
