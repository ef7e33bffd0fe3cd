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
from fedtab.report.results.decisions import distribution_of
from fedtab.report.results.selection import Run, Selection
from fedtab.runs.summaries.distribution import Distribution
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
        # With a rare outcome, all points would lie in one corner.
        end = min(1.1 * max(curve.max() for curve in curves.values()), 1)
        axes.plot([0, end], [0, end], color=GREY, linewidth=0.7, zorder=1)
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
    finished = (run for run in runs if run.status == "ok")
    found = [each for run in finished if (each := distribution_of(selection, run))]
    bins = min(MOST_BINS, sum(int(each.rows.sum()) for each in found) // FEWEST_ROWS)
    if not bins:
        return np.empty((0, 2))
    predicted, observed, rows = _joined(found).calibration(bins)
    return np.column_stack([predicted, observed])[rows >= FEWEST_ROWS / 2]


def _joined(parts: Sequence[Distribution]) -> Distribution:
    values, place = np.unique(np.concatenate([p.probability for p in parts]), return_inverse=True)
    kinds = (
        np.hstack(kind)
        for kind in zip(*((p.rows, p.weight, p.squared) for p in parts), strict=True)
    )
    return Distribution(values, *(np.stack([np.bincount(place, row) for row in k]) for k in kinds))
