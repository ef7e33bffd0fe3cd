"""The standard error of a mean score where seeds are no independent samples.

Scores come with their jackknife shifts: see `fedtab.runs.record.PartScores`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from fedtab.report.statistics.paired import LEVEL

_BISECTIONS = 60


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
    """error: 0 if it is unknown. between: the variance of the sites' true scores."""

    mean: float
    error: float = 0.0
    freedom: float = 1.0
    between: float = 0.0
    sites: int = 0

    @property
    def margin(self) -> float:
        return self.error * _quantile(self.freedom)

    @property
    def p_value(self) -> float:
        return 2 * float(special.stdtr(self.freedom, -abs(self.mean) / self.error))

    @property
    def new_site_margin(self) -> float | None:
        """Of the prediction interval of Higgins, Thompson and Spiegelhalter (2009)."""
        if self.sites < 3 or not self.error:
            return None
        return math.sqrt(self.between + self.error**2) * _quantile(self.sites - 2)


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
        return Spread(sites[0].value, sites=1)
    values, rows = np.array([(site.value, site.rows) for site in sites]).T
    known = [site for site in sites if site.blocks > 1 and not np.isnan(site.shifts).any()]
    per_row = sum((site.blocks - 1) * site.rows * site.shifts @ site.shifts for site in known)
    within = per_row / max(sum(site.blocks - 1 for site in known), 1) / rows
    if not np.ptp(values) and not within.any():
        return Spread(float(values[0]), sites=len(sites))
    between = _paule_mandel(values, within)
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
    return Spread(mean, *_combined(parts), between, len(sites))


def _paule_mandel(values: np.ndarray, within: np.ndarray) -> float:
    """The variance between sites at which the weighted squares are as large as expected."""
    low, high = 0.0, float(values.var(ddof=1))
    for _ in range(_BISECTIONS):
        weights = 1 / (within + (middle := (low + high) / 2))
        squares = weights @ np.square(values - np.average(values, weights=weights))
        low, high = (middle, high) if squares > len(values) - 1 else (low, middle)
    return low


def _combined(parts: Sequence[tuple[float, int]]) -> tuple[float, float]:
    """From independent variances and their degrees of freedom, by Satterthwaite's rule."""
    if not (total := sum(variance for variance, _ in parts)):
        return 0.0, 1.0
    return math.sqrt(total), 1 / sum((part / total) ** 2 / freedom for part, freedom in parts)


def _quantile(freedom: float) -> float:
    return float(special.stdtrit(freedom, 1 - LEVEL / 2))
