import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from fedtab.metrics import bin_probabilities, histogram_areas, score, score_histogram


@given(st.integers(2, 5), st.integers(0, 999))
def test_classification_scores_equal_scikit_learns(classes, seed):
    rng = np.random.default_rng(seed)
    truth = np.concatenate([np.arange(classes), rng.integers(0, classes, 40)])
    votes = rng.integers(1, 4, (len(truth), classes))  # few values, so many ties
    predicted = votes / votes.sum(axis=1, keepdims=True)
    confidence = predicted[:, 1] if classes == 2 else predicted
    assert score(truth, predicted) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, predicted.argmax(axis=1)),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted.argmax(axis=1)),
            "macro_f1": metrics.f1_score(truth, predicted.argmax(axis=1), average="macro"),
            "log_loss": metrics.log_loss(truth, predicted),
            "pr_auc": metrics.average_precision_score(truth, confidence),
            "auc": metrics.roc_auc_score(truth, confidence, multi_class="ovr"),
        }
    )


@given(st.integers(0, 999))
def test_regression_scores_equal_scikit_learns(seed):
    pair = np.random.default_rng(seed).normal(100, 5, (2, 30))
    expected = {"mse": metrics.mean_squared_error(*pair), "r2": metrics.r2_score(*pair)}
    expected["rmse"] = metrics.root_mean_squared_error(*pair)
    expected["mae"] = metrics.mean_absolute_error(*pair)
    assert score(*pair) == pytest.approx(expected)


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
    assert set(one_class) == {"accuracy", "balanced_accuracy", "macro_f1", "log_loss"}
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
