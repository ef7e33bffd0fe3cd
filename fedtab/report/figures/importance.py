"""The columns that each model relies on most: a row for each column, a panel for each measure."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fedtab.report.figures.drawing.panels import PANEL_WIDTH, Panels, only_dataset
from fedtab.report.figures.drawing.style import fit, styled
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.importance import IN_POINTS, read_importances
from fedtab.settings.figures import FigureSettings

MOST_COLUMNS = 15
MOST_MODELS = 12
NAME_SIZE = 8
# In inches.
CELL_WIDTH = 0.38
ROW_HEIGHT, LOWEST_ROW = 0.22, 0.14
NAME_WIDTH, MODEL_WIDTH = 1.45, 1.15
BLOCKS = {
    "permutation": ("Permutation (points)", "Blues"),
    "gain": ("Split gain (%)", "Greens"),
    "mask": ("Masks (%)", "Oranges"),
}


@styled()
def draw(selection: Selection, settings: FigureSettings) -> Figure:
    dataset = only_dataset(selection)
    title, found = f"{dataset}: the columns that matter", read_importances(selection, dataset)
    explained = [model for model in selection.labels if model in found.divisions]
    models, columns = explained[:MOST_MODELS], found.ranked[:MOST_COLUMNS]
    most = int((min(settings.width or PANEL_WIDTH, PANEL_WIDTH) - NAME_WIDTH) / CELL_WIDTH)
    blocks = [
        (kind, part.tolist())
        for kind, values in found.values.items()
        if (own := [model for model in models if model in values])
        for part in np.array_split(np.array(own, object), math.ceil(len(own) / most))
    ]
    if not blocks:
        panels = Panels([""], settings)
        panels.say(panels.axes[0], "No run has importances.")
        return panels.finish(title, found.notes())

    panels = Panels(
        [BLOCKS[kind][0] for kind, _ in blocks],
        settings,
        panel_height=0.5 + MODEL_WIDTH + ROW_HEIGHT * len(columns),
        names_width=NAME_WIDTH / 2,
        narrowest=NAME_WIDTH + most * CELL_WIDTH,
    )
    if settings.height:
        room = (settings.height - 1.5) / panels.rows - 0.5 - MODEL_WIDTH
        columns = columns[: max(1, int(room / LOWEST_ROW))]
    names = [fit(found.columns[column], NAME_WIDTH, NAME_SIZE) for column in columns]
    for axes, (kind, own) in zip(panels.axes, blocks, strict=True):
        values = found.values[kind]
        darkest = max(0.01, *(values[m][columns].max() for m in models if m in values))
        shown = np.array([values[model][columns] for model in own]).T
        _draw_block(axes, shown, BLOCKS[kind][1], darkest)
        labels = [fit(selection.labels[model], MODEL_WIDTH, NAME_SIZE, lines=2) for model in own]
        axes.set_xticks(np.arange(len(own)) + 0.5, labels, rotation=90)
        axes.set_yticks(np.arange(len(columns)) + 0.5, names)
        axes.set(xlim=(0, most), ylim=(len(columns), 0))  # a few cells don't grow to fill it
        axes.tick_params(length=0, labelbottom=False, labeltop=True)
        axes.spines[:].set_visible(False)

    notes = ["The darker a cell, the more the model relies on the column.", *found.notes()]
    if len(columns) < len(found.columns):
        notes.append(f"The first {len(columns)} of {len(found.columns):,} columns are shown.")
    if len(models) < len(explained):
        notes.append(f"The first {len(models)} of {len(explained):,} models are shown.")
    return panels.finish(title, notes)


def _draw_block(axes: Axes, values: np.ndarray, colours: str, darkest: float) -> None:
    """values: [columns, models]."""
    axes.pcolormesh(values, cmap=colours, vmin=0, vmax=darkest, edgecolor="white", lw=0.5)
    for (row, model), value in np.ndenumerate(values):
        ink = "white" if value > 0.6 * darkest else "black"
        text = axes.text(model + 0.5, row + 0.5, IN_POINTS(value), ha="center", va="center")
        text.set(color=ink, size=NAME_SIZE, in_layout=False)
