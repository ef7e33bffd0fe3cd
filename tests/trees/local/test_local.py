import subprocess
import sys

import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

from fedtab.data.schema import Column, Rows, Schema
from fedtab.federation.clients import Traffic
from fedtab.trees.local.schemes import SCHEMES
from fedtab.trees.xgboost.matrix import as_matrix
from tests.federations import federate
from tests.tables import make_table
from tests.trees.training import (
    TASKS,
    losses,
    module_of,
    resume,
    settings_of,
    started,
    state_of,
    train,
    without_validation,
)

each_type = pytest.mark.parametrize("name", ["gbdt", "xgb"])
each_scheme = pytest.mark.parametrize("scheme", SCHEMES)
each_task = pytest.mark.parametrize("classes", TASKS)


def train_local(name, cohort, scheme, **changes):
    return train(name, cohort, algorithm=scheme, **changes)


def skewed(rows):
    """Clients 0, 2 and 3 differ in size and lack classes. Client 1 has no row."""
    rank = (rows.target + rows.row_id % 7 / 100).argsort().argsort() / len(rows)
    return np.array([0, 2, 3])[np.searchsorted([0.2, 0.65], rank)]


def by_the_library(model, cohort, scheme, rounds, depth, rows):
    """The predictions of each scheme as it is defined, with nothing but `xgboost.train`."""
    objective, binning = model.objective, model.binning
    task = {1: "reg:squarederror", 2: "binary:logistic"}.get(len(objective.counts))
    options = {"objective": task or "multi:softprob", "max_depth": depth, "eta": 0.1, "nthread": 1}
    options |= {} if task else {"num_class": objective.outputs}
    parts = [shard.train for shard in cohort.shards if len(shard.train)]

    def matrix(part, margins, **more):
        bins = binning.apply(part.features)
        return as_matrix(xgboost.DMatrix, bins, binning.is_categorical, base_margin=margins, **more)

    def margins(part, boosters):
        zero = np.zeros((len(part), objective.outputs))
        total = zero + objective.intercept
        for weight, booster in boosters:
            step = booster.predict(matrix(part, zero), output_margin=True)
            total += weight * step.reshape(zero.shape)
        return total

    def boost(part, boosters, count=1):
        data = matrix(part, margins(part, boosters), label=objective.encode(part.target))
        return xgboost.train(options, data, count)

    joint = []
    if scheme == "fel":
        joint = [(len(part) / objective.rows, boost(part, [], rounds)) for part in parts]
    for number in range(rounds):
        if scheme == "bagging":
            joint += [(len(part) / objective.rows, boost(part, joint)) for part in parts]
        elif scheme == "cyclic":
            joint.append((1, boost(parts[number % len(parts)], joint)))
    return objective.predictions(objective.expected(margins(rows, joint).T))


@each_scheme
@each_task
def test_xgb_is_the_library_also_when_clients_lack_classes_or_rows(scheme, classes):
    schema, rows = make_table(classes=classes)
    cohort = federate(schema, rows, skewed(rows), np.zeros(len(rows), bool))
    model, _ = train_local("xgb", cohort, scheme, rounds=4, depth=3)
    expected = by_the_library(model, cohort, scheme, 4, 3, rows)
    np.testing.assert_allclose(model.predict(rows.features), expected, rtol=1e-5)
    assert len(model.trees) == 4 * model.objective.outputs * (1 if scheme == "cyclic" else 3)


@each_scheme
@each_task
def test_gbdt_agrees_with_the_library_where_every_node_sees_every_value(scheme, classes):
    rng = np.random.default_rng(0)
    features = rng.integers(0, 3, (1500, 3)).astype(np.float32)
    signal = features @ [1.0, -0.6, 0.3] + rng.normal(size=1500)
    cuts = np.quantile(signal, np.arange(1, classes) / max(classes, 1))
    rows = Rows(features, np.searchsorted(cuts, signal) if classes else signal, np.arange(1500))
    schema = Schema(tuple(map(Column, "abc")), "y", tuple(map(str, range(classes))))
    cohort = federate(schema, rows, skewed(rows), np.zeros(len(rows), bool))
    model, _ = train_local("gbdt", cohort, scheme, rounds=4, depth=2)
    expected = by_the_library(model, cohort, scheme, 4, 2, rows)
    np.testing.assert_allclose(model.predict(features), expected, rtol=1e-4, atol=1e-6)


