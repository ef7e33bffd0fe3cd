"""The regression beside statsmodels and scikit-learn, and however its rows are divided."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss

from fedtab.data.schema import Column, Rows, Schema
from fedtab.glm import client, server
from fedtab.settings.glm import GlmSettings
from tests.federations import federate, start

TEXTBOOK = {"l2": 0, "encoding": "standard"}
WARDS = ("east", "north", "west")
COLUMNS = (Column("age"), Column("dose"), Column("ward", WARDS))
TERMS = [
    *("(intercept)", "age", "dose", "dose: (missing) vs mean"),
    *("ward: east vs north", "ward: west vs north", "ward: (missing) vs north"),
]


def table(classes, rows=500, seed=0):
    """One dose lies far out, where a network's encoding would tame it."""
    rng = np.random.default_rng(seed)
    age, dose = rng.integers(20, 90, rows), rng.normal(0.05, 0.02, rows)
    ward = rng.choice([0, 1, 2, np.nan], rows, p=[0.25, 0.4, 0.25, 0.1])
    risk = (age - 55) / 25 + (ward == 0) + 20 * dose + rng.logistic(size=rows)
    dose[rng.random(rows) < 0.1], dose[0] = np.nan, 0.3
    target = 100 + 3 * risk
    if classes:
        target = np.digitize(risk, np.quantile(risk, np.arange(1, classes) / classes))
    features = np.column_stack([age, dose, ward]).astype(np.float32)
    return Schema(COLUMNS, "y", tuple("abcd"[:classes])), Rows(features, target, np.arange(rows))


def by_hand(rows):
    age, dose, ward = rows.features.astype(np.float64).T
    filled = np.nan_to_num(
        dose, nan=np.average(dose[dose == dose], weights=rows.weights[dose == dose])
    )
    columns = 1, age, filled, np.isnan(dose), ward == 0, ward == 2, np.isnan(ward)
    return pd.DataFrame(dict(zip(TERMS, columns, strict=True)), dtype=float)


class Fitted:
    def __init__(self, schema, rows, owner=None, remote=False, is_valid=None, **values):
        owner = rows.row_id % 3 if owner is None else owner
        is_valid = np.zeros(len(rows), bool) if is_valid is None else is_valid
        cohort = federate(schema, rows, owner, is_valid, clients=int(np.max(owner)) + 2)
        self.training = start(cohort, GlmSettings(**values), remote)
        self.progress, learner = self.training.run(), self.training.learner
        self.terms = pd.DataFrame(learner.coefficients())
        self.model, self.details = learner.model(), learner.details()
        self.warnings = " ".join(self.details.get("warnings", ()))

    def assert_equals(self, estimates, errors, rtol=1e-5):
        np.testing.assert_allclose(self.terms.estimate, np.ravel(estimates, "F"), rtol)
        np.testing.assert_allclose(self.terms.std_error, np.ravel(errors, "F"), rtol)


def with_column(schema, rows, name, values, categories=None):
    features = np.column_stack([rows.features, values]).astype(np.float32)
    columns = (*schema.columns, Column(name, categories))
    return replace(schema, columns=columns), replace(rows, features=features)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("way", ["iid", "by target", "masked", "masked over bytes"])
def test_the_textbook_fit_equals_statsmodels(classes, way):
    schema, rows = table(classes)
    owner = None if way == "iid" else rows.target if classes else (rows.target > 100) * 1
    masks = {"secure_aggregation": "masked" in way}
    fitted = Fitted(schema, rows, owner, remote="bytes" in way, **TEXTBOOK, **masks)
    if classes:
        peer = sm.MNLogit(rows.target, by_hand(rows)).fit(disp=0, tol=1e-12)
    else:
        peer = sm.OLS(rows.target, by_hand(rows)).fit()
    assert list(fitted.terms.term) == TERMS * max(classes - 1, 1)
    assert not fitted.warnings
    fitted.assert_equals(peer.params, peer.bse)
    np.testing.assert_allclose(fitted.model.predict(rows.features), peer.predict(), 1e-6)
    if classes == 3:
        assert list(fitted.terms.classes[:: len(TERMS)]) == [("b", "a"), ("c", "a")]


def test_the_intercept_allows_for_a_columns_offset():
    schema, rows = table(2)
    fitted = Fitted(replace(schema, reading={"offsets": {"age": 1900.0}}), rows, **TEXTBOOK)
    inputs = by_hand(rows)
    peer = sm.Logit(rows.target, inputs.assign(age=inputs.age + 1900)).fit(disp=0)
    fitted.assert_equals(peer.params, peer.bse)


