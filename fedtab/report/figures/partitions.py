"""How many training rows of each class each client holds."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fedtab.report.figure import styled
from fedtab.report.lettering import fit
from fedtab.report.panels import Panels, division_panels, only_dataset
from fedtab.report.selection import Run, Selection
from fedtab.report.words import counted, gaps_phrase
from fedtab.runs.record import Record
from fedtab.settings.figures import FigureSettings

MOST_CLIENTS = 200  # more would be narrower than a pixel
MOST_NUMBERED = 50
INCHES_PER_CLASS = 0.115
# From a tint that still differs from the white of "no rows".
SHADES = ListedColormap(colormaps["Blues"](np.linspace(0.15, 1, 256))).with_extremes(bad="white")


@styled()
def draw(selection: Selection, settings: FigureSettings) -> Figure:
    dataset = only_dataset(selection)
    seeds = list(dict.fromkeys(run.key.seed for run in selection.runs))
    classes = max((len(record.data.groups) for record in selection.records), default=0)
    height = max(2.2, 0.9 + INCHES_PER_CLASS * min(classes, 30))
    panels = division_panels(list(selection.divisions), settings, panel_height=height)
    most_labels = max(2, int(30 * min(1, (settings.height or math.inf) / (panels.rows * 5.5))))
    most_clients = 0
    for axes, models in zip(panels.axes, selection.divisions.values(), strict=False):
        runs = [run for runs in models.values() for run in runs]
        record = _first_with_counts(runs, seeds)
        if record is None:
            reason = next((run.reason for run in runs if run.status == "skipped"), "")
            panels.say(axes, f"{gaps_phrase(runs)} {reason}")
            continue
        _draw_counts(panels, axes, np.array(record.data.client_counts))
        _name_groups(panels, axes, record.data.groups, most_labels)
        _add_remarks(panels, axes, record, seeds[0])
        most_clients = max(most_clients, len(record.data.client_counts))

    regression = selection.tasks.get(dataset) == "regression"
    group = "target range" if regression else "class"
    panels.label_axes("Client", group.capitalize())
    notes = [
        f"Seed {seeds[0]}. White means no rows; each panel has its own square-root scale.",
        f"More than {MOST_NUMBERED} clients are sorted by their commonest {group}, then by size."
        * (most_clients > MOST_NUMBERED),
    ]
    return panels.finish(f"{dataset}: training rows by client and {group}", notes)


def _first_with_counts(runs: Sequence[Run], seeds: Sequence[int]) -> Record | None:
    records = [run.record for run in runs if run.record and run.record.data.client_counts]
    return min(records, key=lambda record: seeds.index(record.seed), default=None)


def _draw_counts(panels: Panels, axes: Axes, counts: np.ndarray) -> None:
    """counts: [clients, groups]."""
    clients, largest = len(counts), max(int(counts.max()), 1)
    if clients > MOST_NUMBERED:
        counts = counts[np.lexsort((-counts.sum(axis=1), counts.argmax(axis=1)))]
        axes.set_xticks([])
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    if clients > MOST_CLIENTS:
        counts = counts[np.linspace(0, clients - 1, MOST_CLIENTS).round().astype(int)]
    image = axes.imshow(
        np.ma.masked_equal(counts.T, 0),
        cmap=SHADES,
        norm=PowerNorm(0.5, vmin=0, vmax=largest),
        aspect="auto",
        interpolation="none",
    )
    axes.spines[:].set_visible(True)
    scale = axes.inset_axes((1.03, 0, 0.04, 1))
    panels.figure.colorbar(image, cax=scale, ticks=MaxNLocator(4, integer=True))
    scale.tick_params(labelsize=7)


def _name_groups(panels: Panels, axes: Axes, groups: Sequence[str], most: int) -> None:
    every = math.ceil(len(groups) / most)
    names = [fit(name, min(panels.panel_width / 3, 1.5), 7) for name in groups[::every]]
    axes.set_yticks(range(0, len(groups), every), names, size=7)


def _add_remarks(panels: Panels, axes: Axes, record: Record, first_seed: int) -> None:
    clients = len(record.data.client_counts)
    remarks = [
        f"seed {record.seed}" * (record.seed != first_seed),
        f"{MOST_CLIENTS} of {clients:,} clients shown" * (clients > MOST_CLIENTS),
        f"{counted(record.data.dropped_rows, 'row')} dropped" * bool(record.data.dropped_rows),
    ]
    if any(remarks):
        line = fit(f"({', '.join(filter(None, remarks))})", panels.panel_width - 0.7, 9, lines=3)
        axes.set_title(f"{axes.get_title('left')}\n{line}", loc="left")
