import numpy as np
import pytest
import xgboost

from fedtab.data.schema import Column, Rows, Schema
from fedtab.errors import DivergedError
from tests.tables import make_table
from tests.trees.training import TASKS, started, train, without_validation

OBJECTIVES = {
    0: {"objective": "reg:squarederror"},
    2: {"objective": "binary:logistic"},
    4: {"objective": "multi:softprob", "num_class": 4},
}


@pytest.mark.parametrize("name", ["gbdt", "xgb"])
@pytest.mark.parametrize(
    ("classes", "kinds", "l2", "weight"),
    [*((classes, "qqqqq", 2, 3) for classes in TASKS), (2, "qqqqc", 0, 0)],
)
def test_boosting_fits_the_training_rows_as_pooled_xgboost_does(name, classes, kinds, l2, weight):
    # With few distinct values both sides have the same candidate splits. Unseen rows may differ:
    # XGBoost has other rules for values that a node never saw.
    schema, rows = make_table(rows=1500, classes=classes)
    rows.features[:, :3] = np.round(rows.features[:, :3] / [1, 100, 1], 1)
    if "c" in kinds:  # XGBoost orders categories otherwise when there are gaps or penalties
        rows = rows.take(~np.isnan(rows.features[:, 4]))
    else:
        schema = Schema(tuple(map(Column, "abcde")), "y", schema.classes)
    rows = rows.take((rows.target != 1) | (rows.row_id % 3 == 0))  # so that the intercept matters
    changes = {"depth": 3, "learning_rate": 0.3, "l2": l2, "min_child_weight": weight}
    model, _ = train(name, without_validation(schema, rows), rounds=8, **changes)

    matrix = xgboost.DMatrix(
        rows.features, rows.target, feature_types=list(kinds), enable_categorical=True
    )
    parameters = {
        "max_depth": 3,
        "eta": 0.3,
        "lambda": l2,
        "min_child_weight": weight,
        "nthread": 1,
    }
    expected = xgboost.train(parameters | OBJECTIVES[classes], matrix, 8).predict(matrix)
    predicted = model.predict(rows.features)
    np.testing.assert_allclose(
        predicted[:, 1] if classes == 2 else predicted, expected, rtol=1e-5, atol=1e-5
    )


def test_an_extreme_target_does_not_overflow_the_sums():
    schema, rows = make_table(rows=20_000, classes=0)
    outlier = rows.features[:, 0] > 2
    rows = Rows(rows.features, np.where(outlier, 1e15, 0.0), rows.row_id)
    changes = {"learning_rate": 1, "l2": 0, "depth": 1}
    model, _ = train("gbdt", without_validation(schema, rows), rounds=1, **changes)
    predicted = model.predict(rows.features)
    for value in np.unique(predicted):
        assert value == pytest.approx(rows.target[predicted == value].mean(), abs=1e9)
    assert predicted.max() > 0.8e15


@pytest.mark.parametrize("remote", [False, True])
def test_growing_residuals_are_divergence_before_they_can_overflow(remote):
    cohort = without_validation(*make_table(classes=0))
    with started("gbdt", cohort, remote, learning_rate=100) as training:
        training.learner.train_round(1)
        with pytest.raises(DivergedError, match="residuals"):
            training.learner.train_round(2)
