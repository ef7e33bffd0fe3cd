"""Score, time, memory and bytes by framework: a panel for each, and a row for each model."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from fedtab.report.figures.drawing.panels import Panels, division_title, only_dataset
from fedtab.report.figures.drawing.scores import score_axis
from fedtab.report.figures.drawing.style import fit, look, styled
from fedtab.report.phrases import gaps_phrase, spread_phrase
from fedtab.report.results.frameworks import Contender, contenders, notes
from fedtab.report.results.scores import Summary, summarise
from fedtab.report.results.selection import Division, Selection
from fedtab.settings.figures import FigureSettings
from fedtab.settings.frameworks import FRAMEWORKS

COSTS = {"train_seconds": "Training (s)", "peak_mb": "Peak memory (MB)", "bytes": "Sent"}
MOST_ROWS = 24
NAME_WIDTH, ROW_HEIGHT = 1.7, 0.3  # inches
NAME_SIZE = 8
NARROWEST = (
    0.01  # share of the score that its axis spans, so that rounding looks like no difference
)
COLOURS = ("fedtab", *(framework.label for framework in FRAMEWORKS.values()))


@styled()
def draw(selection: Selection, settings: FigureSettings) -> Figure:
    dataset = only_dataset(selection)
    axis, found = score_axis(selection, dataset), contenders(selection)
    rows = found[:MOST_ROWS]
    panels = Panels(
        ["Score", "Time", "Memory", "Bytes"],
        settings,
        panel_height=0.8 + ROW_HEIGHT * len(rows),
        names_width=NAME_WIDTH,
        narrowest=NAME_WIDTH + 1.5,
    )
    is_mixed, main = len(selection.divisions) > 1, rows[0].division
    names = [_name(selection.labels[row.model], row.division, main) for row in rows]
    labels = {axis.metric: axis.label, **COSTS}
    for axes, (measure, label) in zip(panels.axes, labels.items(), strict=True):
        is_cost = measure in COSTS
        values = [row.cost(measure) if is_cost else summarise(row.runs, measure) for row in rows]
        means = _draw_rows(axes, rows, values, 1 if is_cost else axis.factor)
        if not means:
            panels.say(axes, "No run has this measure.")
            continue
        axes.set_yticks(range(len(rows)), [fit(n, NAME_WIDTH, NAME_SIZE, lines=2) for n in names])
        axes.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
        axes.grid(axis="y")
        if is_cost:
            _frame_cost(axes, means, measure)
        else:
            low, high = axes.dataLim.intervalx
            margin = max((high - low) / 10, NARROWEST * abs(high) / 2)
            axes.set_xlim(low - margin, high + margin)
            axes.xaxis.set_major_locator(MaxNLocator(3))
    remarks = [
        f"Partition {division_title(main)}{', except where a row says otherwise' * is_mixed}.",
        f"Scores and costs: {spread_phrase(selection.runs)}.",
        *notes(rows),
        f"The first {len(rows)} of {len(found)} rows are shown." * (len(rows) < len(found)),
        gaps_phrase(selection.runs),
    ]
    shown = {row.framework for row in rows}
    legend = [(label, colour) for colour, label in enumerate(COLOURS) if label in shown]
    return panels.finish(f"{dataset}: score and cost by framework", remarks, legend)


def _name(label: str, division: Division, main: Division) -> str:
    if division.clients != main.clients:
        return f"{label} ({division_title(division)})"
    return label if division == main else f"{label} ({division.partition})"


def _draw_rows(
    axes: Axes, rows: Sequence[Contender], values: Sequence[Summary], factor: float
) -> list[float]:
    means = []
    for place, (row, value) in enumerate(zip(rows, values, strict=True)):
        if value.mean:
            mean, spread = factor * value.mean, factor * (value.deviation or 0)
            style = look(COLOURS.index(row.framework))
            axes.hlines(place, mean - spread, mean + spread, color=style["color"], lw=0.9)
            axes.plot(mean, place, **style, markersize=6)
            means.append(mean)
    return means


def _frame_cost(axes: Axes, means: Sequence[float], cost: str) -> None:
    # With under a decade, matplotlib would fall back on crowded linear ticks.
    axes.set(xscale="log", xlim=(min(means) / 3.2, max(means) * 3.2))
    steps = (1,) if max(means) > 10 * min(means) else (1, 3)
    axes.xaxis.set_major_locator(LogLocator(subs=steps, numticks=4))
    axes.xaxis.set_major_formatter(
        EngFormatter(unit="B") if cost == "bytes" else StrMethodFormatter("{x:g}")
    )
    axes.xaxis.set_minor_locator(NullLocator())
