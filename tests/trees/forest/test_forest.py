import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from fedtab.data.schema import Column, Rows, Schema
from fedtab.randomness import hash_keys
from fedtab.trees.forest import server
from fedtab.trees.forest.sampling import bootstrap_weights
from fedtab.trees.sampling import sample_columns
from tests.federations import federate
from tests.tables import make_table
from tests.trees.training import TASKS, losses, train, without_validation


def numeric_table(rows, classes, seed=0):
    """scikit-learn has no categories, so the colour counts as a number."""
    schema, table = make_table(rows, classes, seed)
    features = np.round(np.nan_to_num(table.features[:, [0, 1, 2, 4]]) / [1, 100, 1, 1], 1)
    schema = Schema(tuple(map(Column, "abcd")), "y", schema.classes)
    return schema, Rows(features.astype(np.float32), table.target, table.row_id)


@pytest.mark.parametrize("classes", TASKS)
def test_a_tree_is_scikit_learns_on_the_same_bootstrap(classes):
    schema, rows = numeric_table(2000, classes)
    changes = {"rounds": 1, "depth": 4, "column_share": 1, "min_leaf_rows": 20}
    model, _ = train("rf", without_validation(schema, rows, seed=3), **changes)
    drawn = rows.take(np.repeat(rows.row_id, bootstrap_weights(3, 1, rows.row_id)))
    kind = DecisionTreeClassifier if classes else DecisionTreeRegressor
    tree = kind(max_depth=4, min_samples_leaf=20, random_state=0).fit(drawn.features, drawn.target)
    expected = (tree.predict_proba if classes else tree.predict)(drawn.features)
    np.testing.assert_allclose(model.predict(drawn.features), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("classes", TASKS)
def test_the_forest_scores_as_scikit_learns(classes):
    schema, rows = numeric_table(1500, classes)
    _, test = numeric_table(4000, classes, seed=1)
    model, _ = train("rf", without_validation(schema, rows), rounds=60, depth=8, min_leaf_rows=1)
    kind = RandomForestClassifier if classes else RandomForestRegressor
    forest = kind(60, max_depth=8, max_features=2, random_state=0).fit(rows.features, rows.target)
    predicted = model.predict(test.features)
    if classes:
        score = np.mean(predicted.argmax(axis=1) == test.target)
    else:
        score = 1 - np.mean((predicted - test.target) ** 2) / test.target.var()
    assert score == pytest.approx(forest.score(test.features, test.target), abs=0.01)


def test_seven_different_trees_predict_all_of_seven_classes():
    target = np.arange(700) % 7
    features = target[:, None] + np.random.default_rng(0).random((700, 4)) / 2
    rows = Rows(features.astype(np.float32), target, np.arange(700))
    schema = Schema(tuple(map(Column, "abcd")), "y", tuple("1234567"))
    model, _ = train("rf", without_validation(schema, rows), rounds=7)
    assert len({(tree.column.tobytes(), tree.mask.tobytes()) for tree in model.trees}) == 7
    predicted = model.predict(rows.features)
    np.testing.assert_allclose(predicted.sum(axis=1), 1, rtol=1e-15)
    np.testing.assert_array_equal(predicted.argmax(axis=1), target)


def test_columns_are_drawn_anew_at_each_node():
    schema, rows = numeric_table(1000, classes=0)
    model, _ = train("rf", without_validation(schema, rows), rounds=30, column_share=0.25)
    assert {tree.column[0] for tree in model.trees} == {0, 1, 2, 3}
    assert all(len(set(tree.column[~tree.is_leaf])) > 1 for tree in model.trees)


def test_bootstrap_weights_are_independent_poisson_draws():
    row_id = np.arange(100_000)
    draws = np.array([bootstrap_weights(*key, row_id) for key in [(0, 1), (0, 2), (1, 1)]])
    shares = np.bincount(draws.ravel())[:6] / draws.size
    np.testing.assert_allclose(shares, stats.poisson(1).pmf(range(6)), atol=0.003)
    correlations = np.corrcoef([*draws, np.roll(draws[0], 1)])
    np.testing.assert_allclose(correlations, np.eye(4), atol=0.015)


def test_column_samples_are_uniform_and_belong_to_the_node():
    key = hash_keys(0, "columns", [1])
    samples = sample_columns(key, columns=10, count=3, places=np.arange(1, 10_001))
    assert (np.diff(samples) > 0).all()
    np.testing.assert_allclose(np.bincount(samples.ravel()), 3000, rtol=0.06)
    np.testing.assert_array_equal(sample_columns(key, 10, 3, np.array([77, 5])), samples[[76, 4]])


@pytest.mark.parametrize("column_share", [None, 1])
def test_trees_that_grow_together_are_those_that_grow_alone(column_share, monkeypatch):
    schema, rows = make_table(200, classes=3)
    cohort, changes = federate(schema, rows, rows.row_id % 3), {"column_share": column_share}
    together, progress = train("rf", cohort, rounds=12, depth=5, **changes)
    monkeypatch.setattr(server, "TREES_AT_ONCE", 1)
    alone, own_progress = train("rf", cohort, rounds=12, depth=5, **changes)
    np.testing.assert_equal(together.arrays(), alone.arrays())
    assert losses(progress) == losses(own_progress)
