"""Drawing scores: the vertical axis, and lines with their spread over seeds and their gaps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from fedtab.report.figures.drawing.style import MOST_BANDS, band, look
from fedtab.report.phrases import gaps_phrase, seeds_phrase
from fedtab.report.results.measures import MEASURES, METRIC_OF_TASK
from fedtab.report.results.scores import Summary
from fedtab.report.results.selection import Run, Selection

# Errors that span more than this factor get a logarithmic axis.
WIDE_SPAN = 30


@dataclass(frozen=True)
class ScoreAxis:
    metric: str
    name: str
    label: str
    factor: float  # from the records' unit to the axis's: 100 for a fraction, 1 for an error

    def frame(self, axes: Axes, means: Sequence[float], edges: Sequence[float]) -> None:
        """Fit the axis to the means and the edges of their bands, in the axis's unit."""
        axes.grid(axis="y")
        lowest, highest = min([*means, *edges]), max([*means, *edges])
        if self.factor == 1 and min(means) > 0 and max(means) > WIDE_SPAN * min(means):
            axes.set_yscale("log")
            axes.set_ylim(max(lowest, min(means) / 2) / 1.3, highest * 1.3)
            steps = (1, 3) if highest < WIDE_SPAN**2 * min(means) else (1,)
            axes.yaxis.set_major_locator(LogLocator(subs=steps))
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axes.yaxis.set_minor_locator(NullLocator())
            return
        # A band may reach past what a score can be.
        lowest = lowest if self.metric == "r2" else max(lowest, 0)
        highest = min(highest, 100) if self.factor == 100 else highest
        margin = 0.08 * (highest - lowest) or 0.005 * abs(highest) or 0.5
        axes.set_ylim(lowest - margin, highest + margin)


def score_axis(selection: Selection, dataset: str) -> ScoreAxis:
    """For the headline score on the test rows."""
    return _axis(selection.metric(dataset))


def history_axis(selection: Selection, dataset: str) -> ScoreAxis:
    """For the validation score of a history, which is accuracy or MSE whatever the headline."""
    return _axis(METRIC_OF_TASK.get(selection.tasks.get(dataset, ""), ""))


def _axis(metric: str) -> ScoreAxis:
    measure = MEASURES[metric]
    name = "mean squared error" if metric == "mse" else measure.name
    if measure.is_error or not metric:
        return ScoreAxis(metric, name, measure.heading, 1)
    return ScoreAxis(metric, name, f"{measure.heading} (%)", 100)


def draw_scores(
    axes: Axes,
    x: np.ndarray,
    row: Sequence[Summary | None],
    factor: float,
    colour: int,
    lines: int,
    joined: int,
) -> tuple[list[float], list[float]]:
    """Draw one of a panel's `lines`. Only its first `joined` points are connected.

    Return the means and the edges of their band.
    """
    mean = factor * np.array([each and each.mean for each in row], dtype=float)
    spread = factor * np.array([each and each.deviation for each in row], dtype=float)
    low, high = mean - spread, mean + spread
    if lines <= MOST_BANDS:
        axes.fill_between(x[:joined], low[:joined], high[:joined], **band(colour, lines))
    axes.vlines(x, low, high, color=look(colour)["color"], alpha=0.55, linewidth=0.9)
    for part in (slice(joined), slice(joined, None)):
        axes.plot(x[part], mean[part], **look(colour))
    _mark_gaps(axes, x, mean, row, colour)
    return (
        [value for value in mean if not math.isnan(value)],
        [value for value in (*low, *high) if not math.isnan(value)],
    )


def score_notes(runs: Sequence[Run]) -> list[str]:
    seeds = seeds_phrase(runs)
    notes = ["From 1 seed." if seeds == "1 seed" else f"Mean and standard deviation over {seeds}."]
    if gaps := gaps_phrase(runs):
        marks = "A hollow marker is missing some seeds. A cross on the axis is missing all of them."
        notes.append(f"{gaps} {marks}")
    return notes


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
