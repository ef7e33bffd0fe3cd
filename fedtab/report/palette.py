"""One look per model, the same in every figure."""

from typing import Any

# Okabe and Ito's colours: warm for the three networks, cool for the three tree models, and black
# for the linear one.
BUILT_IN = ("#E69F00", "#D55E00", "#CC79A7", "#009E73", "#0072B2", "#56B4E9", "#000000")
# Grey, and colours from Paul Tol's schemes.
VARIANTS = (
    *("#882255", "#999933", "#332288", "#888888", "#117733", "#CC6677"),
    *("#44AA99", "#AA4499", "#DDCC77", "#EE3377", "#661100", "#6699CC"),
)
MARKERS = ("o", "s", "D", "^", "v", "P", "<", ">", "p", "*", "h", "d", "H")
# Dashes of unequal periods let each of several coinciding lines show through the others.
DASHES = ((6, 1.5), (2, 1.5), (9, 2, 1.5, 2), (4, 3), (1.2, 2))
MOST_BANDS = 8  # with more lines in a panel, their bands would hide them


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
