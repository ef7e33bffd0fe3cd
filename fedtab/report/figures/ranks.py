"""The critical-difference diagram: mean ranks over data sets, and which can't be told apart."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fedtab.report.figures.drawing.panels import GREY, Panels
from fedtab.report.figures.drawing.style import fit, look, styled
from fedtab.report.phrases import nothing_mark, p_phrase
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.ranks import NO_RANKS, Ranks, mean_ranks, rank_notes
from fedtab.settings.figures import FigureSettings

MOST_MODELS = 30
# In inches.
ROW_HEIGHT = 0.2
NAME_WIDTH = 1.3


@styled()
def draw(selection: Selection, settings: FigureSettings) -> Figure:
    groups = mean_ranks(selection)
    rows = min(max((len(each.ranks) for each in groups), default=0), MOST_MODELS)
    titles = [each.title for each in groups]
    height = 1.6 + ROW_HEIGHT * rows
    panels = Panels(titles or [""], settings, panel_height=height, names_width=NAME_WIDTH / 2)
    if not groups:
        panels.say(panels.axes[0], NO_RANKS)
    for axes, ranks in zip(panels.axes, groups, strict=False):
        _draw_ranks(axes, selection, ranks)
        test = f"{len(ranks.datasets)} data sets\nFriedman {p_phrase(ranks.test.p_value)}"
        axes.set_title(f"{axes.get_title('left')}\n{test}", loc="left")
    panels.label_axes("Mean rank", "")
    notes = [
        "A bar joins models that cannot be told apart. CD is the critical difference.",
        f"Only the first {MOST_MODELS} models are shown." * (rows == MOST_MODELS),
        *rank_notes(selection, groups),
    ]
    return panels.finish("Mean ranks over the data sets", notes)


def _draw_ranks(axes: Axes, selection: Selection, group: Ranks) -> None:
    models, ranks = list(group.ranks)[:MOST_MODELS], list(group.ranks.values())[:MOST_MODELS]
    runs = _inseparable_runs(group, ranks)
    floor = len(models) - 0.4
    for row, (model, rank) in enumerate(zip(models, ranks, strict=True)):
        axes.plot([rank] * 2, [row, floor + 0.4 * len(runs)], color="#bbbbbb", lw=0.6, zorder=1)
        axes.plot(rank, row, **look(selection.styles[model].colour), markersize=7)
    for place, (first, last) in enumerate(runs):
        ends = [ranks[first] - 0.03, ranks[last] + 0.03]
        axes.plot(ends, [floor + 0.4 * place] * 2, color="black", linewidth=2.5)
    critical = group.test.critical_difference
    axes.plot([1, 1 + critical], [-0.9] * 2, color=GREY, marker="|", linewidth=1)
    axes.text(1 + critical / 2, -1, f"CD {critical:.2f}", ha="center", va="bottom", size=8)
    labels = (selection.labels[m] + nothing_mark(group.runs(selection, m)) for m in models)
    axes.set_yticks(range(len(models)), [fit(label, NAME_WIDTH, 8) for label in labels])
    axes.set_ylim(floor + 0.4 * len(runs), -1.9)
    axes.set_xlim(0.8, max(len(group.ranks), 1 + critical) + 0.2)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.grid(axis="y")


def _inseparable_runs(group: Ranks, ranks: list[float]) -> list[tuple[int, int]]:
    """The first and last place of each longest run of models of which no two are apart."""
    runs: list[tuple[int, int]] = []
    for first, rank in enumerate(ranks):
        last = max(n for n, other in enumerate(ranks) if not group.test.are_apart(rank, other))
        if last > first and (not runs or last > runs[-1][1]):
            runs.append((first, last))
    return runs
