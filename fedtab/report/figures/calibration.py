"""Reliability curves: predicted probability against observed frequency."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from fedtab.report.figures.drawing.panels import (
    GREY,
    ScopedPanels,
    division_title,
    legend_notes,
    model_legend,
    only_dataset,
)
from fedtab.report.figures.drawing.style import look, styled
from fedtab.report.phrases import gaps_phrase, seeds_phrase
from fedtab.report.results.predictions import read_forecasts
from fedtab.report.results.selection import Run, Selection
from fedtab.settings.figures import FigureSettings

MOST_BINS = 10
FEWEST_ROWS = 20  # in a bin, on average


@styled()
def draw(selection: Selection, settings: FigureSettings) -> Figure:
    dataset = only_dataset(selection)
    division = selection.main_division(dataset)
    models = selection.divisions[division]
    panels = ScopedPanels(selection, [(division_title(division), list(models))], settings)
    for axes, _, names in panels.parts:
        curves = {m: curve for m in names if len(curve := reliability(selection, models[m]))}
        if not curves:
            gaps = gaps_phrase([run for model in names for run in models[model]])
            panels.say(axes, f"Fewer than {FEWEST_ROWS} predictions. {gaps}")
            continue
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7, zorder=1)
        for model, curve in curves.items():
            axes.plot(*curve.T, **look(selection.styles[model].colour), markersize=4)
        axes.grid()
    classes = max((record.data.groups for record in selection.records), key=len, default=[])
    if len(classes) == 2:
        panels.label_axes("Predicted probability", "Share that is positive")
    else:
        panels.label_axes("Probability of the predicted class", "Share that is right")
    runs = [run for each in models.values() for run in each]
    notes = [
        f"The test rows of {seeds_phrase(runs)} are pooled and put in up to {MOST_BINS} bins of "
        "about equal size. A calibrated model lies on the diagonal.",
        f"The positive class is “{classes[1]}”." if len(classes) == 2 else "",
        gaps_phrase(runs),
        *legend_notes(selection, runs),
    ]
    return panels.finish(f"{dataset}: calibration", notes, model_legend(selection, runs))


def reliability(selection: Selection, runs: Sequence[Run]) -> np.ndarray:
    """The mean probability and the share that came true, [bins, 2]."""
    pairs = [np.empty((0, 2))]
    for run in runs:
        folder = selection.root / run.key.folder
        if run.record and run.status == "ok" and (found := read_forecasts(folder, run.record)):
            pairs.append(np.column_stack(found[::-1]))
    rows = np.concatenate(pairs)
    bins = min(MOST_BINS, len(rows) // FEWEST_ROWS)
    if not bins:
        return rows[:0]
    # Equal probabilities stay in one bin: the order of their rows must not show as a slope.
    edges = np.quantile(rows[:, 0], np.linspace(0, 1, bins + 1)[1:-1])
    bin_of_row = np.searchsorted(edges, rows[:, 0])
    filled = np.flatnonzero(np.bincount(bin_of_row) >= FEWEST_ROWS / 2)
    return np.array([rows[bin_of_row == n].mean(axis=0) for n in filled])
