"""Test score against a swept setting."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fedtab.errors import FedtabError
from fedtab.report.figures.drawing.panels import (
    ScopedPanels,
    division_title,
    legend_notes,
    model_marks,
    only_dataset,
)
from fedtab.report.figures.drawing.scores import ScoreAxis, draw_scores, score_axis, score_notes
from fedtab.report.figures.drawing.style import fit, styled
from fedtab.report.phrases import gaps_phrase
from fedtab.report.results.scores import summarise
from fedtab.report.results.selection import Run, Selection, Sweep
from fedtab.settings.figures import FigureSettings

Point = tuple[Any, Sequence[Run]]  # the setting's value, and the runs with it

# Numbers that span at least this factor get a logarithmic axis.
WIDE_SPAN = 20
LETTER_INCHES = 0.075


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
                # A model is on one line per swept setting, but only one line can take its colour.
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
        "If you pick the setting with the best test score, expect a worse score on new rows."
    )
    names = " and ".join(dict.fromkeys(setting for _, setting, _ in subjects))
    title = f"{dataset}: test {axis.name} by {names}"
    return panels.finish(title, [*notes, *legend_notes(selection, runs)], legend)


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
    return name + others + personal + model_marks(runs)


def value_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def place_values(axes: Axes, values: Iterable[Any], inches: float) -> dict[str, float]:
    """Set up the axis, and return each value's position by its text.

    Numbers keep their distances. Other values are evenly spaced, in the order given.
    """
    by_text = {value_text(value): value for value in values}
    if not all(type(value) in (int, float) for value in by_text.values()):
        room = inches / len(by_text)
        upright = room < LETTER_INCHES * min(max(map(len, by_text)), 8)
        labels = [fit(text, 1, 8) if upright else fit(text, room, 8, lines=3) for text in by_text]
        axes.set_xticks(range(len(labels)), labels, rotation=90 if upright else 0)
        axes.set_xlim(-0.5, len(labels) - 0.5)
        return dict(zip(by_text, count()))

    places = dict(sorted(by_text.items(), key=lambda pair: pair[1]))
    numbers = np.array(list(places.values()), dtype=float)
    positive = numbers[numbers > 0]
    if numbers[0] >= 0 and len(positive) and positive[-1] >= WIDE_SPAN * positive[0]:
        if numbers[0] > 0:
            axes.set_xscale("log")
        else:  # zero often switches a term off, so it needs a place on the axis
            axes.set_xscale("symlog", linthresh=positive[0], linscale=0.9)
        axes.minorticks_off()
    scale = axes.xaxis.get_transform()
    along = scale.transform(numbers)
    margin = 0.07 * np.ptp(along) or max(abs(along[0]), 1)
    axes.set_xlim(*scale.inverted().transform(np.array([along[0] - margin, along[-1] + margin])))
    ticks, free_from = {}, -np.inf
    for (text, number), middle in zip(
        places.items(), along * inches / (np.ptp(along) + 2 * margin), strict=True
    ):
        half = LETTER_INCHES * (len(text) + 1) / 2
        if middle - half >= free_from:
            ticks[text], free_from = number, middle + half
    axes.set_xticks(list(ticks.values()), list(ticks))
    return places
