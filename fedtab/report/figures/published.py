"""Our scores against those of Lindskog and Prehofer's benchmark, a point for each cell."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fedtab.report.figures.drawing.panels import GREY, Panels, legend_notes, model_legend
from fedtab.report.figures.drawing.style import look, styled
from fedtab.report.phrases import gaps_phrase
from fedtab.report.results.published import LEAST_POINTS, Comparison, Counterparts, compare_cells
from fedtab.report.results.published_cells import Overlap
from fedtab.report.results.selection import Selection
from fedtab.settings.figures import FigureSettings

ACCURACY_PANELS = {
    "III": "Accuracy, iid (Table III)",
    "V": "Accuracy, label skew (Table V)",
    "VI": "Accuracy, other skews (Table VI)",
}
REGRESSION_PANEL = "R², or 1 − MSE / variance"
LOWEST = -25  # points; one wrecked regression would otherwise squeeze all the others


@styled()
def draw(selection: Selection, settings: FigureSettings, overlap: Overlap) -> Figure:
    counterparts = Counterparts(selection, overlap)
    groups: dict[str, list[Comparison]] = {}
    for each in compare_cells(counterparts):
        is_accuracy = each.cell.metric == "accuracy"
        title = ACCURACY_PANELS[each.cell.table] if is_accuracy else REGRESSION_PANEL
        groups.setdefault(title, []).append(each)
    titles = sorted(groups, key=REGRESSION_PANEL.__eq__)
    panels = Panels(titles, settings, panel_height=3.5)
    panels.label_axes("Published (%)", "Ours (%)")
    for axes, title in zip(panels.axes, titles, strict=True):
        if any(each.points for each in groups[title]):
            _draw_panel(axes, groups[title], selection)
        else:
            panels.say(axes, "No score.")
    notes = [
        f"Above the diagonal, our score is better. The band spans {LEAST_POINTS:g} points either "
        "way. A ring marks a score that is worse by more than both the band and the test set's "
        f"noise. Each panel has its own scale. Published: {counterparts.publication.citation}.",
        *counterparts.changes_notes(),
        gaps_phrase(selection.runs),
        *legend_notes(selection, selection.runs),
    ]
    if any(each.points and each.points.ours < LOWEST for each in groups.get(REGRESSION_PANEL, ())):
        notes.append(f"Scores below −{-LOWEST} are drawn at −{-LOWEST}.")
    return panels.finish("Ours against published", notes, model_legend(selection, selection.runs))


def _draw_panel(axes: Axes, comparisons: Sequence[Comparison], selection: Selection) -> None:
    places: list[float] = []
    for each in comparisons:
        if each.points:
            place = each.points.published, max(each.points.ours, LOWEST)
            style = look(selection.styles[each.model].colour)
            del style["linestyle"]
            axes.plot(*place, **style, markersize=4.5, alpha=0.85)
            if each.verdict == "worse":
                axes.plot(*place, "o", color="#222222", markersize=10, mfc="none", mew=0.6)
            places += place
    margin = max(0.05 * (max(places) - min(places)), 1.5 * LEAST_POINTS)
    ends = min(places) - margin, max(places) + margin
    below, above = ([end + sign * LEAST_POINTS for end in ends] for sign in (-1, 1))
    axes.fill_between(ends, below, above, color="#eeeeee", linewidth=0, zorder=0)
    axes.plot(ends, ends, color=GREY, linewidth=0.6, zorder=1)
    axes.set(xlim=ends, ylim=ends)
