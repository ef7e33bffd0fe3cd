from dataclasses import dataclass, field, replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import inspection
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import brier_score_loss

from fedtab.data.schema import Column, Rows, Schema
from fedtab.explain import permutation, server
from fedtab.explain.client import ImportanceClient
from fedtab.explain.permutation import find_quantiles, sort_keys
from fedtab.federation.client import Agent, Cohort, Shard, in_process
from fedtab.federation.clients import Remote
from fedtab.federation.learner import Federation, PersonalModels
from fedtab.runs.client.serving import Serving
from fedtab.runs.explanations import Explanation
from tests.federations import Wire, each_alone
from tests.tables import make_table

FORMULAS = {}  # a model travels as its place here


@dataclass
class Formula:
    function: object
    seen: list = field(default_factory=list)

    def predict(self, features):
        self.seen.append(features)
        return self.function(features)

    def arrays(self):
        FORMULAS[id(self)] = self
        return {"place": np.array(id(self))}


def permutation_importance(model, schema, clients, seed, remote=False):
    def parts(cohort):
        serving = Serving(cohort, lambda arrays: FORMULAS[int(arrays["place"])], None)
        return ImportanceClient(serving), serving

    shards = [Shard(rows.take(np.arange(0)), rows) for rows in clients]
    cohort = Cohort(schema, shards, range(len(shards)), len(shards), seed)
    if remote:
        handle = Remote([Wire(Agent(*parts(own))) for own in each_alone(cohort)])
    else:
        handle = in_process(*parts(cohort))
    found = server.measure(Explanation("", {}), Federation(schema, handle, seed), model, False)
    return None if found.reason else (np.array(found.importances["permutation"]), found.swaps)


def first_column():
    return Formula(lambda features: features[:, 0].astype(float))


def table_of(features, target):
    features = np.array(features, np.float32)
    schema = Schema(tuple(Column(f"x{k}") for k in range(features.shape[1])), "y")
    return schema, Rows(features, np.array(target, float), np.arange(len(features)))


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_it_agrees_with_scikit_learn(classes, remote):
    schema, rows = make_table(800, classes)
    train, valid = rows.take(rows.row_id < 400), rows.take(rows.row_id >= 400)
    kind = RandomForestClassifier if classes else RandomForestRegressor
    forest = kind(5, max_depth=5, random_state=0).fit(train.features, train.target)

    def skill(forest, features, target):
        shares = np.tile(np.bincount(target) / len(target), (len(target), 1))
        loss = brier_score_loss(target, forest.predict_proba(features))
        return 1 - loss / brier_score_loss(target, shares)

    expected = inspection.permutation_importance(
        *(forest, valid.features, valid.target),
        scoring=skill if classes else "r2",
        n_repeats=10,
        random_state=0,
    )
    model = Formula(forest.predict_proba if classes else forest.predict)
    # Each client has its own range of the target, so its own rows would show too little.
    clients = [valid.take(own) for own in np.split(np.argsort(valid.target), [50, 250])]
    found, swaps = permutation_importance(model, schema, clients, 0, remote)
    assert swaps == 4000
    assert found[[0, 1, 4]].min() > 0.15
    # Both are means of ten shuffles: allow four standard errors of their difference.
    allowed = 4 * np.sqrt(2 / 10) * expected.importances_std
    assert (np.abs(found - expected.importances_mean) <= allowed + 1e-12).all()


@given(st.lists(st.integers(-9, 9), min_size=2, max_size=3, unique=True), st.integers(0, 99))
def test_few_rows_give_the_mean_over_all_swaps(values, seed):
    """Every ring of two or three rows has the same pairs, up to their order."""
    schema, rows = table_of([[value, -value] for value in values], values)
    found, _ = permutation_importance(first_column(), schema, [rows], seed)
    expected = np.mean([(a - b) ** 2 for a, b in permutations(values, 2)]) / np.var(values)
    np.testing.assert_allclose(found, [expected, 0], atol=5e-9)  # eight decimals are stored


def test_the_seed_alone_fixes_the_result():
    schema, rows = make_table(50, classes=0)
    once, again, other = (
        permutation_importance(first_column(), schema, [rows], seed)[0] for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(once, again)
    assert once[0] != other[0]


@pytest.mark.parametrize("remote", [False, True])
def test_a_personal_model_sees_only_its_own_clients_values(remote):
    values = [0, 1, 2, 100, 101, 200, 300, 301]
    schema, rows = table_of([[value] for value in values], values)
    clients = [rows.take(rows.target // 100 == client) for client in range(4)]
    models = [first_column(), first_column(), first_column(), None]
    found, _ = permutation_importance(PersonalModels(models), schema, clients, 0, remote)
    assert set(np.concatenate(models[0].seen).ravel()) == {0, 1, 2}
    assert set(np.concatenate(models[1].seen).ravel()) == {100, 101}
    assert not models[2].seen  # one row has nobody to swap with
    assert found[0] == pytest.approx((1 + 1 + 4 + 1 + 1) / 5 / np.var(values[:5]), abs=5e-9)


def test_a_wide_table_stays_within_the_budget(monkeypatch):
    monkeypatch.setattr(permutation, "MOST_CELLS", 2**22)
    features = np.random.default_rng(0).normal(size=(500, 300))
    schema, rows = table_of(features, features[:, 0])
    model = first_column()
    found, swaps = permutation_importance(model, schema, [rows], seed=0)
    assert swaps == 2**22 // 300**2
    assert sum(map(len, model.seen)) == swaps * 301
    assert found[0] > 1
    assert not found[1:].any()


def test_unused_and_constant_columns_cost_nothing(monkeypatch):
    schema, rows = table_of([[k, 7, np.nan, k] for k in range(20)], range(20))
    monkeypatch.setattr(server, "split_gain", lambda *_: np.array([1.0, 1.0, 1.0, 0.0]))
    model = first_column()
    _, swaps = permutation_importance(model, schema, [rows], 0)
    assert sum(map(len, model.seen)) == 2 * swaps  # as they are, and with the first column swapped


@pytest.mark.parametrize("classes", [0, 2])
def test_rows_that_can_show_nothing_give_no_importance(classes):
    schema, rows = make_table(20, classes)
    constant = replace(rows, target=rows.target[[0] * 20])
    for useless in (rows.take(rows.row_id < 0), rows.take(rows.row_id < 1), constant):
        assert permutation_importance(first_column(), schema, [useless], 0) is None


@given(st.lists(st.floats(width=32, allow_infinity=False), min_size=1, max_size=40))
def test_the_quantiles_of_few_rows_are_their_values(values):
    column = np.array(values, np.float32)
    keys = np.sort(sort_keys(column))
    found = find_quantiles(
        lambda asked: np.searchsorted(keys, asked, "right"), len(keys), np.zeros(1)
    )
    np.testing.assert_array_equal(found[0], np.sort(column))
