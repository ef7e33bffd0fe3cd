import json
from unittest.mock import patch

import numpy as np
import pytest
from dp_accounting.privacy_loss_distribution import PrivacyLossDistribution
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import r2_score, roc_auc_score

from fedtab.data.schema import Rows
from fedtab.errors import FedtabError
from fedtab.federation.noise import Noise
from fedtab.settings.trees import BoostingSettings
from fedtab.trees.boosting.server import restore
from fedtab.trees.client import TreeClient
from fedtab.trees.private.budget import UNIT
from tests.federations import federate, start
from tests.tables import make_table
from tests.trees.training import TASKS, resume, state_of

MECHANISMS = ("random-splits", "gaussian", "laplace")
BOUNDS = {"a": (-4, 4), "b": (100, 900), "gappy": (-4, 4), "constant": (0, 10)}
ROUNDS, DEPTH, CLIENTS = 3, 2, 4


def training_on(schema, rows, seed=0, remote=False, **changes):
    bounds = BOUNDS | ({} if schema.classes else {"y": (700, 1300)})
    values = {"epsilon": 1, "rounds": ROUNDS, "depth": DEPTH, "bounds": bounds} | changes
    cohort = federate(schema, rows, rows.row_id % CLIENTS, clients=CLIENTS, seed=seed)
    return start(cohort, BoostingSettings(**values), remote)


def learner_on(*table, **changes):
    return training_on(*table, **changes).learner


def trained(*table, releases=None, **changes):
    """Return the learner and every sum. releases: what the server is handed in their place."""
    training, sums = training_on(*table, **changes), []
    ask = training.clients.sum

    def recorded_sum(*arguments, **options):
        total = ask(*arguments, **options)
        sums.append(total.copy())
        if releases:
            total[:] = releases[len(sums) - 1]
        return total

    training.clients.sum = recorded_sum
    training.run()
    return training.learner, sums


def exact_sums(releases, *table, **changes):
    """Each sum before its noise, while the server gets the releases of another run."""
    with patch.object(Noise, "draw", lambda *arguments: np.zeros(arguments[-1], np.int64)):
        learner, sums = trained(*table, releases=releases, **changes)
    return [total / UNIT for total in sums], learner


extreme = st.sampled_from([np.nan, -3e38, -1, 0, 500, 3e38])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sampled_from(MECHANISMS),
    st.sampled_from([0, 2, 3, 6]),
    st.tuples(*[extreme] * 4, st.sampled_from([np.nan, 0, 3])),
    st.integers(0, 5),
    st.sampled_from([0.1, 30]),
)
def test_one_row_moves_no_release_by_more_than_its_sensitivity(
    mechanism, classes, features, label, learning_rate
):
    schema, rows = make_table(100, classes)
    target = label % classes if classes else (label - 2) * 1e30
    more = Rows(
        np.vstack([rows.features, np.float32(features)]),
        np.append(rows.target, target),
        np.arange(101),
    )
    changes = {"mechanism": mechanism, "epsilon": 300, "learning_rate": learning_rate}
    first, releases = trained(schema, rows, **changes)
    (without, _), (added, second) = (
        exact_sums(releases, schema, each, **changes) for each in (rows, more)
    )
    # Given the same releases the model is the same, so nothing else of the rows reaches it.
    np.testing.assert_equal(second.model().arrays(), first.model().arrays())

    moves = [b - a for a, b in zip(without, added, strict=True)]
    power, widths = 1 if mechanism == "laplace" else 2, first.binning().widths
    # The norms, to that power, by round, level and column; the leaves come after the levels.
    norms, trees, level = np.zeros((ROUNDS, DEPTH + 1, len(widths))), 0, 0
    for move in moves:
        sizes, number = (np.abs(move) ** power).sum(axis=1), trees // first.objective.outputs
        if len(sizes) <= 2**DEPTH:
            norms[number, DEPTH, 0] += sizes.sum()
            trees, level = trees + 1, 0
        else:
            by_bin = sizes.reshape(-1, widths.sum()).sum(axis=0)
            norms[number, level] += np.add.reduceat(by_bin, widths.cumsum() - widths)
            level += 1
    stated = first.details()["privacy"]["releases"]
    for kind, part in (("leaves", norms[:, DEPTH]), ("histograms", norms[:, :DEPTH])):
        paid = stated.get(kind, {"count": 0, "sensitivity": 0})
        assert np.count_nonzero(part) <= paid["count"]
        assert part.max() ** (1 / power) <= paid["sensitivity"]
    assert norms[:, DEPTH, 0].all()


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.parametrize("is_masked", [False, True])
def test_the_noise_drawn_has_the_stated_scale(mechanism, is_masked):
    table = make_table(classes=3)
    changes = {"mechanism": mechanism, "rounds": 20, "depth": 3, "bins": 8, "epsilon": 300}
    learner, releases = trained(*table, secure_aggregation=is_masked, **changes)
    exact, _ = exact_sums(releases, *table, secure_aggregation=is_masked, **changes)
    noises = [a / UNIT - b for a, b in zip(releases, exact, strict=True)]
    for kind, stated in learner.details()["privacy"]["releases"].items():
        noise = np.concatenate([n.ravel() for n in noises if (len(n) <= 8) == (kind == "leaves")])
        variance = stated["scale"] ** 2 * (2 if mechanism == "laplace" else 1)
        assert noise.std() ** 2 == pytest.approx(variance * (1 if is_masked else CLIENTS), rel=0.25)
        assert len(np.unique(noise)) > 0.99 * len(noise)
        if is_masked:
            known = "laplace" if mechanism == "laplace" else "norm"
            assert stats.kstest(noise, known, (0, stated["scale"])).pvalue > 0.001


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_the_stated_releases_spend_the_budget(mechanism):
    privacy = learner_on(*make_table(), mechanism=mechanism, epsilon=2).details()["privacy"]
    releases = privacy["releases"].values()
    if mechanism == "laplace":
        spent = sum(each["count"] * each["sensitivity"] / each["scale"] for each in releases)
    else:
        first, *others = (
            PrivacyLossDistribution.from_gaussian_mechanism(
                each["scale"], each["sensitivity"]
            ).self_compose(each["count"])
            for each in releases
        )
        spent = (first.compose(*others) if others else first).get_epsilon_for_delta(1e-5)
    assert spent == pytest.approx(2, rel=0.005)
    assert (privacy["epsilon"], privacy["delta"]) == (2, 0 if mechanism == "laplace" else 1e-5)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_nothing_is_sent_without_noise_and_validation_rows_have_no_say(mechanism, monkeypatch):
    schema, rows = make_table()
    drawn, draw = [], Noise.draw
    monkeypatch.setattr(Noise, "draw", lambda *args: drawn.append(draw(*args)) or drawn[-1])
    learner, _ = trained(schema, rows, mechanism=mechanism)
    assert learner._clients.traffic.bytes_up == CLIENTS * sum(noise.nbytes for noise in drawn)
    without, _ = trained(schema, rows.take(rows.row_id % 10 != 9), mechanism=mechanism)
    np.testing.assert_equal(without.model().arrays(), learner.model().arrays())
    assert len(learner.model().trees) == ROUNDS


