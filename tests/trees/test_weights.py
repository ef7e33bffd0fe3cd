from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from fedtab.data.schema import Rows
from fedtab.features.cuts import agree_on_cuts
from fedtab.trees.client import TreeClient
from fedtab.trees.forest.sampling import bootstrap_weights
from tests.federations import connect, federate
from tests.tables import make_table
from tests.trees.forest.test_forest import numeric_table
from tests.trees.training import TASKS, details_of, losses, started, train, without_validation

each_task = pytest.mark.parametrize("classes", TASKS)
SMALL = {"rounds": 3, "depth": 3, "bins": 8}


def weighted(schema, rows, weight):
    return replace(schema, weight="w"), replace(rows, weight=weight.astype(np.float64))


def with_and_without_repeats(classes, name, clients, **changes):
    """Return the models and losses from whole weights, and from as many copies of each row."""
    schema, rows = make_table(200, classes)
    weight = np.random.default_rng(0).integers(1, 4, 200) + 30 * (rows.features[:, 0] > 1)
    repeated = rows.take(rows.row_id.repeat(weight))
    for table in (weighted(schema, rows, weight), (schema, repeated)):
        cohort = federate(*table, table[1].row_id % next(clients))
        model, progress = train(name, cohort, **SMALL | changes)
        yield model, losses(progress)


@each_task
@pytest.mark.parametrize(
    ("clients", "changes"),
    [
        ((5, 1), {"min_child_weight": 9}),
        ((3, 4), {"secure_aggregation": True, "remote": True}),
        ((2, 1), {"column_share": 0.5, "remote": True}),
        ((3, 3), {"algorithm": "bagging"}),
    ],
    ids=str,
)
def test_whole_weights_are_repeated_rows_in_boosting(classes, clients, changes):
    (model, history), (expected, expected_history) = with_and_without_repeats(
        classes, "gbdt", iter(clients), **changes
    )
    arrays = model.arrays()
    assert arrays.pop("target_rows")[0] == 180
    np.testing.assert_equal(arrays, expected.arrays())
    assert history == expected_history


@pytest.mark.parametrize(("classes", "algorithm"), [(4, "histogram"), (0, "bagging")])
def test_whole_weights_are_repeated_rows_in_xgboost_up_to_rounding(classes, algorithm):
    (model, history), (expected, expected_history) = with_and_without_repeats(
        classes, "xgb", iter((3, 3)), algorithm=algorithm, min_child_weight=9
    )
    np.testing.assert_equal(model.binning.arrays(), expected.binning.arrays())
    np.testing.assert_allclose(history, expected_history, rtol=1e-4)


@each_task
@pytest.mark.parametrize("name", ["gbdt", "rf"])
@pytest.mark.parametrize(("low", "high"), [(-1, 4.7), (-9, 9)])
def test_any_weights_give_one_model_for_every_division_and_weigh_the_loss(name, classes, low, high):
    schema, rows = make_table(200, classes)
    schema, rows = weighted(schema, rows, 10 ** np.random.default_rng(0).uniform(low, high, 200))
    model, progress = train(name, federate(schema, rows, rows.row_id * 0), **SMALL)
    for changes in ({}, {"secure_aggregation": True}):
        other = train(name, federate(schema, rows, rows.row_id % 3), True, **SMALL | changes)
        np.testing.assert_equal(other[0].arrays(), model.arrays())
        assert losses(other[1]) == losses(progress)

    valid, best = rows.take(rows.row_id % 10 == 9), progress.history[progress.best_round - 1]
    predicted = model.predict(valid.features)
    if classes:
        loss = log_loss(valid.target, predicted, sample_weight=valid.weight, labels=range(classes))
        assert best.valid_loss == pytest.approx(loss, rel=0.05 if name == "rf" else 1e-6)
    errors = (
        predicted.argmax(axis=1) == valid.target if classes else (predicted - valid.target) ** 2
    )
    assert best.valid_score == pytest.approx(np.average(errors, weights=valid.weight))


@each_task
@pytest.mark.parametrize("factor", [1e-6, 1e4, 1e8])
def test_the_size_of_the_weights_matters_only_against_the_penalties(classes, factor):
    schema, rows = numeric_table(300, classes)
    weight, predictions = np.random.default_rng(0).uniform(0.1, 9, 300), []
    for size in (1, factor):
        cohort = without_validation(*weighted(schema, rows, size * weight))
        changes = {"l2": size, "min_child_weight": min(10 * size, 1e9), "rounds": 2, "depth": 2}
        predictions.append(train("gbdt", cohort, **changes)[0].predict(rows.features))
    np.testing.assert_allclose(*predictions, rtol=1e-3)


@each_task
def test_a_forests_tree_is_scikit_learns_with_the_same_weights(classes):
    schema, rows = numeric_table(1000, classes)
    weight = np.random.default_rng(0).lognormal(5, 1, 1000)
    changes = {"rounds": 1, "depth": 3, "column_share": 1, "min_leaf_rows": 20}
    model, _ = train("rf", without_validation(*weighted(schema, rows, weight)), **changes)
    drawn = weight / weight.mean() * bootstrap_weights(0, 1, rows.row_id)
    kind = DecisionTreeClassifier if classes else DecisionTreeRegressor
    tree = kind(max_depth=3, min_weight_fraction_leaf=20 / drawn.sum(), random_state=0)
    tree.fit(rows.features, rows.target, drawn)
    features = rows.features[drawn > 0]
    expected = (tree.predict_proba if classes else tree.predict)(features)
    np.testing.assert_allclose(model.predict(features), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("algorithm", ["histogram", "bagging"])
def test_weights_too_small_for_the_penalties_are_warned_of(algorithm):
    cohort, found = without_validation(*weighted(*make_table(200), np.full(200, 1 / 200))), []
    for penalty in (1, 1 / 200):
        changes = {"l2": penalty, "min_child_weight": penalty, "algorithm": algorithm}
        with started("gbdt", cohort, **SMALL | changes) as training:
            training.run()
            is_warned = "average 0.005" in "".join(details_of(training).get("warnings", ()))
            found.append((is_warned, len(training.learner.trees[0].child) > 1))
    assert found == [(True, False), (False, True)]


def test_a_heavy_row_is_still_one_row_whose_value_must_stay_unknown():
    schema, rows = make_table(4)
    features = np.float32([1.2345, 1.2346, 700, 700])[:, None].repeat(5, axis=1)
    rows = Rows(features, rows.target, rows.row_id)
    cohort = without_validation(*weighted(schema, rows, np.array([5000, 5000, 1, 1])))

    def cuts(fewest_rows):
        clients = connect(cohort, TreeClient)[0].clients
        return agree_on_cuts(clients, [0], 4, 8, fewest_rows)[0][1]

    assert (len(cuts(0)), len(cuts(3))) == (2, 1)
