"""Scores and differences within a sentence."""

from collections.abc import Iterable

from fedtab.report.phrases import and_list
from fedtab.report.results.measures import MEASURES
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.paired import LEVEL, Difference


def names(selection: Selection, models: Iterable[str]) -> str:
    return and_list([selection.styles[model].label for model in models])


def score_text(value: float, metric: str) -> str:
    return _number(value, metric) + ("" if MEASURES[metric].is_error else "%")


def amount(difference: Difference, metric: str) -> str:
    """Its size, as in "1.20 points of AUC (95% interval 0.50 to 1.90)" or "0.3 (…)" of an error."""
    measure, side = MEASURES[metric], -1 if difference.mean < 0 else 1
    unit = "" if measure.is_error else f" points of {measure.name}"
    if ends := difference.interval:
        low, high = (_number(end, metric) for end in sorted(side * end for end in ends))
        doubt = f"95% interval {low} to {high}"
    else:
        doubt = "one seed gives no interval" if difference.seeds == 1 else "the same in every seed"
    return f"{_number(abs(difference.mean), metric)}{unit} ({doubt})"


def change(gain: Difference, metric: str) -> str:
    """For example "gains 1.20 points of AUC (…)" or "raises MSE by 0.3 (…)"."""
    measure = MEASURES[metric]
    errors = f"lowers {measure.name} by", f"raises {measure.name} by"
    better, worse = errors if measure.is_error else ("gains", "loses")
    return f"{worse if gain.mean < 0 else better} {amount(gain, metric)}"


def certainty(difference: Difference) -> str:
    if difference.p_holm is None:
        return ""
    if difference.is_clear:
        return "That difference is statistically significant."
    return f"{chance([difference])} that difference."


def chance(unclear: Iterable[Difference]) -> str:
    """The start of a sentence that says that these differences are not significant.

    If that is only due to Holm's correction it says so, since the interval then excludes zero.
    """
    if any(each.p_value is not None and each.p_value < LEVEL for each in unclear):
        return "Given the number of comparisons, chance could explain"
    return "Chance could explain"


def _number(value: float, metric: str) -> str:
    if not MEASURES[metric].is_error:
        text = f"{100 * value:z,.2f}"
    else:
        text = f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:z.4g}"
    return "−" + text[1:] if text.startswith("-") else text