@each_scheme
@each_task
def test_one_client_gives_plain_boosting(scheme, classes):
    schema, rows = make_table(classes=classes)
    plain, plain_progress = train("gbdt", federate(schema, rows, 0 * rows.row_id))
    model, progress = train_local("gbdt", federate(schema, rows, 0 * rows.row_id), scheme)
    np.testing.assert_array_equal(model.predict(rows.features), plain.predict(rows.features))
    assert losses(progress) == losses(plain_progress)


@each_type
@each_scheme
def test_every_class_is_predicted(name, scheme):
    schema, rows = make_table(classes=3)
    model, _ = train_local(name, without_validation(schema, rows, clients=2), scheme, rounds=4)
    chosen = model.predict(rows.features).argmax(axis=1)
    assert all((chosen[rows.target == k] == k).mean() > 0.7 for k in range(3))


@each_type
@each_scheme
def test_a_resumed_run_and_a_stored_model_change_nothing(name, scheme):
    schema, rows = make_table(classes=3)
    cohort = federate(schema, rows, skewed(rows))
    with started(name, cohort, algorithm=scheme, depth=3) as whole:
        for number in (1, 2):
            whole.learner.train_round(number)
        state = state_of(whole)
        expected = [whole.learner.train_round(number) for number in (3, 4, 5)]
    with started(name, cohort, algorithm=scheme, depth=3) as resumed:
        resume(resumed, state)
        assert [resumed.learner.train_round(number) for number in (3, 4, 5)] == expected
        resumed.learner.keep()
        model = resumed.learner.model()
    stored = module_of(name).restore(model.arrays(), schema, settings_of(name, algorithm=scheme))
    valid = rows.take(rows.row_id % 10 == 9)
    truths = stored.predict(valid.features)[np.arange(len(valid)), valid.target]
    assert -np.log(truths).mean() == pytest.approx(expected[-1].loss)


@pytest.mark.parametrize(("scheme", "senders"), [("bagging", 3), ("cyclic", 1), ("fel", 3)])
def test_a_round_is_one_round_trip_for_the_new_trees_and_one_to_validate(scheme, senders):
    cohort = without_validation(*make_table(), clients=3)
    with started("gbdt", cohort, algorithm=scheme, depth=1) as training:
        training.learner.train_round(1)
        traffic = training.clients.traffic = Traffic()
        training.learner.train_round(2)
    stump, gain, validation = 3 * 4 + (4 + 32) + 2 * 4, 4, 6 * 8
    assert traffic.bytes_up == senders * (stump + gain) + 3 * validation
    assert traffic.bytes_down == 3 * senders * stump
    assert (traffic.round_trips, traffic.messages) == (2, 2 * senders + 2 * 3)


def test_a_cycle_that_ends_early_is_reported():
    with started("gbdt", without_validation(*make_table()), algorithm="cyclic") as training:
        learner, warned = training.learner, []
        for number in (1, 2, 3):
            learner.train_round(number)
            learner.keep()
            warned.append("warnings" in learner.details())
    assert warned == [True, True, False]


@each_type
@each_scheme
@each_task
def test_an_absurd_learning_rate_diverges(name, scheme, classes):
    cohort = without_validation(*make_table(classes=classes))
    assert train_local(name, cohort, scheme, learning_rate=1e300)[1].diverged


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    owner=st.lists(st.integers(0, 5), min_size=1, max_size=12),
    gaps=st.lists(st.booleans(), min_size=5, max_size=5),
    classes=st.sampled_from(TASKS),
    scheme=st.sampled_from(list(SCHEMES)),
    name=st.sampled_from(["gbdt", "xgb"]),
)
def test_tiny_clients_with_empty_columns_give_sound_trees(owner, gaps, classes, scheme, name):
    schema, rows = make_table(len(owner), classes)
    rows.features[np.ix_(np.equal(owner, owner[0]), gaps)] = np.nan
    cohort = federate(schema, rows, owner)
    model, progress = train_local(name, cohort, scheme, rounds=3, min_child_weight=0)
    assert not progress.diverged
    assert all(tree.is_sound(len(model.binning.columns)) for tree in model.trees)
    assert np.isfinite(model.predict(rows.features)).all()


def test_a_gbdt_job_does_not_load_xgboost():
    code = "import sys, fedtab.trees.local.gbdt; sys.exit('xgboost' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