def test_every_one_of_many_categories_has_a_term():
    schema, rows = table(0)
    names = tuple(f"c{k:03}" for k in range(120))
    fitted = Fitted(*with_column(schema, rows, "code", rows.row_id % 120, names), **TEXTBOOK)
    inputs = by_hand(rows).join(pd.get_dummies(rows.row_id % 120, drop_first=True, dtype=float))
    peer = sm.OLS(rows.target, inputs).fit()
    fitted.assert_equals(peer.params, peer.bse)


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("is_wide", [False, True])
def test_a_fixed_penalty_is_scikit_learns(classes, is_wide, monkeypatch):
    if is_wide:
        monkeypatch.setattr(server, "MOST_PENALISED", 0)
        monkeypatch.setattr(client, "CACHED_CELLS", 2000)
    schema, rows = table(classes)
    fitted = Fitted(schema, rows, l2=7, bins=5, secure_aggregation=is_wide)
    inputs = fitted.model.design.inputs(rows.features)[:, 1:]
    if classes:
        peer = LogisticRegression(C=1 / 7, solver="newton-cg", tol=1e-10).fit(inputs, rows.target)
        expected = peer.predict_proba(inputs)
    else:
        expected = Ridge(7).fit(inputs, rows.target).predict(inputs)
    np.testing.assert_allclose(fitted.model.predict(rows.features), expected, 1e-4)
    assert fitted.terms.std_error.isna().all() == is_wide
    assert not fitted.warnings


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("values", [TEXTBOOK, {}])
def test_whole_weights_equal_repeated_rows(classes, values):
    schema, rows = table(classes, 300)
    counts = np.random.default_rng(1).integers(1, 5, len(rows))
    repeated = rows.take(np.repeat(np.arange(len(rows)), counts))
    weighted = replace(schema, weight="w"), replace(rows, weight=counts * 1.0)
    one = Fitted(*weighted, is_valid=rows.row_id % 10 == 9, **values)
    other = Fitted(schema, repeated, is_valid=repeated.row_id % 10 == 9, **values)
    one.assert_equals(other.terms.estimate, other.terms.std_error)
    assert one.progress.best_loss == pytest.approx(other.progress.best_loss)


@pytest.mark.parametrize("size", [1e-4, 1e4])
def test_sampling_weights_get_sandwich_errors(size):
    schema, rows = table(0)
    rows = replace(rows, weight=np.random.default_rng(1).lognormal(size=len(rows)) * size)
    fitted = Fitted(replace(schema, weight="w"), rows, **TEXTBOOK, secure_aggregation=True)
    peer = sm.WLS(rows.target, by_hand(rows), rows.weight).fit(cov_type="HC0")
    fitted.assert_equals(peer.params, peer.bse)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.sampled_from([0, 2, 3]), st.integers(0, 99), st.integers(2, 9), st.booleans())
def test_the_defaults_cannot_tell_how_rows_are_divided(classes, seed, clients, is_masked):
    schema, rows = table(classes, 200, seed)
    is_valid, owner = rows.row_id % 10 == 9, rows.target.argsort().argsort() * clients // len(rows)
    whole = Fitted(schema, rows, owner * 0, is_valid=is_valid)
    parts = Fitted(schema, rows, owner, is_valid=is_valid, secure_aggregation=is_masked)
    np.testing.assert_allclose(*(f.model.predict(rows.features) for f in (whole, parts)), 1e-7)


def noisy(rows, columns, seed, size):
    rng, truth = np.random.default_rng(seed), np.random.default_rng(0).normal(0, size, columns)
    features = rng.normal(size=(rows, columns)).astype(np.float32)
    target = (features @ truth + rng.logistic(size=rows) > 0).astype(np.int64)
    schema = Schema(tuple(Column(f"x{k}") for k in range(columns)), "y", ("a", "b"))
    return schema, Rows(features, target, np.arange(rows))


@pytest.mark.parametrize("size", [0.1, 0.5])
@pytest.mark.parametrize("is_wide", [False, True])
def test_the_chosen_penalty_is_near_the_true_priors(size, is_wide, monkeypatch):
    monkeypatch.setattr(server, "MOST_PENALISED", 0 if is_wide else 1000)
    fitted = Fitted(*noisy(1500, 60, 1, size), encoding="standard")
    assert 0.5 < fitted.details["penalty"]["l2"] * size**2 < 2


def test_validation_rows_raise_the_penalty_when_rows_are_not_independent():
    schema, rows = noisy(200, 30, 1, 0.2)
    rows, test = replace(rows, weight=np.full(200, 100.0)), noisy(2000, 30, 2, 0.2)[1]
    fits = (
        Fitted(replace(schema, weight="w"), rows, is_valid=rows.row_id < count, encoding="standard")
        for count in (0, 80)
    )
    trusting, checked = (log_loss(test.target, f.model.predict(test.features)) for f in fits)
    assert checked < trusting - 0.02


def test_pieces_follow_a_curve_and_report_its_mean_slope():
    x = np.random.default_rng(0).uniform(0, 10, (600, 1)).astype(np.float32)
    schema, rows = Schema((Column("x"),), "y"), Rows(x, x[:, 0] ** 2.0, np.arange(600))
    fitted = Fitted(schema, rows)
    assert np.abs(fitted.model.predict(x) - rows.target).mean() < 0.2
    slope = fitted.terms.iloc[1]
    assert slope.estimate == pytest.approx(sum(slope.span), rel=0.01)


