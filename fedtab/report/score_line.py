"""A line of test scores, with their spread over seeds and their gaps."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fedtab.report.palette import MOST_BANDS, band, look
from fedtab.report.selection import Run
from fedtab.report.summary import Summary
from fedtab.report.words import gaps_phrase, seeds_phrase


def draw_scores(
    axes: Axes,
    x: np.ndarray,
    row: Sequence[Summary | None],
    factor: float,
    colour: int,
    lines: int,
    joined: int,
) -> tuple[list[float], list[float]]:
    """Draw one of a panel's `lines` through its first `joined` points; the others stand alone.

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
        notes.append(f"{gaps} A hollow marker lacks some seeds; a cross on the axis lacks all.")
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
