"""How many weights a network has, without building it."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from fedtab.settings.base import ConflictError

MOST_WEIGHTS = 1_000_000_000  # 4 GB for each copy, and training holds about ten
_GUESSED = (64, 64, 64)  # the widths of a user's network


def count_weights(kind: str, settings: Mapping[str, Any], inputs: int, outputs: int) -> int:
    """Roughly: biases and normalisation are left out."""
    if kind == "tabnet":
        width = settings["n_d"] + settings["n_a"]
        return (2 * width + settings["n_steps"] * settings["n_a"]) * inputs + 20 * width**2
    if kind == "resnet":
        return settings["width"] * (inputs + 2 * sum(settings["hidden"]) + outputs)
    if kind == "tabm":
        widths = [inputs, *settings["hidden"]]
        return _between(widths) + settings["k"] * (3 * sum(widths) + widths[-1] * outputs)
    hidden = settings.get("hidden", _GUESSED) if kind == "mlp" else ()
    return _between([inputs, *hidden, outputs])


def check_weights(kind: str, settings: Mapping[str, Any], inputs: int, outputs: int) -> None:
    counts = {
        "n_d" if kind == "tabnet" else "hidden": count_weights(kind, settings, inputs, outputs)
    }
    if settings["algorithm"] == "adcol":
        counts["discriminator"] = _between(settings["discriminator"])
    for key, count in counts.items():
        if count > MOST_WEIGHTS:
            raise ConflictError(
                f"{key}: the network would have {count:,} weights or more, which take "
                f"{4 * count / 1e9:,.0f} GB; the limit is {MOST_WEIGHTS:,}. Give it fewer or "
                "narrower layers."
            )


def _between(widths: Sequence[int]) -> int:
    return sum(before * after for before, after in pairwise(widths))
