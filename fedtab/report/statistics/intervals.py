"""Scores and differences with their 95% intervals, by the method that is valid for the split.

Records are those of one model on one division, by seed.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy import special

from fedtab.data.split import BLOCKS
from fedtab.report.results.measures import MEASURES
from fedtab.report.statistics.designs import Design, design_of
from fedtab.report.statistics.paired import Difference, gain, paired_test
from fedtab.report.statistics.spread import Sample, Spread, average, on_fixed_rows, over_sites
from fedtab.runs.record import DataSummary, PartScores, Record

__all__ = ["Design", "Estimate", "client_gain", "design_of", "difference", "score", "site_scores"]

Records = Mapping[int, Record]
Interval = tuple[float, float]

_UNBOUNDED = ("calibration_slope", "calibration_intercept")
_BY_CLASS = ("auc", "pr_auc", "balanced_accuracy", "macro_f1")  # as certain as the rarer class
_ERRORS = ("log_loss", "mse", "rmse", "mae")


@dataclass(frozen=True)
class Estimate:
    """new_site: where the true score of one further site lies. sites: how many the mean is over."""

    mean: float
    interval: Interval | None = None
    new_site: Interval | None = None
    sites: int = 0


def score(
    records: Records, metric: str, subgroup: tuple[str, str] | None = None
) -> Estimate | None:
    """subgroup: a column and one of its levels. None if no record has the score."""
    kind, name = ("subgroup", subgroup) if subgroup else ("all", ())
    samples = [s for record in records.values() if (s := _sample(record, metric, kind, name))]
    if not samples:
        return None
    data = _data(records)
    if data.split == "time":
        return _bounded(on_fixed_rows(samples), metric)
    if not subgroup and (by_seed := [own for r in records.values() if (own := _sites(r, metric))]):
        spread = over_sites(by_seed)
        near, far = (
            _around(spread.mean, m, metric) for m in (spread.margin, spread.new_site_margin)
        )
        return Estimate(spread.mean, near, far, spread.sites)
    found = _over_splits(samples, metric, data)
    return Estimate(found.mean, _around(found.mean, found.margin, metric))


def site_scores(records: Records, metric: str) -> dict[str, Estimate]:
    """Each held-out site's own score, by its name. Empty under the other splits."""
    by_seed = [_sites(record, metric) for record in records.values()]
    return {
        name: _bounded(on_fixed_rows([own[name] for own in by_seed if name in own]), metric)
        for name in sorted({name for own in by_seed for name in own})
    }


def difference(own: Records, other: Records, metric: str) -> Difference | None:
    """How much better `own` is on the seeds that both have, if there are any."""
    pairs = [(record, other[seed]) for seed, record in own.items() if seed in other]
    found = ((_sample(a, metric, "all"), _sample(b, metric, "all")) for a, b in pairs)
    if not (gains := [_gain(a, b, metric) for a, b in found if a and b]):
        return None
    sites = ((_sites(a, metric), _sites(b, metric)) for a, b in pairs)
    at_sites = (
        {name: _gain(a[name], b[name], metric) for name in a if name in b} for a, b in sites
    )
    if by_seed := list(filter(None, at_sites)):
        every = [each for at_site in by_seed for each in at_site.values()]
        return _tested(over_sites(by_seed), every, len(by_seed))
    return _judged(gains, metric, _data(own))


def client_gain(pairs: Iterable[tuple[int, Record, Record]], metric: str) -> Difference | None:
    """The mean gain of clients, weighted by their test rows.

    pairs: a client, a model's record, and a record of the same seed to compare it with there.
    """
    by_seed: dict[int, list[Sample]] = {}
    own, others = dict[int, Record](), dict[int, Record]()
    for client, record, other in pairs:
        a, b = (_sample(each, metric, "client", [str(client)]) for each in (record, other))
        if a and b:
            by_seed.setdefault(record.seed, []).append(_gain(a, b, metric))
            own[record.seed], others[record.seed] = record, other
    if not by_seed:
        return None
    if _data(own).split == "new-site":  # where only a label holder trains alone, for all rows
        return difference(own, others, metric)
    return _judged([_over_clients(gains) for gains in by_seed.values()], metric, _data(own))


