"""A figure as a title, a legend, a grid of panels and notes, sized so that none overlap."""

import math
from collections.abc import Collection, Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from fedtab.errors import FedtabError
from fedtab.report.figures.drawing.style import MOST_BANDS, TiledFigure, fit, look
from fedtab.report.phrases import (
    PERSONAL_NOTE,
    VARIANT_MARK,
    clients_phrase,
    nothing_mark,
    nothing_note,
    one_line,
    remarks,
)
from fedtab.report.results.selection import Division, Run, Selection
from fedtab.report.tiles import Tile, Tiles
from fedtab.settings.figures import FigureSettings

MOST_PANELS = 24
MOST_COLUMNS = 4
# All in inches.
PANEL_WIDTH = 3.5  # one fits a phone, and two fit a sheet of paper
PANEL_HEIGHT = 2.7
TICKS_WIDTH = 0.65
SMALLEST_PANEL = (2.0, 1.1)
MARGIN = 0.1
TILE_MARGIN = 0.03
GREY = "#555555"

Entry = tuple[str, int]  # of a legend: a label and a colour

CROWDED_GROWTH = 1.35  # of a panel's height


class Panels:
    """Draw on `axes`, then call `finish`. Titles beyond the first MOST_PANELS get no axes.

    Each panel has all its own labels, because the page may show it apart from the others.
    """

    def __init__(
        self,
        titles: Sequence[str],
        settings: FigureSettings,
        *,
        together: int = 1,
        panel_height: float = PANEL_HEIGHT,
        names_width: float = 0,
        narrowest: float = SMALLEST_PANEL[0],
    ) -> None:
        """Lay out the panels. Lengths are in inches.

        together: this many panels in succession belong in one row, if that fits.
        names_width: what long tick labels take up to the left of each panel.
        narrowest: the least width of a panel, where the settings give the figure's.
        """
        self.settings = settings
        self.wanted = len(titles)
        shown = min(len(titles), MOST_PANELS)
        most = max(int(settings.width // narrowest), 1) if settings.width else MOST_COLUMNS
        self.columns = _columns(shown, together, most)
        self.rows = math.ceil(shown / self.columns)
        self.width = settings.width or self.columns * PANEL_WIDTH
        # About the width of a panel's plotting area.
        self.room = max(self.width / self.columns - names_width - TICKS_WIDTH, 0.5)
        self.panel_height = panel_height
        self.figure = TiledFigure(figsize=(self.width, 10))
        self._canvas = FigureCanvasAgg(self.figure)
        self._layout = ConstrainedLayoutEngine(w_pad=0.06, h_pad=0.06)
        self.figure.set_layout_engine(self._layout)
        grid = self.figure.add_gridspec(self.rows, self.columns)
        self.axes = [self.figure.add_subplot(grid[place]) for place in range(shown)]
        for axes, title in zip(self.axes, titles, strict=False):
            axes.set_title(fit(title, self.room, 9, lines=2), loc="left")

    def say(self, axes: Axes, message: str) -> None:
        """Fill a panel that has nothing to show."""
        text = fit(message, self.room, 8, lines=5)
        middle = axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", va="center")
        middle.set(color=GREY, size=8, in_layout=False)
        axes.set(xticks=[], yticks=[], facecolor="#f4f4f4")
        axes.spines[:].set_visible(False)

    def label_axes(self, x: str, y: str) -> None:
        for axes in self.axes:
            axes.set(xlabel=x, ylabel=y)

    def finish(self, title: str, notes: Sequence[str], legend: Sequence[Entry] = ()) -> TiledFigure:
        if self.wanted > len(self.axes):
            notes = [f"Only the first {len(self.axes)} of {self.wanted} panels are shown.", *notes]
        room = self.width - 2 * MARGIN
        inches = self.figure.dpi_scale_trans
        heading = self.figure.text(
            MARGIN, 0, fit(title, room, 12, lines=3), size=12, va="top", transform=inches
        )
        remark = " ".join(filter(None, notes))
        small_print = fit(remark, room * 1.1, 7.5, lines=99)
        footnote = self.figure.text(
            MARGIN, MARGIN, small_print, size=7.5, color=GREY, va="bottom", transform=inches
        )
        key = self._legend(legend) if legend else None
        heading_height = self._size(heading)[1] + MARGIN
        top = heading_height + (self._size(key)[1] if key else 0) + MARGIN / 2
        bottom = self._size(footnote)[1] + 1.5 * MARGIN

        height = self._height(top + bottom)
        self.figure.set_size_inches(self.width, height)
        heading.set_y(height - MARGIN)
        if key:
            key.set_bbox_to_anchor((MARGIN / 2, height - heading_height), transform=inches)
        self._layout.set(rect=(0, bottom / height, 1, 1 - (top + bottom) / height))
        self._layout.execute(self.figure)
        # Solved once and rounded: the solver's last digits must not reach the files.
        self.figure.set_layout_engine("none")
        for axes in self.figure.axes:
            left, low, wide, high = (round(side, 5) for side in axes.get_position().bounds)
            axes.set_position((left, low, wide, high))
        panels = [self._tile(a.get_title("left"), a.get_tightbbox()) for a in self.axes]
        samples = []
        if key:
            key.draw(self._canvas.get_renderer())  # only this places its lines
            lines = zip(legend, key.get_lines(), strict=True)
            for (label, _), line in lines:
                box = line.get_window_extent().expanded(0.85, 1)  # so as to stop short of the label
                samples.append(self._tile(label, box))
        self.figure.tiles = Tiles(title, remark, self.width, self.columns, panels, samples)
        return self.figure

    def _tile(self, label: str, box: Bbox | None) -> Tile:
        whole = self.figure.bbox
        shown = Bbox.intersection((box or whole).padded(TILE_MARGIN * self.figure.dpi), whole)
        left, low, right, high = (shown or whole).extents
        sides = left, whole.height - high, right, whole.height - low
        return Tile(one_line(label), *(round(side / self.figure.dpi, 2) for side in sides))

    def _height(self, lettering: float) -> float:
        least = math.ceil(10 * (lettering + self.rows * SMALLEST_PANEL[1])) / 10
        if self.settings.height and self.settings.height < least:
            raise FedtabError(
                f"The figure's height of {self.settings.height:g} inches is too small for its "
                f"panels and text. Set `height` to at least {least:g}, raise `width`, or leave "
                "both out."
            )
        return self.settings.height or round(lettering + self.rows * self.panel_height, 2)

    def _legend(self, entries: Sequence[Entry]) -> Legend:
        """As many columns as fit the width, evenly filled."""
        handles = [Line2D([], [], **look(colour)) for _, colour in entries]
        widest = min(self.width - 1, 2.8)
        labels = [fit(label, widest, 9, lines=2) for label, _ in entries]
        for rows in range(1, len(labels) + 1):
            legend = self.figure.legend(
                handles,
                labels,
                loc="upper left",
                ncols=math.ceil(len(labels) / rows),
                handlelength=2.8,
                handletextpad=0.4,
                columnspacing=1.0,
                borderaxespad=0.2,
            )
            if self._size(legend)[0] <= self.width - MARGIN or rows == len(labels):
                break
            legend.remove()
        return legend

    def _size(self, artist: Artist) -> tuple[float, float]:
        box = artist.get_window_extent()
        return box.width / self.figure.dpi, box.height / self.figure.dpi


def _columns(panels: int, together: int, most: int) -> int:
    if together > 1:
        for columns in range(min(most, together), 1, -1):
            if together % columns == 0:
                return columns
    roughly_square = panels if panels <= 3 else math.ceil(math.sqrt(panels))
    return min(roughly_square, most)


def only_dataset(selection: Selection) -> str:
    if len(selection.datasets) != 1:
        found = ", ".join(selection.datasets) or "none"
        raise FedtabError(f"A figure shows exactly one data set, but was given: {found}.")
    return selection.datasets[0]


def division_title(division: Division) -> str:
    return f"{division.partition}, {clients_phrase(division.clients)}"


def per_partition(divisions: Collection[Division]) -> int:
    """How many divisions each partition has where the study is a full grid, and otherwise 1."""
    partitions = {division.partition for division in divisions}
    counts = {division.clients for division in divisions}
    full = len(partitions) > 1 and len(partitions) * len(counts) == len(divisions)
    return len(counts) if full else 1


class ScopedPanels(Panels):
    """A panel for each subject's global models, and another for its personal ones.

    subjects: each a title and its models.
    parts: for each panel shown, its axes, the number of its subject, and its models.
    """

    def __init__(
        self,
        selection: Selection,
        subjects: Sequence[tuple[str, Sequence[str]]],
        settings: FigureSettings,
        together: int = 1,
    ) -> None:
        titles, parts = [], []
        has_personal = any(selection.personal.intersection(models) for _, models in subjects)
        for subject, (title, models) in enumerate(subjects):
            for scope in ("global", "personal"):
                if names := [model for model in models if selection.scope(model) == scope]:
                    titles.append(f"{title}: {scope}" if has_personal else title)
                    parts.append((subject, names))
        self.crowded = any(len(names) > MOST_BANDS for _, names in parts)
        growth = CROWDED_GROWTH if self.crowded else 1
        if len(parts) > len(subjects):
            together = 2 if len(parts) == 2 * len(subjects) else 1
        super().__init__(titles, settings, together=together, panel_height=growth * PANEL_HEIGHT)
        self.parts = [(axes, *part) for axes, part in zip(self.axes, parts, strict=False)]


def model_legend(selection: Selection, runs: Sequence[Run]) -> list[Entry]:
    """runs: those that the figure shows."""
    return [
        (label + model_marks(own), selection.styles[model].colour)
        for model, label in selection.labels.items()
        if (own := [run for run in runs if run.key.model == model])
    ]


def model_marks(runs: Sequence[Run]) -> str:
    return (f" {VARIANT_MARK}" if remarks(runs, "variant") else "") + nothing_mark(runs)


def legend_notes(selection: Selection, runs: Sequence[Run]) -> list[str]:
    notes = []
    if any(run.record and run.record.scope == "personal" for run in runs):
        notes.append(PERSONAL_NOTE)
    if remarks(runs, "variant"):
        notes.append(f"{VARIANT_MARK} Not the published method; the tables say why.")
    return [*notes, nothing_note(selection, runs)]
