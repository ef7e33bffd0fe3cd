"""Validation loss against the round."""

from matplotlib.figure import Figure

from fedtab.report.figures.drawing.panels import only_dataset
from fedtab.report.figures.drawing.progress import Plot, draw_progress
from fedtab.report.figures.drawing.scores import ScoreAxis
from fedtab.report.figures.drawing.style import styled
from fedtab.report.results.selection import Selection
from fedtab.settings.figures import FigureSettings

LABELS = {"classification": "Cross-entropy", "regression": "MSE / training variance"}


@styled()
def draw(selection: Selection, settings: FigureSettings) -> Figure:
    label = LABELS.get(selection.tasks.get(only_dataset(selection), ""), "Loss")
    return draw_progress(
        selection, settings, Plot("valid_loss", ScoreAxis("loss", "loss", label, 1))
    )
