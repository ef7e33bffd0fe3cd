"""One look per model, the same in every figure."""

from typing import Any

# Okabe and Ito's colours: warm ones for the three networks, cool ones for the three tree models.
BUILT_IN = ("#E69F00", "#D55E00", "#CC79A7", "#009E73", "#0072B2", "#56B4E9")
# Black, grey and part of Paul Tol's muted scheme.
VARIANTS = ("#000000", "#882255", "#999933", "#332288", "#888888", "#117733", "#CC6677", "#44AA99")
MARKERS = ("o", "s", "D", "^", "v", "P", "<", ">", "p", "*", "h", "d", "H")
# Dashes of unequal periods let each of several coinciding lines show through the others.
DASHES = ((6, 1.5), (2, 1.5), (9, 2, 1.5, 2), (4, 3), (1.2, 2))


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
