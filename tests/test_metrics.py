import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from fedtab.metrics import score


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
            "auc": metrics.roc_auc_score(truth, confidence, multi_class="ovr"),
        }
    )


@given(st.integers(0, 999))
def test_regression_scores_equal_scikit_learns(seed):
    pair = np.random.default_rng(seed).normal(100, 5, (2, 30))
    expected = {"mse": metrics.mean_squared_error(*pair), "r2": metrics.r2_score(*pair)}
    assert score(*pair) == pytest.approx(expected)


def test_undefined_scores_are_left_out():
    assert score(np.array([1, 1]), np.array([[0.2, 0.8], [0.6, 0.4]])) == {"accuracy": 0.5}
    assert score(np.array([3.0, 3.0]), np.array([3.0, 5.0])) == {"mse": 2.0}
