"""The style of all figures, and saving one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from fedtab.files import atomic
from fedtab.report.lettering import font_families
from fedtab.settings.figures import FigureSettings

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
METADATA = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
}


@contextmanager
def styled() -> Iterator[None]:
    """Our style, whatever the user's matplotlibrc says. Also works as a decorator."""
    with matplotlib.style.context(["default", {**STYLE, "font.family": list(font_families())}]):
        yield


@styled()
def save_figure(figure: Figure, stem: Path, settings: FigureSettings) -> None:
    for kind, metadata in METADATA.items():
        with atomic(Path(f"{stem}.{kind}")) as scratch:
            figure.savefig(scratch, format=kind, dpi=settings.dpi, metadata=metadata)