@pytest.mark.parametrize("is_masked", [False, True])
def test_a_category_that_separates_is_named_and_spoils_no_other_term(is_masked):
    schema, rows = table(2)
    is_rare = (rows.row_id < 12) & (rows.target == 1)
    both = with_column(schema, rows, "gene", is_rare, ("usual", "rare"))
    fitted = Fitted(*both, **TEXTBOOK, secure_aggregation=is_masked)
    assert "Separation" in fitted.warnings
    assert "no finite estimate for 'gene: rare vs usual'." in fitted.warnings
    assert fitted.terms.iloc[-1][["estimate", "std_error"]].isna().all()
    fitted.terms = fitted.terms[:-1]
    peer = sm.Logit(rows.target[~is_rare], by_hand(rows)[~is_rare]).fit(disp=0)
    fitted.assert_equals(peer.params, peer.bse, 1e-4)
    assert not Fitted(*both).warnings


def test_complete_separation_leaves_no_estimate():
    schema, rows = table(2)
    rows = replace(rows, target=(rows.features[:, 0] > 50).astype(np.int64))
    fitted = Fitted(schema, rows, **TEXTBOOK)
    assert "'age'" in fitted.warnings
    assert fitted.terms.estimate.isna().all()
    assert (fitted.model.predict(rows.features).argmax(axis=1) == rows.target).all()


@pytest.mark.parametrize("classes", [0, 3])
def test_collinear_and_constant_columns_are_named_and_left_out(classes):
    schema, rows = table(classes)
    wider = with_column(schema, rows, "born", 2020.5 - rows.features[:, 0] / 3)
    fitted = Fitted(*with_column(*wider, "legs", np.full(len(rows), 2)), **TEXTBOOK)
    assert "Collinear columns: 'born' follows from 'age'." in fitted.warnings
    assert "do not vary in 'legs'" in fitted.warnings
    assert set(fitted.terms.term[fitted.terms.estimate.isna()]) == {"born", "legs"}
    fitted.terms, plain = fitted.terms.dropna(subset="estimate"), Fitted(schema, rows, **TEXTBOOK)
    fitted.assert_equals(plain.terms.estimate, plain.terms.std_error)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_class_without_rows_keeps_a_small_probability(classes):
    schema, rows = table(classes)
    fitted = Fitted(schema, rows.take(rows.target > 0))
    assert 0.05 < fitted.model.predict(rows.features)[:, 0].mean() * len(rows) < 3
    assert not fitted.warnings


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("values", [TEXTBOOK, {}])
@pytest.mark.parametrize("count", [1, 3])
def test_a_few_rows_still_give_a_model(classes, values, count):
    schema, rows = table(classes)
    fitted = Fitted(schema, rows.take(np.arange(count)), **values)
    assert np.isfinite(fitted.model.predict(rows.features)).all()


@pytest.mark.parametrize("rows", [9, 500])  # without pieces, and with
def test_a_far_value_has_a_bounded_effect_but_a_rare_flag_its_whole_one(rows):
    x = np.column_stack([np.arange(rows), np.arange(rows) == 1]).astype(np.float32)
    schema = Schema((Column("x"), Column("flag")), "y")
    fitted = Fitted(schema, Rows(x, x @ np.array([1.0, 50.0]), np.arange(rows)))
    far, further, flagged = fitted.model.predict(np.array([[1e5, 0], [1e9, 0], [1e5, 1]]))
    assert far == further
    assert flagged - far == pytest.approx(fitted.terms.estimate[2])


def test_too_few_rounds_are_reported():
    assert "not converged in 2 rounds" in Fitted(*table(2), **TEXTBOOK, rounds=2).warnings


@pytest.mark.parametrize("classes", [0, 3])
def test_a_resumed_fit_goes_on_exactly(classes):
    schema, rows = table(classes)
    cohort = federate(schema, rows, rows.row_id % 3)
    first, second = (start(cohort, GlmSettings()).learner for _ in range(2))
    first.train_round(1)
    second.resume(first.state())
    assert first.train_round(2) == second.train_round(2)


def test_a_rare_flag_of_a_rare_class_does_not_collapse_the_penalty():
    rng, count = np.random.default_rng(0), 4000
    target = rng.choice(4, count, p=[0.5, 0.44, 0.05, 0.01])
    is_marked = rng.random((count, 4)) < np.where(target[:, None] == np.arange(4), 0.5, 0.002)
    features = np.column_stack([target + rng.normal(size=count), is_marked[:, 2:]])
    columns = Column("x"), Column("a", ("no", "yes")), Column("b", ("no", "yes"))
    rows = Rows(features.astype(np.float32), target, np.arange(count))
    fitted = Fitted(Schema(columns, "y", tuple("abcd")), rows, encoding="standard")
    assert not fitted.warnings
    assert 0.01 < fitted.details["penalty"]["l2"] < 10