@pytest.mark.parametrize("classes", TASKS)
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_large_budget_learns_and_the_least_does_not(mechanism, classes):
    schema, rows = make_table(1500, classes)

    def score(epsilon, seed=0):
        changes = {"rounds": 25, "depth": 4, "learning_rate": 0.5, "mechanism": mechanism}
        learner, _ = trained(schema, rows, seed=seed, epsilon=epsilon, **changes)
        model = restore(learner.model().arrays(), schema, learner.settings)
        predicted = model.predict(rows.features)
        if not classes:
            return r2_score(rows.target, predicted)
        scores = predicted[:, 1] if classes == 2 else predicted
        return 2 * roc_auc_score(rows.target, scores, multi_class="ovr") - 1

    assert score(1e4) > 0.7
    assert np.mean([score(1e-6, seed) for seed in range(3)]) < 0.3


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_resumed_run_draws_the_same_noise(mechanism):
    table = make_table(classes=3)
    first, resumed = (training_on(*table, mechanism=mechanism) for _ in range(2))
    first.learner.train_round(1)
    resume(resumed, state_of(first))
    for training in (first, resumed):
        training.learner.train_round(2)
    np.testing.assert_equal(state_of(resumed), state_of(first))


def test_undeclared_bounds_come_from_the_training_rows_with_a_warning():
    schema, rows = make_table(classes=0)
    assert learner_on(schema, rows).details()["warnings"] == []
    rows.target[9] = 1e9  # a validation row
    details = json.loads(json.dumps(trained(schema, rows, bounds={"a": (0, 1)})[0].details()))
    targets = rows.target[rows.row_id % 10 != 9]
    assert details["privacy"]["bounds"]["y"] == [targets.min(), targets.max()]
    assert details["privacy"]["bounds"]["a"] == [0, 1]
    assert "b, gappy, constant, y were taken from the training rows" in details["warnings"][0]


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("gapy", "is neither.*Did you mean 'gappy'"),
        ("colour", "holds categories.*Remove"),
        ("y", "holds categories.*Remove"),
    ],
)
def test_bounds_for_anything_but_numbers_are_refused(name, fault):
    with pytest.raises(FedtabError, match=f"bounds: '{name}' {fault}"):
        learner_on(*make_table(), bounds={name: (0, 1)})


def test_only_undeclared_ranges_are_sent_and_they_are_counted():
    training = training_on(*make_table(classes=0), remote=True, bounds={"a": (0, 1)})
    traffic, ranges = training.clients.traffic, CLIENTS * 4 * 2 * 8
    assert (traffic.bytes_up, traffic.bytes_down, traffic.round_trips) == (ranges, ranges, 1)
    assert [reply.shape for wire in training.wires for _, reply in wire.log] == [(4, 2)] * CLIENTS


@pytest.mark.parametrize("remote", [False, True])
def test_a_private_client_gives_no_count_and_no_validation(remote):
    training = training_on(*make_table(), remote=remote)
    training.learner.train_round(1)
    counts = [name for name, reply in TreeClient.operations.items() if reply == "sum"]
    assert "count_rows" in counts
    for operation in (*counts, "sum_validation"):
        for ask in (training.clients.sum, training.clients.gather):
            with pytest.raises(FedtabError, match=f"no operation `{operation}`"):
                ask(operation)


def test_a_single_class_stays_certain_under_noise():
    schema, rows = make_table(60, classes=1)
    predicted = trained(schema, rows)[0].model().predict(rows.features)
    np.testing.assert_array_equal(predicted, np.ones((60, 1)), strict=True)
