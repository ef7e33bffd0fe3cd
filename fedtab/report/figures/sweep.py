"""Test score against a swept setting."""

from collections.abc import Mapping, Sequence
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fedtab.errors import FedtabError
from fedtab.report.figure import styled
from fedtab.report.lettering import fit
from fedtab.report.panels import division_title, only_dataset
from fedtab.report.scopes import ScopedPanels, legend_notes, variant_mark
from fedtab.report.score_axis import ScoreAxis, score_axis
from fedtab.report.score_line import draw_scores, score_notes
from fedtab.report.selection import Run, Selection, Sweep
from fedtab.report.setting_axis import place_values, value_text
from fedtab.report.summary import summarise
from fedtab.report.words import gaps_phrase
from fedtab.settings.figures import FigureSettings

Point = tuple[Any, Sequence[Run]]  # the setting's value, and the runs with it


class Line(NamedTuple):
    of: str
    others: str  # the values of the model's other swept settings
    scope: str


@styled()
def draw(selection: Selection, settings: FigureSettings) -> Figure:
    dataset = only_dataset(selection)
    axis = score_axis(selection, dataset)
    sweeps = {m: sweep for m in selection.labels if (sweep := selection.styles[m].sweep)}
    if not sweeps:
        raise FedtabError(f"The figure `sweep` needs a model with a `sweep`; {dataset} has none.")
    subjects = [
        (division, setting, swept)
        for setting, models in _models_by_setting(sweeps).items()
        for division, planned in selection.divisions.items()
        if (swept := [model for model in models if model in planned])
    ]
    panels = ScopedPanels(selection, [(division_title(d), ms) for d, _, ms in subjects], settings)
    panels.label_axes("", axis.label)
    colours: dict[Line, int] = {}
    runs_by_line: dict[Line, list[Run]] = {}
    for axes, subject, models in panels.parts:
        division, setting, _ = subjects[subject]
        lines: dict[int, list[Point]] = {}
        for model in models:
            values = sweeps[model]["values"]
            others = (f"{name}={value_text(v)}" for name, v in values.items() if name != setting)
            line = Line(sweeps[model]["of"], ", ".join(others), selection.scope(model))
            if line not in colours:
                # A model lies on a line for each of its swept settings, and can lend to only one.
                choices = chain([selection.styles[model].colour], count())
                colours[line] = next(each for each in choices if each not in colours.values())
            runs = selection.divisions[division][model]
            lines.setdefault(colours[line], []).append((values[setting], runs))
            runs_by_line.setdefault(line, []).extend(runs)
        runs = [run for model in models for run in selection.divisions[division][model]]
        if summarise(runs, axis.metric).values:
            _draw_panel(axes, lines, axis, panels.room)
        else:
            panels.say(axes, f"No score. {gaps_phrase(runs)}")
        axes.set_xlabel(fit(setting, panels.room, 9))

    legend = [(_label(selection, line, runs_by_line[line]), c) for line, c in colours.items()]
    runs = [run for run in selection.runs if run.key.model in sweeps]
    notes = [*score_notes(runs), "Each panel has its own scale." if len(panels.axes) > 1 else ""]
    notes.append(
        "The best of several test scores overstates what its value would give on new rows."
    )
    names = " and ".join(dict.fromkeys(setting for _, setting, _ in subjects))
    title = f"{dataset}: test {axis.name} by {names}"
    return panels.finish(title, [*notes, *legend_notes(runs)], legend)


def _models_by_setting(sweeps: Mapping[str, Sweep]) -> dict[str, list[str]]:
    """A setting with one value gets no axis, unless the model has no other."""
    found: dict[str, list[str]] = {}
    for model, sweep in sweeps.items():
        siblings = [other["values"] for other in sweeps.values() if other["of"] == sweep["of"]]
        own = sweep["values"]
        varied = [name for name in own if any(each.get(name) != own[name] for each in siblings)]
        for setting in varied or list(own)[:1]:
            found.setdefault(setting, []).append(model)
    return found


def _draw_panel(
    axes: Axes, lines: Mapping[int, Sequence[Point]], axis: ScoreAxis, inches: float
) -> None:
    places = place_values(axes, (value for line in lines.values() for value, _ in line), inches)
    means, edges = [], []
    for colour, line in lines.items():
        points = sorted((places[value_text(value)], n) for n, (value, _) in enumerate(line))
        x = np.array([place for place, _ in points])
        row = [summarise(line[n][1], axis.metric) for _, n in points]
        mean, reach = draw_scores(axes, x, row, axis.factor, colour, len(lines), joined=len(row))
        means += mean
        edges += reach
    axis.frame(axes, means, edges)


def _label(selection: Selection, line: Line, runs: Sequence[Run]) -> str:
    name = selection.styles[runs[0].key.model].label.partition(" (")[0]  # without its values
    others = f" ({line.others})" if line.others else ""
    personal = " (personal)" if line.scope == "personal" else ""
    return name + others + personal + variant_mark(runs)
