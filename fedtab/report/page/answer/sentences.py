"""Scores and differences within a sentence."""

import math
from collections.abc import Iterable
from dataclasses import replace

from fedtab.report.phrases import and_list
from fedtab.report.results.measures import MEASURES
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.intervals import Estimate
from fedtab.report.statistics.paired import LEVEL, Difference

Ends = tuple[float, float]


def names(selection: Selection, models: Iterable[str]) -> str:
    return and_list([selection.styles[model].label for model in models])


def paragraphs(topics: dict[str, list[str]]) -> dict[str, str]:
    return {t: text for t, each in topics.items() if (text := " ".join(filter(None, each)))}


def number(value: float, metric: str, sign: str = "") -> str:
    if not MEASURES[metric].is_error:
        text = f"{100 * value:{sign}z,.2f}"
    else:
        text = f"{value:{sign},.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:{sign}z.4g}"
    return "−" + text[1:] if text.startswith("-") else text


def score_text(value: float, metric: str) -> str:
    return number(value, metric) + ("" if MEASURES[metric].is_error else "%")


def span(ends: Ends, metric: str) -> str:
    return f"{number(ends[0], metric)} to {number(ends[1], metric)}"


def estimate_text(found: Estimate, metric: str) -> str:
    doubt = f" (95% interval {span(found.interval, metric)})" if found.interval else ""
    return score_text(found.mean, metric) + doubt


def as_shown(score: float, other: float, metric: str) -> tuple[float, float, float]:
    """Both scores rounded as they are printed, and the gain that a reader gets by subtracting."""
    measure, larger = MEASURES[metric], max(abs(score), abs(other))
    digits = 3 - math.floor(math.log10(larger)) if measure.is_error and larger else 4
    digits = max(digits, 0) if larger < 1e15 else digits
    score, other = round(score, digits), round(other, digits)
    return score, other, round(measure.gain(score, other), digits)


def amount(difference: Difference, metric: str, size: float | None = None) -> str:
    """Its size, as in "1.20 points of AUC (95% interval 0.50 to 1.90)" or "0.3 (…)" of an error.

    size: to print in place of the mean's.
    """
    measure, side = MEASURES[metric], -1 if difference.mean < 0 else 1
    unit = "" if measure.is_error else f" points of {measure.name}"
    text = number(abs(difference.mean if size is None else size), metric) + unit
    if not (ends := difference.interval):
        return text
    low, high = sorted(side * end for end in ends)
    return f"{text} (95% interval {span((low, high), metric)})"


def change(gain: Difference, metric: str, size: float | None = None) -> str:
    """For example "gains 1.20 points of AUC (…)" or "raises MSE by 0.3 (…)"."""
    measure = MEASURES[metric]
    errors = f"lowers {measure.name} by", f"raises {measure.name} by"
    better, worse = errors if measure.is_error else ("gains", "loses")
    return f"{worse if gain.mean < 0 else better} {amount(gain, metric, size)}"


def by_itself(difference: Difference) -> Difference:
    """Needs no correction, as no test row chose the two sides."""
    return replace(difference, p_holm=difference.p_value)


def chance(unclear: Iterable[Difference]) -> str:
    """The start of a sentence that says that these differences are not significant.

    If that is only due to Holm's correction it says so, since the interval then excludes zero.
    """
    if any(each.p_value is not None and each.p_value < LEVEL for each in unclear):
        return "Given the number of comparisons, chance could explain"
    return "Chance could explain"
