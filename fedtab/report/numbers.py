"""How tables print scores, times and sizes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fedtab.report.results.measures import MEASURES
from fedtab.report.results.scores import Summary

_RAISE = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class ScoreFormat:
    """How scores that belong together are printed."""

    heading: str
    unit: float = 1.0
    decimals: int = 2

    def __call__(self, value: float, sign: str = "") -> str:
        scaled = value / self.unit
        text = f"{scaled:{sign}z.{self.decimals}f}" if abs(scaled) < 1e6 else f"{scaled:{sign}.3e}"
        return "−" + text[1:] if text.startswith("-") else text

    def rounded(self, value: float) -> float:
        """As it is printed, so that a difference of two values is what a reader finds."""
        return round(value / self.unit, self.decimals) * self.unit

    def spread(self, summary: Summary, sign: str = "") -> str:
        if summary.mean is None:
            return ""
        mean = self(summary.mean, sign)
        return mean if summary.deviation is None else f"{mean} ± {self(summary.deviation)}"

    def interval(self, ends: tuple[float, float] | None) -> str:
        return f"{self(ends[0], '+')} to {self(ends[1], '+')}" if ends else ""


def score_format(metric: str, means: Iterable[float | None]) -> ScoreFormat:
    name = MEASURES[metric].heading
    if not MEASURES[metric].is_error:
        return ScoreFormat(f"{name} (%) ↑" if metric else "", unit=0.01)
    # The lowest error gets four significant digits, unless it is zero but for rounding.
    errors = list(filter(None, means))
    lowest = min((error for error in errors if error > 1e-9 * max(errors)), default=1.0)
    magnitude = max(math.floor(math.log10(lowest)), -300)
    if -2 <= magnitude <= 3:
        return ScoreFormat(f"{name} ↓", decimals=3 - magnitude)
    return ScoreFormat(f"{name} (×10{str(magnitude).translate(_RAISE)}) ↓", 10.0**magnitude, 3)


def p_text(p_value: float | None) -> str:
    if p_value is None:
        return ""
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def three_digits(value: float) -> str:
    magnitude = math.floor(math.log10(float(f"{value:.3g}"))) if value > 0 else 2
    return f"{value:,.{min(max(2 - magnitude, 0), 3)}f}"


def byte_size(size: float) -> str:
    for power, unit in ((12, "TB"), (9, "GB"), (6, "MB"), (3, "kB")):
        if size >= 0.9995 * 10**power:
            return f"{three_digits(float(f'{size / 10**power:.3g}'))} {unit}"
    return f"{size:.0f} B"
