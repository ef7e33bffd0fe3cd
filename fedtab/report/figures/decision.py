"""The recommended run's ROC, precision-recall and decision curves, with its threshold marked."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fedtab.report.figures.drawing.panels import GREY, Panels, only_dataset
from fedtab.report.figures.drawing.style import look, styled
from fedtab.report.results.decisions import decision_of, distribution_of
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.recommendation import recommend
from fedtab.runs.summaries.distribution import Distribution
from fedtab.settings.figures import FigureSettings

TITLES = ("ROC curve", "Precision-recall curve", "Decision curve")
CAUGHT = "Caught: sensitivity (%)"
REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": (0, (4, 2)), "zorder": 1}
DOT: dict[str, Any] = {"marker": "o", "color": "black", "mfc": "white", "mew": 1.5, "zorder": 5}
SHARES = (-2, 102)
NOTES = (
    "The dashed line is guessing in the first two panels, and flagging every case in the third.",
    "Net benefit counts the cases caught, less the false alarms weighted by the odds of the "
    "threshold. Flagging nobody gives 0. The model helps where its curve is above both.",
)


@styled()
def draw(selection: Selection, settings: FigureSettings) -> Figure:
    dataset = only_dataset(selection)
    choice = recommend(selection, selection.main_division(dataset))
    decision = decision_of(selection, choice.run) if choice else None
    test = distribution_of(selection, choice.run) if choice and decision else None
    if not (choice and decision and test and 0 < test.prevalence < 1):
        panels = Panels([""], settings)
        why = "These curves need a recommended model, and test rows of exactly two classes."
        panels.say(panels.axes[0], why)
        return panels.finish(f"{dataset}: what the model flags", [])

    panels, style = Panels(TITLES, settings, panel_height=3.1), selection.styles[choice.model]
    roc, precision, benefit = panels.axes
    line = {"color": look(style.colour)["color"], "linewidth": 1.8}
    at = test.confusion(decision.chosen)
    roc.plot(*100 * np.array(test.roc()), **line)
    roc.plot([0, 100], [0, 100], **REFERENCE)
    roc.plot(100 * (1 - at.specificity), 100 * at.sensitivity, **DOT)
    roc.set(xlabel="Falsely flagged: 1 − specificity (%)", ylabel=CAUGHT, xlim=SHARES, ylim=SHARES)
    precision.plot(*100 * np.array(test.precision_recall()), **line, drawstyle="steps-pre")
    precision.axhline(100 * test.prevalence, **REFERENCE)
    precision.plot(100 * at.sensitivity, 100 * at.precision, **DOT)
    precision.set(xlabel=CAUGHT, ylabel="Flags that are right (%)", xlim=SHARES, ylim=SHARES)
    _draw_benefit(benefit, test, decision.threshold, line)
    for axes in panels.axes:
        axes.grid()
    notes = [
        f"The test rows of the recommended run, seed {choice.run.key.seed}. The ring marks its "
        f"threshold, {100 * decision.threshold:.3g}%.",
        *NOTES,
    ]
    return panels.finish(f"{dataset}: how {style.label} finds “{decision.positive}”", notes)


def _draw_benefit(axes: Axes, test: Distribution, threshold: float, line: dict[str, Any]) -> None:
    """With a rare outcome, only low thresholds are of any use."""
    highest = min(max(8 * test.prevalence, 1.25 * threshold), 0.99)
    thresholds = np.linspace(highest / 100, highest, 100)
    own, everybody = (1000 * each for each in test.net_benefit(thresholds))
    axes.plot(100 * thresholds, own, **line)
    axes.plot(100 * thresholds, everybody, **REFERENCE)
    axes.axhline(0, color=GREY, linewidth=0.8)
    if threshold <= highest:
        axes.plot(100 * threshold, 1000 * test.net_benefit(np.array([threshold]))[0], **DOT)
    top = 1000 * test.prevalence
    axes.set(xlim=(0, 100 * highest), ylim=(-0.2 * top, 1.05 * top))
    axes.set(xlabel="Threshold (%)", ylabel="Net benefit per 1,000 cases")
