"""The standard error of a mean score where seeds are no independent samples.

Scores come with their jackknife shifts: see `fedtab.runs.record.PartScores`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from fedtab.report.statistics.paired import LEVEL

_BISECTIONS, _QUANTILES = 40, 400


class Sample(NamedTuple):
    """A score or a gain on some test rows.

    shifts: scaled so that their squares add up to its variance. NaN where one is undefined.
    blocks: how many blocks have rows.
    """

    value: float
    shifts: np.ndarray
    blocks: int
    rows: float


@dataclass(frozen=True)
class Spread:
    """error: 0 if it is unknown. at_sites: each held-out site's score and its variance."""

    mean: float
    error: float = 0.0
    freedom: float = 1.0
    at_sites: Sequence[tuple[float, float]] = ()

    @property
    def sites(self) -> int:
        return len(self.at_sites)

    @property
    def margin(self) -> float:
        return self.error * _quantile(self.freedom)

    @property
    def p_value(self) -> float:
        return 2 * float(special.stdtr(self.freedom, -abs(self.mean) / self.error))

    @property
    def new_site_margin(self) -> float | None:
        """Of the interval in which one further site's true score lies.

        A few sites say little about the variance between sites. So the prediction is averaged over
        that variance's confidence distribution, as in Nagashima, Noma and Furukawa (2019), but from
        the Q profile and without random draws.
        """
        if self.sites < 3 or not self.error:
            return None
        values, within = np.array(self.at_sites).T
        squares = special.chdtri(self.sites - 1, (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
        between = _between_sites(values, within, squares)
        least = (self.margin / special.ndtri(1 - LEVEL / 2)) ** 2  # as unsure as the mean itself
        of_mean = np.maximum(1 / (1 / (within + between[:, None])).sum(axis=1), least)
        scales = np.sqrt(between + of_mean)

        def excess(margin: float) -> float:
            return float(2 * special.ndtr(-margin / scales).mean() - LEVEL)

        return float(optimize.brentq(excess, 0, 3 * scales.max(), xtol=1e-9 * self.error))


def average(samples: Sequence[Sample], weights: Sequence[float] | None = None) -> Sample:
    """Shifts are averaged block by block, so samples may share rows or not."""
    value = np.average([each.value for each in samples], weights=weights)
    shifts = np.average([each.shifts for each in samples], axis=0, weights=weights)
    rows = float(np.mean([each.rows for each in samples]))
    return Sample(float(value), shifts, max(each.blocks for each in samples), rows)


def on_fixed_rows(by_seed: Sequence[Sample]) -> Spread:
    """The delete-a-group jackknife (Kott, 2001) for the test rows, plus the luck of training."""
    mean, seeds = average(by_seed), len(by_seed)
    if mean.blocks < 2 or np.isnan(mean.shifts).any():
        return Spread(mean.value)
    parts = [(float(mean.shifts @ mean.shifts), mean.blocks - 1)]
    if seeds > 1:
        parts.append((float(np.var([each.value for each in by_seed], ddof=1)) / seeds, seeds - 1))
    return Spread(mean.value, *_combined(parts))


def over_sites(by_seed: Sequence[Mapping[str, Sample]]) -> Spread:
    """A random-effects mean with the interval of Hartung and Knapp. by_seed: its held-out sites.

    A site's own variance is taken to be one constant over its rows. Estimated for each site alone,
    it would be least where the score is best, and so give the best sites too much weight.
    """
    names = list(dict.fromkeys(name for own in by_seed for name in own))
    sites = [average([own[name] for own in by_seed if name in own]) for name in names]
    if len(sites) < 2:
        return Spread(sites[0].value, at_sites=[(sites[0].value, math.nan)])
    values, rows = np.array([(site.value, site.rows) for site in sites]).T
    known = [site for site in sites if site.blocks > 1 and not np.isnan(site.shifts).any()]
    per_row = [site.rows * site.shifts @ site.shifts for site in known]
    within = (np.average(per_row, weights=[site.rows for site in known]) if known else 0.0) / rows
    at_sites = list(zip(values.tolist(), within.tolist(), strict=True))
    if not np.ptp(values) and not within.any():
        return Spread(float(values[0]), at_sites=at_sites)
    (between,) = _between_sites(values, within, np.array([len(sites) - 1]))  # Paule and Mandel's
    weights = 1 / (within + between)
    # With this estimate of `between`, Hartung and Knapp's factor is at most 1, and Knapp and
    # Hartung (2003) raise it to 1.
    variance = 1 / float(weights.sum())
    parts = [(variance, len(sites) - 1)]
    # The sites of one seed share a trained model, and so its luck.
    weight_of = dict(zip(names, weights, strict=True))
    folds = [average([*own.values()], [weight_of[name] for name in own]).value for own in by_seed]
    if len(sites) > len(folds) > 1:
        excess = float(np.var(folds, ddof=1)) / len(folds) - variance
        parts.append((max(excess, 0.0), len(folds) - 1))
    mean = float(np.average(values, weights=weights))
    return Spread(mean, *_combined(parts), at_sites)


def _between_sites(values: np.ndarray, within: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The variances between sites at which the weighted squared deviations equal `squares`."""
    low, high = np.zeros(len(squares)), values.var() * len(values) / squares
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        weights = 1 / (within + middle[:, None])
        means = weights @ values / weights.sum(axis=1)
        is_low = (weights * np.square(values - means[:, None])).sum(axis=1) > squares
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return low


def _combined(parts: Sequence[tuple[float, int]]) -> tuple[float, float]:
    """From independent variances and their degrees of freedom, by Satterthwaite's rule."""
    if not (total := sum(variance for variance, _ in parts)):
        return 0.0, 1.0
    return math.sqrt(total), 1 / sum((part / total) ** 2 / freedom for part, freedom in parts)


def _quantile(freedom: float) -> float:
    return float(special.stdtrit(freedom, 1 - LEVEL / 2))
