import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM

from fedtab.metrics import (
    bin_probabilities,
    histogram_areas,
    log_odds,
    logistic,
    score,
    score_histogram,
)


@given(st.integers(2, 5), st.integers(0, 999), st.booleans())
def test_classification_scores_equal_scikit_learns(classes, seed, is_weighted):
    rng = np.random.default_rng(seed)
    truth = np.concatenate([np.arange(classes), rng.integers(0, classes, 40)])
    votes = rng.integers(1, 4, (len(truth), classes))  # few values, so many ties
    predicted = votes / votes.sum(axis=1, keepdims=True)
    confidence = predicted[:, 1] if classes == 2 else predicted
    weight = rng.lognormal(0, 2, len(truth)) if is_weighted else None
    choice, given = predicted.argmax(axis=1), {"sample_weight": weight}
    expected = {
        "accuracy": metrics.accuracy_score(truth, choice, **given),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, choice, **given),
        "macro_f1": metrics.f1_score(truth, choice, average="macro", **given),
        "log_loss": metrics.log_loss(truth, predicted, **given),
        "pr_auc": metrics.average_precision_score(truth, confidence, **given),
        "auc": metrics.roc_auc_score(truth, confidence, multi_class="ovr", **given),
        "brier": metrics.brier_score_loss(truth, confidence, **given),
    }
    scores = score(truth, predicted, weight)
    if classes == 2:
        expected["observed_share"] = np.average(truth, weights=weight)
        expected["predicted_share"] = np.average(confidence, weights=weight)
        scores = {name: value for name, value in scores.items() if "calibration" not in name}
    assert scores == pytest.approx(expected)


@given(st.integers(0, 999), st.booleans())
def test_regression_scores_equal_scikit_learns(seed, is_weighted):
    rng = np.random.default_rng(seed)
    pair, weight = rng.normal(100, 5, (2, 30)), rng.lognormal(0, 2, 30) if is_weighted else None
    expected = {
        "mse": metrics.mean_squared_error(*pair, sample_weight=weight),
        "r2": metrics.r2_score(*pair, sample_weight=weight),
        "rmse": metrics.root_mean_squared_error(*pair, sample_weight=weight),
        "mae": metrics.mean_absolute_error(*pair, sample_weight=weight),
    }
    assert score(*pair, weight) == pytest.approx(expected)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (3, 0.2), (-6, 2), (1, -1), (0, 1e-3)])
def test_the_calibration_slope_and_intercept_equal_those_of_statsmodels(shift, scale, is_weighted):
    rng = np.random.default_rng(0)
    real = rng.normal(-2, 1, 500)
    truth, margin = (rng.random(500) < logistic(real)).astype(np.int64), shift + scale * real
    weight = rng.lognormal(0, 1, 500) if is_weighted else None
    given = {"family": Binomial(), "var_weights": weight}
    line = GLM(truth, np.column_stack([np.ones(500), margin]), **given).fit(tol=1e-12)
    level = GLM(truth, np.ones((500, 1)), offset=margin, **given).fit(tol=1e-12)
    scores = score(truth, logistic(np.column_stack([-margin, margin])), weight)
    assert scores["calibration_slope"] == pytest.approx(line.params[1], rel=1e-6)
    assert scores["calibration_intercept"] == pytest.approx(level.params[0], abs=1e-6)


@pytest.mark.parametrize("positive", [[0.1, 0.2, 0.7, 0.9], [0.3] * 4, [0.0, 0.0, 1.0, 1.0]])
def test_classes_that_do_not_overlap_have_an_intercept_but_no_slope(positive):
    truth, positive = np.array([0, 0, 1, 1]), np.array(positive)
    scores = score(truth, np.column_stack([1 - positive, positive]))
    assert "calibration_slope" not in scores
    shifted = logistic(log_odds(positive) + scores["calibration_intercept"])
    assert shifted.mean() == pytest.approx(0.5)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_absent_classes_and_a_ruled_out_truth_are_scored_as_scikit_learn_does():
    truth, choice = np.array([0, 0, 1, 1]), np.array([0, 2, 1, 1])
    predicted = np.eye(4)[choice]
    scores = score(truth, predicted)
    assert scores["balanced_accuracy"] == metrics.balanced_accuracy_score(truth, choice)
    assert scores["macro_f1"] == pytest.approx(metrics.f1_score(truth, choice, average="macro"))
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(truth, predicted, labels=range(4)))


def test_undefined_scores_are_left_out():
    one_class = score(np.array([1, 1]), np.array([[0.2, 0.8], [0.6, 0.4]]))
    shares = {"brier", "observed_share", "predicted_share"}
    assert set(one_class) == {"accuracy", "balanced_accuracy", "macro_f1", "log_loss", *shares}
    assert one_class["accuracy"] == 0.5
    assert score(np.array([3.0, 3.0]), np.array([3.0, 5.0])) == {"mse": 2, "rmse": 2**0.5, "mae": 1}


@given(st.integers(0, 999), st.sampled_from([3, 30, 1000]))
def test_histograms_give_the_exact_areas_unless_a_bin_has_different_scores(seed, levels):
    rng = np.random.default_rng(seed)
    confidence = rng.integers(0, levels + 1, 300) / levels
    truth = np.append([0, 1], rng.random(298) < confidence[2:]).astype(np.int64)
    halves = (score_histogram(truth[k::2] == 1, confidence[k::2]) for k in (0, 1))
    expected = (
        metrics.roc_auc_score(truth, confidence),
        metrics.average_precision_score(truth, confidence),
    )
    assert histogram_areas(sum(halves)) == pytest.approx(expected, abs=1e-12)


@given(st.floats(1e-8, 1 - 1e-8))
def test_a_bins_probability_is_close_to_those_in_it(probability):
    (bins,) = score_histogram(np.array([True]), np.array([probability]))[1].nonzero()
    (middle,) = bin_probabilities(bins)
    assert abs(middle - probability) <= 0.00125 * min(probability, 1 - probability) + 1e-15
