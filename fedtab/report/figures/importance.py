"""The columns that each model relies on most: a row for each column, a block for each measure."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fedtab.report.figures.drawing.panels import Panels, only_dataset
from fedtab.report.figures.drawing.style import fit, styled
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.importance import IN_POINTS, read_importances
from fedtab.settings.figures import FigureSettings

MOST_COLUMNS = 15
MOST_MODELS = 12
NAME_SIZE = 8
# In inches.
CELL_WIDTH, NARROWEST_CELL = 0.4, 0.3
ROW_HEIGHT, LOWEST_ROW = 0.24, 0.14
NAME_WIDTH = 1.7
GAP = 0.6  # between blocks, in cells
BLOCKS = {
    "permutation": ("Permutation\n(points)", "Blues"),
    "gain": ("Split gain\n(%)", "Greens"),
    "mask": ("Masks\n(%)", "Oranges"),
}


@styled()
def draw(selection: Selection, settings: FigureSettings) -> Figure:
    dataset = only_dataset(selection)
    title, found = f"{dataset}: the columns that matter", read_importances(selection, dataset)
    explained = [model for model in selection.labels if model in found.divisions]
    models, columns = explained[:MOST_MODELS], found.ranked[:MOST_COLUMNS]
    if settings.width:
        cells = np.cumsum([sum(m in own for own in found.values.values()) for m in models])
        room = (settings.width - NAME_WIDTH) / NARROWEST_CELL - GAP * (len(found.values) - 1)
        models = models[: max(1, int((cells <= room).sum()))]
    blocks = {
        kind: own
        for kind, values in found.values.items()
        if (own := {model: values[model] for model in models if model in values})
    }
    if not blocks:
        panels = Panels([""], settings)
        panels.say(panels.axes[0], "No run has importances.")
        return panels.finish(title, found.notes())

    if settings.height:
        columns = columns[: max(1, int((settings.height - 3) / LOWEST_ROW))]
    starts = np.cumsum([0, *(len(own) + GAP for own in blocks.values())])
    panels = Panels(
        [""],
        settings,
        panel_height=1.4 + ROW_HEIGHT * len(columns),
        panel_width=NAME_WIDTH + CELL_WIDTH * starts[-1],
    )
    (axes,) = panels.axes
    ticks, labels = [], []
    for start, (kind, own) in zip(starts, blocks.items(), strict=False):
        heading, colours = BLOCKS[kind]
        _draw_block(axes, np.array([*own.values()]).T[columns], start, colours)
        below = axes.get_xaxis_transform()
        axes.text(start + len(own) / 2, -0.02, heading, transform=below, ha="center", va="top")
        ticks += [start + place + 0.5 for place in range(len(own))]
        labels += [selection.labels[model] for model in own]
    axes.set_xticks(ticks, _fitted(labels), rotation=45, ha="left", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(columns)) + 0.5, _fitted([found.columns[c] for c in columns]))
    # A few cells don't grow to fill the figure.
    cells_wide = max(starts[-1] - GAP, (panels.width - NAME_WIDTH) / (2 * CELL_WIDTH))
    axes.set(xlim=(0, cells_wide), ylim=(len(columns), 0))
    axes.tick_params(length=0, labelbottom=False, labeltop=True)
    axes.spines[:].set_visible(False)

    notes = ["The darker a cell, the more the model relies on the column.", *found.notes()]
    if len(columns) < len(found.columns):
        notes.append(f"The first {len(columns)} of {len(found.columns):,} columns are shown.")
    if len(models) < len(explained):
        notes.append(f"The first {len(models)} of {len(explained):,} models are shown.")
    return panels.finish(title, notes)


def _draw_block(axes: Axes, values: np.ndarray, start: float, colours: str) -> None:
    """values: [columns, models], shaded on one scale."""
    rows, models = values.shape
    darkest = max(values.max(), 0.01)
    edges = start + np.arange(models + 1), np.arange(rows + 1)
    axes.pcolormesh(*edges, values, cmap=colours, vmin=0, vmax=darkest, edgecolor="white", lw=0.5)
    for (row, model), value in np.ndenumerate(values):
        ink = "white" if value > 0.6 * darkest else "black"
        middle = start + model + 0.5, row + 0.5
        axes.text(*middle, IN_POINTS(value), color=ink, size=7.5, ha="center", va="center")


def _fitted(names: Sequence[str]) -> list[str]:
    return [fit(name, NAME_WIDTH, NAME_SIZE) for name in names]
