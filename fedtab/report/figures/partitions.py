"""How many training rows of each class each client holds."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fedtab.report.figures.drawing.panels import Panels, division_title, only_dataset, per_partition
from fedtab.report.figures.drawing.style import fit, styled
from fedtab.report.phrases import counted, gaps_phrase
from fedtab.report.results.files import site_names
from fedtab.report.results.selection import Run, Selection
from fedtab.runs.record import Record
from fedtab.settings.figures import FigureSettings

MOST_CLIENTS = 100
MOST_NAMES = 30
MOST_SITE_NAMES = 10
NAME_SIZE = 8
# In inches.
NAME_HEIGHT = 0.13
NAME_WIDTH = 1.1
# From a tint that still differs from the white of "no rows".
SHADES = ListedColormap(colormaps["Blues"](np.linspace(0.15, 1, 256))).with_extremes(bad="white")


@styled()
def draw(selection: Selection, settings: FigureSettings) -> Figure:
    dataset = only_dataset(selection)
    seeds = list(dict.fromkeys(run.key.seed for run in selection.runs))
    groups = max((record.data.groups for record in selection.records), key=len, default=[])
    panels = Panels(
        list(map(division_title, selection.divisions)),
        settings,
        together=per_partition(selection.divisions),
        panel_height=1.9 + NAME_HEIGHT * min(len(groups), MOST_NAMES),
        names_width=min(NAME_WIDTH, 0.075 * max(map(len, groups), default=0)),
    )
    for axes, models in zip(panels.axes, selection.divisions.values(), strict=False):
        runs = [run for runs in models.values() for run in runs]
        record = _first_with_counts(runs, seeds)
        if record is None:
            reason = next((run.reason for run in runs if run.status == "skipped"), "")
            panels.say(axes, f"{gaps_phrase(runs)} {reason}")
            continue
        _draw_counts(panels.figure, axes, np.array(record.data.client_counts[:MOST_CLIENTS]))
        _name_sites(axes, site_names(selection, runs[0].division))
        _name_groups(panels, axes, record.data.groups)
        _add_remarks(panels, axes, record, seeds[0])

    group = "target range" if selection.tasks.get(dataset) == "regression" else "class"
    panels.label_axes("Client", group.capitalize())
    note = f"Seed {seeds[0]}. White means no rows; each panel has its own square-root scale."
    return panels.finish(f"{dataset}: training rows by client and {group}", [note])


def _first_with_counts(runs: Sequence[Run], seeds: Sequence[int]) -> Record | None:
    records = [run.record for run in runs if run.record and run.record.data.client_counts]
    return min(records, key=lambda record: seeds.index(record.seed), default=None)


def _draw_counts(figure: Figure, axes: Axes, counts: np.ndarray) -> None:
    """counts: [clients, groups]."""
    image = axes.imshow(
        np.ma.masked_equal(counts.T, 0),
        cmap=SHADES,
        norm=PowerNorm(0.5, vmin=0, vmax=max(counts.max(), 1)),
        aspect="auto",
        interpolation="none",
    )
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=(1, 2, 5, 10), min_n_ticks=1))
    axes.spines[:].set_visible(True)
    scale = axes.inset_axes((1.03, 0, 0.04, 1))
    figure.colorbar(image, cax=scale, ticks=MaxNLocator(3, integer=True, prune="lower"))
    scale.tick_params(labelsize=NAME_SIZE)


def _name_sites(axes: Axes, sites: Sequence[str]) -> None:
    if 0 < len(sites) <= MOST_SITE_NAMES:
        names = [fit(site, NAME_WIDTH, NAME_SIZE) for site in sites]
        axes.set_xticks(range(len(sites)), names, size=NAME_SIZE, rotation=45, ha="right")


def _name_groups(panels: Panels, axes: Axes, groups: Sequence[str]) -> None:
    most = MOST_NAMES
    if height := panels.settings.height:
        most = min(most, max(2, int((height / panels.rows - 1.3) / NAME_HEIGHT)))
    every = math.ceil(len(groups) / most)
    names = [fit(name, NAME_WIDTH, NAME_SIZE) for name in groups[::every]]
    axes.set_yticks(range(0, len(groups), every), names, size=NAME_SIZE)


def _add_remarks(panels: Panels, axes: Axes, record: Record, first_seed: int) -> None:
    remarks = []
    if record.seed != first_seed:
        remarks.append(f"seed {record.seed}")
    if (clients := len(record.data.client_counts)) > MOST_CLIENTS:
        remarks.append(f"first {MOST_CLIENTS} of {clients:,}")
    if record.data.dropped_rows:
        remarks.append(f"{counted(record.data.dropped_rows, 'row')} dropped")
    if remarks:
        line = fit(f"({', '.join(remarks)})", panels.room, 9, lines=3)
        axes.set_title(f"{axes.get_title('left')}\n{line}", loc="left")
