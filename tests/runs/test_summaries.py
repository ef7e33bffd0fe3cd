"""Thresholds, curves, hidden groups and drift, as functions of sums."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

from fedtab.data.schema import Column, Schema
from fedtab.metrics import logistic, score_histogram
from fedtab.runs.decision import choose_threshold
from fedtab.runs.summaries import drift
from fedtab.runs.summaries.distribution import Distribution
from fedtab.runs.summaries.subgroups import are_shown


def forecast(seed, rows=200):
    """Few distinct probabilities, so that many tie, and each has a bin of its own."""
    rng = np.random.default_rng(seed)
    positive = logistic(rng.normal(-1, 1.5, rows).round(1) + 0.001)
    truth = np.append([0, 1], rng.random(rows - 2) < positive[2:]).astype(np.int64)
    return truth, positive, rng.lognormal(0, 1, rows)


def exact(truth, positive, weight=None):
    return Distribution.of_rows(truth, np.column_stack([1 - positive, positive]), weight)


@given(st.integers(0, 999), st.sampled_from([0.1, 0.5, 0.9, 0.95, 1.0]))
def test_each_rule_gives_the_best_point_of_scikit_learns_curve(seed, share):
    truth, positive, _ = forecast(seed)
    binned = Distribution.of_histograms(score_histogram(truth == 1, positive))
    false_rate, sensitivity, _ = metrics.roc_curve(truth, positive, drop_intermediate=False)

    def point(rule):
        is_flagged = positive >= (threshold := choose_threshold(rule, binned))
        assert binned.confusion(threshold).rows[:, 1].sum() == is_flagged.sum()
        return is_flagged[truth == 0].mean(), is_flagged[truth == 1].mean()

    first = np.flatnonzero(sensitivity >= share - 1e-12)[0]
    assert point({"sensitivity": share}) == pytest.approx((false_rate[first], sensitivity[first]))
    last = np.flatnonzero(1 - false_rate >= share - 1e-12)[-1]
    assert point({"specificity": share}) == pytest.approx((false_rate[last], sensitivity[last]))
    assert np.diff(point("balanced"))[0] == pytest.approx((sensitivity - false_rate).max())


def test_a_sensitivity_of_one_flags_a_case_that_the_model_rules_out():
    binned = Distribution.of_histograms(
        score_histogram(np.array([True, False]), np.array([0.0, 1]))
    )
    assert choose_threshold({"sensitivity": 1.0}, binned) == 0


@given(st.integers(0, 999))
def test_weighted_curves_equal_scikit_learns(seed):
    truth, positive, weight = forecast(seed)
    found = Distribution.from_json(exact(truth, positive, weight).to_json())
    roc = metrics.roc_curve(truth, positive, sample_weight=weight, drop_intermediate=False)
    np.testing.assert_allclose(found.roc(), roc[:2])
    precision, recall, _ = metrics.precision_recall_curve(truth, positive, sample_weight=weight)
    np.testing.assert_allclose(found.precision_recall(), [recall[-2::-1], precision[-2::-1]])
    cells = metrics.confusion_matrix(truth, positive >= 0.2, sample_weight=weight, normalize="all")
    assert found.confusion(0.2).per_thousand()["missed"] == pytest.approx(1000 * cells[1, 0])
    (benefit,), (of_all,) = found.net_benefit([0.2])
    assert benefit == pytest.approx(cells[1, 1] - cells[0, 1] / 4)
    assert of_all == pytest.approx(cells[1].sum() - cells[0].sum() / 4)


def test_the_interval_is_wilsons_and_covers_the_truth_under_weights():
    found = exact(*forecast(0)[:2]).confusion(0.3)
    expected = proportion_confint(found.rows[1, 1], found.rows[1].sum(), method="wilson")
    assert found.interval("sensitivity") == pytest.approx(expected)
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        positive, weight = np.where(rng.random(80) < 0.85, 0.9, 0.1), rng.lognormal(0, 1, 80)
        low, high = exact(np.ones(80, int), positive, weight).confusion(0.5).interval("sensitivity")
        covered += low <= 0.85 <= high
    assert 0.92 <= covered / 400 < 1


@given(st.lists(st.integers(0, 12), min_size=2, max_size=6))
def test_no_small_group_is_shown_or_follows_from_the_total(counts):
    counts = np.array(counts)
    is_shown = are_shown(counts, 5)
    assert (counts[is_shown] >= 5).all()
    assert not is_shown.any() or not 0 < counts[~is_shown].sum() < 5
    assert (counts[~is_shown] >= 5).sum() <= ((counts > 0) & (counts < 5)).any()


@pytest.mark.parametrize("rows", [1, 20, 2000])
def test_rows_like_the_training_rows_have_not_drifted(rows):
    rng = np.random.default_rng(0)
    schema = Schema((Column("skewed"), Column("fixed"), Column("kind", ("a", "b"))), "y")

    def draw(count, scale=1):
        skewed = np.where(rng.random(count) < 0.2, np.nan, scale * rng.exponential(1, count))
        columns = [skewed + 1 - scale, np.full(count, 0.1), rng.integers(0, 2, count)]
        return np.column_stack(columns).astype(np.float32)

    features = draw(3000)
    known = drift.summarise(
        drift.count_values(features, schema), drift.sum_values(features), schema
    )
    assert sum(bool(drift.drift_warnings(known, draw(rows), schema)) for _ in range(100)) <= 2
    (warning,) = drift.drift_warnings(known, draw(2000, scale=3), schema)
    assert "'skewed' has drifted: its standard deviation" in warning
