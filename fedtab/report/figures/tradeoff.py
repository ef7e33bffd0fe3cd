"""The headline score against training time and against bytes sent."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator, StrMethodFormatter

from fedtab.report.figures.drawing.panels import (
    ScopedPanels,
    division_title,
    legend_notes,
    model_legend,
    only_dataset,
)
from fedtab.report.figures.drawing.scores import ScoreAxis, score_axis
from fedtab.report.figures.drawing.style import look, styled
from fedtab.report.phrases import gaps_phrase, spread_phrase
from fedtab.report.results.scores import summarise, summarise_by, traffic
from fedtab.report.results.selection import Run, Selection
from fedtab.settings.figures import FigureSettings


@styled()
def draw(selection: Selection, settings: FigureSettings) -> Figure:
    dataset = only_dataset(selection)
    division, axis = selection.main_division(dataset), score_axis(selection, dataset)
    # SOLO is left out: it sends nothing, and its personal scores would need two more panels.
    models = {
        model: runs
        for model, runs in selection.divisions[division].items()
        if not selection.roles[model].is_alone
    } or selection.divisions[division]
    panels = ScopedPanels(selection, [("Time", list(models)), ("Bytes", list(models))], settings)
    panels.label_axes("", axis.label)
    for axes, by_bytes, names in panels.parts:
        shown = {model: models[model] for model in names}
        if _draw_points(axes, selection, shown, axis, by_bytes=bool(by_bytes)):
            axes.set_xlabel("Sent up and down" if by_bytes else "Training (s)")
        else:
            gaps = gaps_phrase([run for runs in shown.values() for run in runs])
            panels.say(axes, f"No run has both a score and this cost. {gaps}")
    runs = [run for each in models.values() for run in each]
    timing = (
        "Time is measured at the sites, and includes the network."
        if any(run.is_at_sites for run in runs)
        else "Time is measured on one machine, without a network."
    )
    notes = [
        f"Partition {division_title(division)}; {spread_phrase(runs)}. {timing} Bytes are totals "
        "over all clients.",
        gaps_phrase(runs),
        *legend_notes(selection, runs),
    ]
    title = f"{dataset}: test {axis.name} by cost"
    return panels.finish(title, notes, model_legend(selection, runs))


def _draw_points(
    axes: Axes,
    selection: Selection,
    models: Mapping[str, Sequence[Run]],
    axis: ScoreAxis,
    *,
    by_bytes: bool,
) -> bool:
    """Return whether there was anything to draw."""
    costs, means, edges = [], [], []
    for model, runs in models.items():
        score = summarise(runs, axis.metric)
        cost = (summarise_by(runs, traffic) if by_bytes else summarise(runs, "train_seconds")).mean
        if score.mean is None or not cost:
            continue
        mean, spread = axis.factor * score.mean, axis.factor * (score.deviation or 0)
        style = look(selection.styles[model].colour)
        axes.vlines(cost, mean - spread, mean + spread, color=style["color"], alpha=0.55, lw=0.9)
        axes.plot(cost, mean, **style, markersize=7)
        costs.append(cost)
        means.append(mean)
        edges += [mean - spread, mean + spread]
    if not means:
        return False
    axis.frame(axes, means, edges)
    axes.set_xscale("log")
    axes.set_xlim(min(costs) / 2, max(costs) * 2)
    span = max(costs) / min(costs)
    steps = (1,) if span > 25 else (1, 3) if span > 3 else (1, 2, 5)
    axes.xaxis.set_major_locator(LogLocator(subs=steps, numticks=6))
    axes.xaxis.set_major_formatter(
        EngFormatter(unit="B") if by_bytes else StrMethodFormatter("{x:g}")
    )
    axes.xaxis.set_minor_locator(NullLocator())
    return True
