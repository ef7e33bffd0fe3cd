"""Paired tests over seeds: whether two models differ by more than the luck of the splits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TypeVar

from scipy import special

from fedtab.report.results.measures import MEASURES
from fedtab.report.results.selection import Run

LEVEL = 0.05
NEARLY_EQUAL = 0.1  # a deviation of differences, as a share of their mean and of one row's step
DIFFERENCE_COLUMNS = ("low", "high", "p_value", "p_holm", "paired_seeds")
Key = TypeVar("Key")

BySeed = Mapping[int, float]


@dataclass(frozen=True)
class Difference:
    """A mean difference over seeds. `margin` is half the width of its 95% interval."""

    mean: float
    seeds: int
    margin: float | None = None
    p_value: float | None = None
    p_holm: float | None = None
    is_tie: bool = False  # in every seed

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.margin is None else (self.mean - self.margin, self.mean + self.margin)

    @property
    def is_clear(self) -> bool:
        return self.p_holm is not None and self.p_holm < LEVEL


def paired_test(differences: Sequence[float], test_share: float, step: float = 0) -> Difference:
    """The corrected resampled t-test (Nadeau and Bengio, 2003), two-sided.

    Splits share most of their training rows, so the variance of the mean is s²(1/n + test_share)
    and not s²/n.

    test_share: test rows over all other rows.
    step: how much one test row can change the score. Such a score can give the same difference in
        every seed by chance. A deviation of zero would make any difference significant, so the
        step is used in its place. That holds too if they differ only as the test sets' sizes do.
    """
    seeds, mean = len(differences), fmean(differences)
    if abs(mean) <= 1e-9 * max(map(abs, differences)):
        mean = 0.0  # wins and losses that cancel but for rounding
    if seeds < 2:
        return Difference(mean, seeds)
    if not any(differences):
        return Difference(0.0, seeds, p_value=1.0, is_tie=True)
    deviation = math.hypot(*(each - mean for each in differences)) / math.sqrt(seeds - 1)
    if deviation <= 1e-9 * abs(mean) or deviation < NEARLY_EQUAL * min(step, abs(mean)):
        deviation = step
    if not deviation:
        return Difference(mean, seeds)
    error = deviation * math.sqrt(1 / seeds + test_share)
    margin = error * float(special.stdtrit(seeds - 1, 1 - LEVEL / 2))
    return Difference(mean, seeds, margin, 2 * float(special.stdtr(seeds - 1, -abs(mean) / error)))


def with_holm(family: Mapping[Key, Difference]) -> dict[Key, Difference]:
    """Correct the p-values of a family of tests by Holm's step-down method."""
    tested = {key: each.p_value for key, each in family.items() if each.p_value is not None}
    corrected, so_far = dict(family), 0.0
    for place, key in enumerate(sorted(tested, key=tested.__getitem__)):
        so_far = max(so_far, min(1.0, (len(tested) - place) * tested[key]))
        corrected[key] = replace(family[key], p_holm=so_far)
    return corrected


def difference_fields(difference: Difference | None) -> dict[str, float | None]:
    """The values of DIFFERENCE_COLUMNS, for a CSV file."""
    if difference is None:
        return {}
    low, high = difference.interval or (None, None)
    values = (low, high, difference.p_value, difference.p_holm, difference.seeds)
    return dict(zip(DIFFERENCE_COLUMNS, values, strict=True))


def scores_by_seed(runs: Sequence[Run], metric: str) -> dict[int, float]:
    return {
        run.key.seed: run.record.scores[metric]
        for run in runs
        if run.record and run.status == "ok" and metric in run.record.scores
    }


def gain(score: float, other: float, metric: str) -> float:
    """Positive if `score` is the better one, and zero if they differ only by rounding."""
    return 0.0 if math.isclose(score, other) else MEASURES[metric].gain(score, other)
