"""Intervals under `split: time` and `split: new-site`, against textbook cases and statsmodels."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects

from benchmarks import coverage
from fedtab.data.schema import Rows
from fedtab.report.statistics.intervals import client_gain, difference, score
from fedtab.report.statistics.spread import Sample, over_sites
from fedtab.runs.client.jackknife import own_parts
from fedtab.runs.record import DataSummary, Record

LATER = DataSummary("regression", "", 72, 8, 20, 0, 1, 0, [], [], "time", "2020")
ERRORS = np.random.default_rng(0).gamma(4, size=(2, 20))


def record_of(errors, seed=0):
    """With one row in each block, the jackknife of a mean is the t-test."""
    rows = Rows(np.empty((20, 0)), errors, np.arange(20), block=np.arange(20))
    (part,) = own_parts(0, rows, np.zeros(20))
    scores, parts = {"mae": errors.mean()}, [part, replace(part, kind="all", name=[])]
    record = Record("d", "iid", 1, "m", seed, "ok", LATER, "glm", {}, scores=scores, parts=parts)
    return replace(record, client_scores=[{"test_rows": 20, **scores}])


def site(value, variance, rows):
    return Sample(value, np.full(20, (variance / 20) ** 0.5), 20, rows)


@pytest.mark.parametrize("seeds", [1, 5])
def test_seeds_that_repeat_the_test_rows_add_no_certainty(seeds):
    own, other = ({seed: record_of(each, seed) for seed in range(seeds)} for each in ERRORS)
    expected = stats.ttest_rel(ERRORS[1], ERRORS[0])
    at_client = client_gain([(0, own[seed], other[seed]) for seed in own], "mae")
    for found in (difference(own, other, "mae"), at_client):
        assert found.p_value == pytest.approx(expected.pvalue, rel=1e-3)
        assert found.interval == pytest.approx(tuple(expected.confidence_interval()), rel=1e-3)
    low, high = score(own, "mae").interval
    margin = stats.sem(ERRORS[0]) * stats.t.ppf(0.975, 19) / ERRORS[0].mean()
    assert np.log([low, high]) == pytest.approx(
        np.log(ERRORS[0].mean()) + np.array([-1, 1]) * margin, rel=1e-3
    )


def test_a_lead_that_depends_on_the_seed_is_not_clear():
    other = {seed: record_of(ERRORS[0], seed) for seed in range(3)}
    own = {seed: record_of(ERRORS[0] * factor, seed) for seed, factor in enumerate((0.5, 1.2, 0.9))}
    assert difference({0: own[0]}, other, "mae").p_value < 0.001
    assert difference(own, other, "mae").p_value > 0.3
    assert difference(other, other, "mae").is_tie


def test_no_shifts_give_no_interval_rather_than_one_over_seeds():
    records = {seed: replace(record_of(own, seed), parts=[]) for seed, own in enumerate(ERRORS)}
    assert score(records, "mae").interval is None
    assert difference(records, {0: records[1], 1: records[1]}, "mae").p_value is None


def test_the_mean_over_sites_is_that_of_statsmodels():
    values, rows = np.array([0.7, 0.82, 0.91, 0.78, 0.85]), np.array([50, 400, 120, 900, 75])
    found = over_sites([{str(n): site(v, 0.2 / n, n) for v, n in zip(values, rows, strict=True)}])
    expected = combine_effects(values, 0.2 / rows, method_re="iterated", use_t=True, atol=1e-10)
    assert found.mean == pytest.approx(expected.mean_effect_re, rel=1e-6)
    assert found.margin == pytest.approx(np.ptp(expected.conf_int(use_t=True)[3]) / 2, rel=1e-4)


def test_with_exact_scores_a_new_site_has_the_usual_prediction_interval():
    values = np.random.default_rng(0).normal(size=8)
    found = over_sites([{str(k): site(value, 0, 100) for k, value in enumerate(values)}])
    expected = stats.t.ppf(0.975, 7) * values.std(ddof=1) * (1 + 1 / 8) ** 0.5
    assert found.new_site_margin == pytest.approx(expected, rel=0.01)


def test_sites_that_share_a_lucky_model_count_as_one():
    folds = [
        {f"{k}{n}": site(luck, 1e-6, 100) for n in range(9)} for k, luck in enumerate((1, 3, -0.5))
    ]
    assert over_sites([folds[0] | folds[1] | folds[2]]).p_value < 0.001
    found = over_sites(folds)
    assert found.p_value > 0.3
    assert found.new_site_margin >= found.margin


@pytest.mark.parametrize("scenario", coverage.SCENARIOS[1::2], ids=lambda each: each.title)
def test_the_simulation_of_coverage_runs(scenario):
    shares = coverage.measure(replace(scenario, repeats=8))
    assert shares["score"] > 0.5 > shares["false winners"]
    assert [*coverage.misses({"score": 0.91, "subgroup": 0.92, "false winners": 0.08}, 400)] == [
        "score",
        "false winners",
    ]
