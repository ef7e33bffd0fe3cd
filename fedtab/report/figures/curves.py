"""Validation score against the round."""

from matplotlib.figure import Figure

from fedtab.report.figures.drawing.panels import only_dataset
from fedtab.report.figures.drawing.progress import Plot, draw_progress
from fedtab.report.figures.drawing.scores import history_axis
from fedtab.report.figures.drawing.style import styled
from fedtab.report.results.selection import Selection
from fedtab.settings.figures import FigureSettings


@styled()
def draw(selection: Selection, settings: FigureSettings) -> Figure:
    axis = history_axis(selection, only_dataset(selection))
    return draw_progress(selection, settings, Plot("valid_score", axis))
