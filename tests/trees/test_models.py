"""What holds for F-GBDT, F-RF and F-XGB alike."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pydantic
import pytest
from sklearn.metrics import log_loss

from fedtab.data.schema import Column, Rows, Schema
from fedtab.errors import FedtabError
from fedtab.federation.rounds import run_rounds
from fedtab.settings.base import Schedule
from tests.federations import federate
from tests.tables import make_table
from tests.trees.training import (
    MODELS,
    TASKS,
    losses,
    module_of,
    resume,
    settings_of,
    started,
    state_of,
    through_a_file,
    train,
    without_validation,
)

each_model = pytest.mark.parametrize("name", MODELS)
each_task = pytest.mark.parametrize("classes", TASKS)


def divisions(rows):
    """Owners of the rows: iid for 3 and 50 clients, label-skewed, one class, quantity-skewed."""
    rng = np.random.default_rng(1)
    label = rows.target if rows.target.dtype == np.int64 else rows.target.argsort().argsort() // 100
    shares = rng.dirichlet([0.5] * 3, label.max() + 1)
    yield rng.integers(0, 3, len(rows)), 3
    yield rng.integers(0, 50, len(rows)), 50
    yield np.array([rng.choice(3, p=shares[k]) for k in label]), 3
    yield label, label.max() + 1
    yield rng.choice(50, len(rows), p=rng.dirichlet([0.5] * 50)), 50


@each_model
@each_task
def test_every_division_of_the_rows_gives_the_same_model(name, classes):
    schema, rows = make_table(classes=classes)
    unseen = make_table(classes=classes, seed=1)[1].features
    pooled, pooled_progress = train(name, federate(schema, rows, np.zeros(len(rows), int)))
    for owner, clients in divisions(rows):
        model, progress = train(name, federate(schema, rows, owner, clients=clients))
        np.testing.assert_array_equal(model.predict(unseen), pooled.predict(unseen))
        assert losses(progress) == losses(pooled_progress)


@each_model
@each_task
def test_validation_describes_the_saved_model(name, classes):
    schema, rows = make_table(classes=classes)
    model, progress = train(name, federate(schema, rows, rows.row_id % 3), rounds=25)
    restored = module_of(name).restore(through_a_file(model.arrays()), schema, settings_of(name))
    is_valid = rows.row_id % 10 == 9
    valid = rows.take(is_valid)
    predicted, best = restored.predict(valid.features), progress.history[progress.best_round - 1]
    np.testing.assert_array_equal(predicted, model.predict(valid.features))
    assert predicted.dtype == np.float64
    assert restored.predict(valid.features[:0]).shape == (0, *predicted.shape[1:])
    if classes:
        assert best.valid_loss == pytest.approx(log_loss(valid.target, predicted))
        assert best.valid_score == np.mean(predicted.argmax(axis=1) == valid.target) > 0.7
    else:
        error = np.mean((predicted - valid.target) ** 2)
        assert best.valid_score == pytest.approx(error)
        assert best.valid_loss == pytest.approx(error / rows.target[~is_valid].var())
        assert best.valid_loss < 0.25


@each_model
@each_task
def test_resuming_changes_nothing(name, classes):
    schema, rows = make_table(classes=classes)
    cohort = federate(schema, rows, rows.row_id % 3)
    with started(name, cohort) as whole:
        first = whole.learner
        for number in range(1, 5):
            first.train_round(number)
            if number == 2:
                first.keep()
                kept = first.model().predict(rows.features)
        with started(name, cohort) as resumed:
            resume(resumed, state_of(whole))
            second = resumed.learner
            np.testing.assert_array_equal(second.model().predict(rows.features), kept)
            for number in range(5, 9):
                assert second.train_round(number) == first.train_round(number)
            first.keep()
            second.keep()
            final = first.model().predict(rows.features)
            np.testing.assert_array_equal(second.model().predict(rows.features), final)
            assert not np.array_equal(final, kept)


@each_model
def test_validation_rows_do_not_shape_the_trees(name):
    schema, rows = make_table(classes=0)
    is_valid = rows.row_id % 10 == 9
    changed = rows.take(rows.row_id)
    changed.features[is_valid, :3] *= 50
    changed.target[is_valid] = -1e6
    predictions = []
    for table in (rows, changed):
        cohort = federate(schema, table, rows.row_id % 3)
        with started(name, cohort) as training:
            run_rounds(training.learner, training.clients, Schedule(3, keep_last=True))
            predictions.append(training.learner.model().predict(rows.features))
    np.testing.assert_array_equal(*predictions)


@each_model
def test_a_stump_finds_a_subset_of_categories_and_a_side_for_gaps(name):
    codes = np.tile([*range(8), np.nan], 40).astype(np.float32)
    numbers = np.tile([-2, -1, 1, 2, np.nan], 72).astype(np.float32)
    cases = [
        (Column("x", tuple("abcdefgh")), codes, np.isin(codes, [1, 4, 6]) | np.isnan(codes)),
        (Column("x"), numbers, numbers > 1),
        (Column("x"), numbers, ~(numbers <= 1)),
        (Column("x"), numbers * 0, np.isnan(numbers)),
    ]
    for column, values, label in cases:
        rows = Rows(values[:, None], label.astype(np.int64), np.arange(len(label)))
        cohort = without_validation(Schema((column,), "y", ("no", "yes")), rows)
        model, _ = train(name, cohort, rounds=1, depth=1)
        share = model.predict(rows.features)[:, 1]
        assert share[label].min() > share[~label].max()


@each_model
def test_a_class_and_a_category_without_training_rows_and_too_many_categories(name):
    codes = np.concatenate([np.tile([500, 700], 200), np.arange(400)])
    target = (codes == 500).astype(np.int64) * 2
    rows = Rows(codes[:, None].astype(np.float32), target, np.arange(len(codes)))
    schema = Schema((Column("x", tuple(map(str, range(1000)))),), "y", ("a", "absent", "c"))
    model, _ = train(name, without_validation(schema, rows), rounds=20)
    predicted = model.predict(np.array([[500], [700], [399], [999], [np.nan]], np.float32))
    np.testing.assert_allclose(predicted.sum(axis=1), 1)
    assert predicted[:3].argmax(axis=1).tolist() == [2, 0, 0]
    assert predicted[:, 1].max() < 0.01
    np.testing.assert_array_equal(predicted[3], predicted[4])


@each_model
def test_one_training_row_and_no_varying_column(name):
    schema, rows = make_table(rows=6, classes=0)
    cohort = federate(schema, rows, rows.row_id % 3, is_valid=rows.row_id != 4)
    model, progress = train(name, cohort, rounds=8)
    assert not progress.diverged
    np.testing.assert_array_equal(model.predict(rows.features), np.full(6, rows.target[4]))


@each_model
@pytest.mark.parametrize("categories", [None, ("never",)])
def test_a_table_of_gaps_predicts_the_class_shares(name, categories):
    rows = Rows(np.full((900, 1), np.nan, np.float32), np.arange(900) // 600, np.arange(900))
    schema = Schema((Column("x", categories),), "y", ("a", "b"))
    model, _ = train(name, without_validation(schema, rows))
    np.testing.assert_allclose(model.predict(rows.features[:1]), [[2 / 3, 1 / 3]], atol=0.03)


@pytest.mark.parametrize(
    ("name", "algorithm"),
    [*((name, "histogram") for name in MODELS), ("gbdt", "bagging"), ("xgb", "bagging")],
)
def test_a_single_class_is_certain_and_costs_no_loss(name, algorithm):
    schema, rows = make_table(60, classes=1)
    cohort = federate(schema, rows, rows.row_id % 3)
    model, progress = train(name, cohort, rounds=2, algorithm=algorithm)
    restored = module_of(name).restore(model.arrays(), schema, settings_of(name))
    np.testing.assert_array_equal(restored.predict(rows.features), np.ones((60, 1)), strict=True)
    assert losses(progress) == [(0, 1)] * 2


@each_model
def test_no_training_row_is_refused(name):
    schema, rows = make_table(rows=6)
    with pytest.raises(FedtabError, match="No client has a training row"):
        train(name, federate(schema, rows, rows.row_id % 3, is_valid=np.ones(6, bool)))


@pytest.mark.parametrize("name", ["gbdt", "xgb"])
@pytest.mark.parametrize("classes", [2, 0])
def test_an_absurd_learning_rate_diverges_even_without_validation(name, classes):
    cohort = without_validation(*make_table(classes=classes))
    with started(name, cohort, rounds=20, learning_rate=1e300) as training:
        assert training.run().diverged


@pytest.mark.parametrize(
    ("array", "value"), [("tree_columns", 99), ("tree_children", 10**6), ("tree_children", 0)]
)
def test_a_damaged_tree_is_refused(array, value):
    schema, rows = make_table()
    arrays = train("gbdt", without_validation(schema, rows))[0].arrays()
    arrays[array][1] = value
    with pytest.raises(FedtabError, match="damaged"):
        module_of("gbdt").restore(arrays, schema, settings_of("gbdt"))


@each_model
def test_an_unknown_setting_is_refused_by_name(name):
    with pytest.raises(pydantic.ValidationError, match="bagging"):
        settings_of(name, bagging=1)


@pytest.mark.parametrize(
    ("name", "unwanted"),
    [
        ("gbdt", {"torch", "xgboost", "pandas", "sklearn", "fedtab.trees.forest"}),
        ("rf", {"torch", "xgboost", "pandas", "sklearn", "fedtab.trees.boosting"}),
        ("xgb", {"torch", "numba", "fedtab.trees.boosting", "fedtab.trees.forest"}),
    ],
)
def test_a_job_imports_only_its_own_libraries(name, unwanted):
    script = f"""
import sys
from tests.federations import federate
from tests.tables import make_table
from tests.trees.training import resume, started, state_of, through_a_file
from tests.trees.training import train
schema, rows = make_table()
train({name!r}, federate(schema, rows, rows.row_id % 3))[0].predict(rows.features)
print(*sys.modules)
"""
    root = Path(__file__).parents[2]
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True).split()
    assert module_of(name).__name__ in loaded
    assert not {*unwanted, "cryptography"} & set(loaded)