def _over_clients(gains: Sequence[Sample]) -> Sample:
    rows = [each.rows for each in gains]
    if len(gains) > 1:  # a client with one positive row must not cost all others their interval
        gains = [each._replace(shifts=np.nan_to_num(each.shifts)) for each in gains]
    return average(gains, rows)._replace(rows=sum(rows))


def _judged(gains: Sequence[Sample], metric: str, data: DataSummary) -> Difference:
    """gains: one for each seed."""
    if data.split == "time":
        return _tested(on_fixed_rows(gains), gains, len(gains))
    return _over_splits(gains, metric, data)


def _over_splits(samples: Sequence[Sample], metric: str, data: DataSummary) -> Difference:
    is_share = metric in MEASURES and not MEASURES[metric].is_error
    step = 1 / fmean(each.rows for each in samples) if is_share else 0
    test_share = data.test_rows / (data.train_rows + data.valid_rows)
    return paired_test([each.value for each in samples], test_share, step)


def _tested(spread: Spread, gains: Sequence[Sample], seeds: int) -> Difference:
    if not spread.error:
        is_tie = all(each.value == 0 and each.blocks > 1 for each in gains)
        return Difference(spread.mean, seeds, p_value=1.0 if is_tie else None, is_tie=is_tie)
    return Difference(spread.mean, seeds, spread.margin, spread.p_value)


def _gain(own: Sample, other: Sample, metric: str) -> Sample:
    # Only the squares of the shifts count, so they need no sign.
    value, blocks = gain(own.value, other.value, metric), min(own.blocks, other.blocks)
    return Sample(value, own.shifts - other.shifts, blocks, own.rows)


def _data(records: Records) -> DataSummary:
    return next(iter(records.values())).data


def _sample(record: Record, metric: str, kind: str, name: Sequence[str] = ()) -> Sample | None:
    part = record.parts_by_name.get((kind, *name))
    if kind == "all":
        scores, rows = record.scores, float(record.data.test_rows)
    elif kind == "client":
        scores = own[client] if (client := int(name[0])) < len(own := record.client_scores) else {}
        rows = scores.get("test_rows", 0)
    else:
        scores, rows = (part.scores, part.rows) if part else ({}, 0)
        if kind == "site" and metric in _BY_CLASS and (share := scores.get("observed_share")):
            rows *= 4 * share * (1 - share)  # as many rows of equally common classes
    return Sample(scores[metric], *_shifts(part, metric), rows) if metric in scores else None


def _sites(record: Record, metric: str) -> dict[str, Sample]:
    names = (part.name for part in record.parts if part.kind == "site")
    return {name[0]: found for name in names if (found := _sample(record, metric, "site", name))}


def _shifts(part: PartScores | None, metric: str) -> tuple[np.ndarray, int]:
    if part is None or metric not in part.shifts:
        return np.full(BLOCKS, np.nan), 0
    return np.array(part.shifts[metric], float) * math.sqrt(1 - 1 / part.blocks), part.blocks


def _range(metric: str) -> Interval:
    if metric in _UNBOUNDED:
        return -math.inf, math.inf
    if metric in (*_ERRORS, "brier"):
        return 0.0, math.inf
    return -math.inf if metric == "r2" else 0.0, 1.0


def _around(mean: float, margin: float | None, metric: str) -> Interval | None:
    least, most = _range(metric)
    return (max(mean - margin, least), min(mean + margin, most)) if margin else None


def _bounded(spread: Spread, metric: str) -> Estimate:
    """Near its bound, a score varies less. So the interval is symmetric in its log or log-odds."""
    mean, (least, most) = spread.mean, _range(metric)
    if not spread.error or not least < mean < most or metric in _UNBOUNDED:
        return Estimate(mean, _around(mean, spread.margin, metric))
    steps = np.array([-spread.margin, spread.margin])
    if math.isinf(most):
        ends = mean * np.exp(steps / mean)
    elif math.isinf(least):
        ends = most - (most - mean) * np.exp(-steps / (most - mean))
    else:
        ends = special.expit(special.logit(mean) + steps / (mean * (1 - mean)))
    return Estimate(mean, (float(ends[0]), float(ends[1])))
