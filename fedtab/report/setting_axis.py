"""The horizontal axis for the values of a setting."""

import json
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fedtab.report.lettering import fit

# Numbers that span at least this factor get a logarithmic axis.
WIDE_SPAN = 20
LETTER_INCHES = 0.075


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
        else:  # zero switches many a term off, so it needs a place on the axis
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
