"""The style that all figures share (each model's look, fonts, fitted text), and saving a figure."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.figure import Figure

from fedtab.files import atomic
from fedtab.report.phrases import one_line, shorten
from fedtab.report.tiles import CHUNK, Tiles
from fedtab.settings.figures import FigureSettings

# Okabe and Ito's colours: warm for the three networks, cool for the three tree models, and black
# for the linear one.
BUILT_IN = ("#E69F00", "#D55E00", "#CC79A7", "#009E73", "#0072B2", "#56B4E9", "#000000")
# For the other types, and then a study's own models: grey, and colours from Paul Tol's schemes.
VARIANTS = (
    *("#882255", "#999933", "#332288", "#888888", "#117733", "#CC6677"),
    *("#44AA99", "#AA4499", "#DDCC77", "#EE3377", "#661100", "#6699CC"),
)
MARKERS = ("o", "s", "D", "^", "v", "P", "<", ">", "p", "*", "h", "d", "H")
# Dashes of unequal periods let each of several coinciding lines show through the others.
DASHES = ((6, 1.5), (2, 1.5), (9, 2, 1.5, 2), (4, 3), (1.2, 2))
MOST_BANDS = 8  # with more lines in a panel, their bands would hide them

BUNDLED_FONT = "DejaVu Sans"  # Latin, Greek, Cyrillic, Arabic and Hebrew
FALLBACK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans Devanagari", "Noto Sans Thai"),
    *("Droid Sans Fallback", "WenQuanYi Zen Hei", "Arial Unicode MS", "Microsoft YaHei"),
)
# A generous mean width of a letter, as a share of the font size.
LETTER_WIDTH = 0.6

# No text in a panel is under 8 points, which the page relies on.
STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.labelsize": 9,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "lines.linewidth": 1.4,
    "lines.markersize": 5,
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "text.hinting": "no_hinting",  # so that one layout holds at every resolution
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}
# Leave out what would change from one run, or one release of matplotlib, to the next.
METADATA: dict[str, dict[str, str | None]] = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
}


class TiledFigure(Figure):
    tiles: Tiles


def band(colour: int, models: int) -> dict[str, Any]:
    """Properties of a model's band: the more models share the panel, the fainter it is."""
    return {"color": look(colour)["color"], "alpha": min(0.14, 0.7 / models), "linewidth": 0}


def look(colour: int) -> dict[str, Any]:
    """Line properties for a model. Colour, marker and dashes repeat at different periods."""
    variant = colour - len(BUILT_IN)
    return {
        "color": BUILT_IN[colour] if variant < 0 else VARIANTS[variant % len(VARIANTS)],
        "marker": MARKERS[colour % len(MARKERS)],
        "linestyle": (0, DASHES[(colour - 1) % len(DASHES)]) if colour else "solid",
        "zorder": 2 + colour / 1000,  # the only solid line lies lowest
    }


@cache
def font_families() -> tuple[str, ...]:
    installed = set(font_manager.get_font_names())
    return BUNDLED_FONT, *(family for family in FALLBACK_FONTS if family in installed)


@cache
def _is_drawable(sign: str) -> bool:
    files = (
        font_manager.findfont(font_manager.FontProperties(family=[name]))
        for name in font_families()
    )
    return any(font_manager.get_font(file).get_char_index(ord(sign)) for file in files)


def fit(text: str, inches: float, points: float, lines: int = 1) -> str:
    """Wrap and shorten text to a width. A letter that no font has is shown by its code point."""
    signs = (sign if _is_drawable(sign) else f"[{ord(sign):04X}]" for sign in one_line(text))
    text = "".join(signs)
    # East Asian letters are square, and capitals are wider than the mean.
    wide = sum(0.7 if sign >= "\u2e80" else 0.25 * sign.isupper() for sign in text)
    letter = points * LETTER_WIDTH * (1 + wide / max(len(text), 1))
    width = max(int(inches * 72 / letter), 4)
    wrapped = textwrap.wrap(text, width, break_on_hyphens=False)
    if len(wrapped) <= lines:
        return "\n".join(wrapped)
    text = shorten(text, width * lines)
    return "\n".join(text[start : start + width] for start in range(0, len(text), width))


@contextmanager
def styled() -> Iterator[None]:
    """Our style, whatever the user's matplotlibrc says. Also works as a decorator."""
    with matplotlib.style.context(["default", {**STYLE, "font.family": list(font_families())}]):
        yield


@styled()
def save_figure(figure: TiledFigure, stem: Path, settings: FigureSettings) -> None:
    for kind, plain in METADATA.items():
        metadata = plain | {CHUNK: figure.tiles.to_text()} if kind == "png" else plain
        with atomic(Path(f"{stem}.{kind}")) as scratch:
            figure.savefig(scratch, format=kind, dpi=settings.dpi, metadata=metadata)
