"""The vertical axis of a figure of scores."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from fedtab.report.selection import Selection

# Errors that span more than this factor get a logarithmic axis.
WIDE_SPAN = 30


@dataclass(frozen=True)
class ScoreAxis:
    metric: str
    name: str
    label: str
    factor: float  # from the records' unit to the axis's

    def frame(self, axes: Axes, means: Sequence[float], edges: Sequence[float]) -> None:
        """Fit the axis to the means and the edges of their bands, in the axis's unit."""
        axes.grid(axis="y")
        lowest, highest = min([*means, *edges]), max([*means, *edges])
        if (
            self.metric in ("mse", "loss")
            and min(means) > 0
            and max(means) > WIDE_SPAN * min(means)
        ):
            axes.set_yscale("log")
            axes.set_ylim(max(lowest, min(means) / 2) / 1.3, highest * 1.3)
            steps = (1, 3) if highest < WIDE_SPAN**2 * min(means) else (1,)
            axes.yaxis.set_major_locator(LogLocator(subs=steps))
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axes.yaxis.set_minor_locator(NullLocator())
            return
        # A band may reach past what a score can be.
        lowest = max(lowest, 0)
        highest = min(highest, 100) if self.metric == "accuracy" else highest
        margin = 0.08 * (highest - lowest) or 0.005 * highest or 0.5
        axes.set_ylim(lowest - margin, highest + margin)


def score_axis(selection: Selection, dataset: str) -> ScoreAxis:
    return {
        "classification": ScoreAxis("accuracy", "accuracy", "Accuracy (%)", 100),
        "regression": ScoreAxis("mse", "mean squared error", "MSE", 1),
        None: ScoreAxis("", "score", "Score", 1),
    }[selection.tasks.get(dataset)]
