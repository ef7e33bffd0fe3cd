from dataclasses import replace

import numpy as np
import pytest
import xgboost
from sklearn.tree import DecisionTreeClassifier

from fedtab.explain.gains import split_gain
from fedtab.trees.forest.sampling import bootstrap_weights
from fedtab.trees.xgboost.matrix import as_matrix
from fedtab.trees.xgboost.parameters import parameters
from tests.tables import make_table
from tests.trees.training import TASKS, module_of, settings_of, train, without_validation


def numeric_table(classes):
    """A constant column comes first, so that trees number the columns in their own way."""
    schema, rows = make_table(classes=classes)
    order = [3, 0, 1]
    schema = replace(schema, columns=tuple(schema.columns[column] for column in order))
    return schema, replace(rows, features=rows.features[:, order])


@pytest.mark.parametrize(("name", "classes"), [*(("gbdt", task) for task in TASKS), ("xgb", 4)])
def test_boosting_agrees_with_xgboosts_total_gain(name, classes):
    schema, rows = numeric_table(classes)
    changes = {"rounds": 3, "depth": 2} | ({"max_ranks": 1} if name == "xgb" else {})
    model, _ = train(name, without_validation(schema, rows), **changes)
    objective, binning = model.objective, model.binning
    label = objective.encode(rows.target)
    matrix = as_matrix(xgboost.DMatrix, binning.apply(rows.features), [False] * 2, label=label)
    booster = xgboost.train(parameters(settings_of("xgb", depth=2), objective, 1), matrix, 3)
    totals = booster.get_score(importance_type="total_gain")
    np.testing.assert_allclose(split_gain(model, 3), [0, totals["f0"], totals["f1"]], rtol=1e-4)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_forests_tree_agrees_with_scikit_learns_impurities(classes):
    schema, rows = numeric_table(classes)
    model, _ = train("rf", without_validation(schema, rows), rounds=1, depth=2, column_share=1)
    weights = bootstrap_weights(0, 1, rows.row_id)
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    tree.fit(model.binning.apply(rows.features), rows.target, sample_weight=weights)
    gain = split_gain(model, 3)
    np.testing.assert_allclose(gain / gain.sum(), [0, *tree.feature_importances_], rtol=1e-5)


def test_gains_survive_storing_and_a_model_without_them_has_none():
    schema, rows = make_table()
    model, _ = train("gbdt", without_validation(schema, rows))
    arrays, restore = model.arrays(), module_of("gbdt").restore
    gain = split_gain(restore(arrays, schema, settings_of("gbdt")), 5)
    assert gain.sum() == pytest.approx(sum(tree.gain.sum() for tree in model.trees))
    del arrays["tree_gains"]
    assert split_gain(restore(arrays, schema, settings_of("gbdt")), 5) is None
