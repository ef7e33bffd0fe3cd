"""What must hold of the algorithms whatever their code: identities, optima, bytes, resuming."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from fedtab.data.schema import Column, Rows, Schema
from fedtab.errors import ImpossibleError
from fedtab.federation.learner import PersonalModels
from fedtab.nets.model import restore
from fedtab.settings.models import stored_settings
from tests import federations
from tests.federations import federate
from tests.nets.cases import (
    ALGORITHMS,
    FEDERATED,
    drawn,
    federation_of,
    members_of,
    models_of,
    resume,
    run,
    settings_of,
    start_exact,
    states_of,
)
from tests.tables import make_table

SGD = {"optimizer": "sgd", "learning_rate": 0.05, "batch_size": 16}
SIZES = [40, 1, 0, 21]
PERSONAL = {"fedbn", "partialfed", "adaptive", "per-fedavg", "fedrep", "adcol", "finetune", "solo"}


def trained(name, federation, rounds, **values):
    training = start_exact(federation, settings_of(name, **values))
    for number in range(1, rounds + 1):
        training.learner.train_round(number)
    training.learner.keep()
    return training


def kept_by(training):
    """The global model [numbers], or the personal ones [clients, numbers]."""
    return getattr(training.parts[0], "kept", getattr(training.learner, "kept", None))


def start(algorithm, federation, remote=False, **changes):
    settings = settings_of("resnet", **ALGORITHMS[algorithm], **changes)
    return federations.start(federation, settings, remote)


@pytest.mark.parametrize("name", ["mlp", "resnet", "tabnet"])
@pytest.mark.parametrize(
    ("values", "sizes", "rounds"),
    [
        ({"algorithm": "fedprox", "mu": 0}, SIZES, 2),
        ({"algorithm": "moon", "mu": 0}, SIZES, 2),
        ({"algorithm": "fednova"}, [32, 17, 25], 2),  # two steps each
        ({"algorithm": "fedavgm", "server_momentum": 0, "server_learning_rate": 1}, SIZES, 2),
        ({"algorithm": "scaffold"}, SIZES, 1),
        ({"algorithm": "partialfed", "personal_layers": []}, SIZES, 2),
        ({"algorithm": "centralised"}, [40], 2),
    ],
    ids=lambda value: value["algorithm"] if isinstance(value, dict) else "",
)
def test_it_reduces_to_fedavg(name, values, sizes, rounds):
    plain, special = (
        kept_by(trained(name, federation_of(sizes), rounds, **SGD, **own)) for own in ({}, values)
    )
    np.testing.assert_allclose(special, plain.expand_as(special), atol=1e-11)


@pytest.mark.parametrize("name", ["mlp", "resnet", "tabnet"])
def test_adcol_without_its_term_is_solo(name):
    # Clients that hold copies of the same features, with gaps, have the federation's encoding.
    features = np.random.default_rng(0).normal(size=(16, 2)).astype(np.float32)
    features[[3, 8], [0, 1]] = np.nan
    labels = np.random.default_rng(1).integers(0, 2, 48)
    rows = Rows(np.tile(features, (3, 1)), labels, np.arange(48))
    schema = Schema((Column("a"), Column("b")), "y", ("no", "yes"))
    solo, adcol = (
        trained(name, federate(schema, rows, rows.row_id > 15, np.zeros(48, bool)), 3, **SGD, **own)
        for own in ({"algorithm": "solo"}, {"algorithm": "adcol", "mu": 0})
    )
    np.testing.assert_allclose(kept_by(adcol), kept_by(solo), atol=1e-9)
    assert (kept_by(solo)[0] - kept_by(solo)[1]).abs().max() > 1e-3


def quadratic(rounds, **values):
    """Two clients fit a line to y = 2x and to y = -x, the second with twice the spread of x.

    Return the slope. Their losses are (s - 2)^2 and 4 (s + 1)^2, whose sum is least at -0.4.
    """
    x = np.float32([-1, 1, -2, 2])
    rows = Rows(x[:, None], np.array([-2.0, 2, 2, -2]), np.arange(4))
    federation = federate(Schema((Column("x"),), "y"), rows, [0, 0, 1, 1], [False] * 4)
    model = trained("linear", federation, rounds, optimizer="sgd", **values).learner.model()
    return np.diff(model.predict(np.float32([[0], [1]])))[0]


def fixed_point(rate, steps, normalised=False):
    """A round moves client i a share of the way to its optimum. At rest the moves cancel."""
    shares = 1 - (1 - rate * 2 * np.array([1, 4]) / 2.5) ** np.array(steps)  # x has variance 2.5
    return np.average([2, -1], weights=shares / steps if normalised else shares)


def test_fedavg_drifts_and_scaffold_reaches_the_optimum():
    drifted = quadratic(40, learning_rate=0.1, local_epochs=10)
    assert drifted == pytest.approx(fixed_point(0.1, [10, 10]), abs=1e-6)
    assert drifted > 0
    corrected = quadratic(40, learning_rate=0.1, local_epochs=10, algorithm="scaffold")
    assert corrected == pytest.approx(-0.4, abs=1e-6)


def test_fednova_removes_the_bias_of_unequal_steps():
    conditions = {"rounds": 100, "learning_rate": 0.01, "local_epochs": [8, 1]}
    biased, normalised = quadratic(**conditions), quadratic(**conditions, algorithm="fednova")
    assert biased == pytest.approx(fixed_point(0.01, [8, 1]), abs=0.02)
    assert normalised == pytest.approx(fixed_point(0.01, [8, 1], normalised=True), abs=1e-3)
    assert abs(normalised + 0.4) < 0.02 < 1.3 < abs(biased + 0.4)


def test_linear_is_logistic_regression():
    x = np.random.default_rng(0).normal(size=(60, 2)).astype(np.float32)
    labels = (x[:, 0] + np.random.default_rng(1).logistic(size=60) > 0).astype(np.int64)
    schema = Schema((Column("a"), Column("b")), "y", ("no", "yes"))
    federation = federate(schema, Rows(x, labels, np.arange(60)), np.arange(60) % 2, [False] * 60)
    model = trained("linear", federation, 80, optimizer="sgd", learning_rate=1).learner.model()
    expected = LogisticRegression(C=1e12, tol=1e-10).fit(x.astype(float), labels).predict_proba(x)
    np.testing.assert_allclose(model.predict(x), expected, atol=1e-4)


def test_a_variate_is_the_mean_gradient_over_all_epochs():
    values = {"algorithm": "scaffold", "local_epochs": 3, **SGD, "learning_rate": 1e-9}
    federation = federation_of([48, 16], classes=0)
    training = trained("linear", federation, 2, **values)
    learner, (part,) = training.learner, training.parts
    for client, variate in zip(federation.shards, part.state()["memory.own"], strict=True):
        inputs = learner.encoding.inputs(client.train.features)
        inputs = np.column_stack([inputs, np.ones(len(inputs))])
        target = learner.encoding.standard_target(client.train.target)
        errors = inputs @ learner.current.numpy() - target  # the weights have hardly moved
        np.testing.assert_allclose(variate, 2 * errors @ inputs / len(inputs), atol=1e-6)


@pytest.mark.parametrize("name", ["resnet", "tabnet"])
@pytest.mark.parametrize("algorithm", ["scaffold", "fednova", "fedavgm", "fedadam", "fedyogi"])
def test_running_statistics_are_only_averaged(name, algorithm):
    values = SGD | ({} if algorithm in ("scaffold", "fednova") else {"server_learning_rate": 0.1})
    plain = trained(name, federation_of([50, 9]), 1, **SGD).learner
    training = trained(name, federation_of([50, 9]), 1, algorithm=algorithm, **values)
    learner, (part,) = training.learner, training.parts
    count = learner.stacked.weight_count
    np.testing.assert_allclose(learner.current[count:], plain.current[count:], atol=1e-12)
    memories = [*learner.algorithm.memory.values(), *part.algorithm.memory.values()]
    assert {memory.shape[-1] for memory in memories} <= {count}
    assert all(np.isfinite(learner.train_round(number).loss) for number in range(2, 6))
    arrays = learner.stacked.to_arrays(learner.current)
    assert min(array.min() for key, array in arrays.items() if key.endswith("running_var")) >= 0


@pytest.mark.parametrize("participation", [1, 0.5])
@pytest.mark.parametrize("algorithm", FEDERATED)
def test_a_rounds_bytes_are_those_of_its_messages(algorithm, participation):
    federation = federation_of(SIZES)
    training = start(algorithm, federation, participation=participation)
    learner, traffic = training.learner, training.clients.traffic
    before, chosen = replace(traffic), drawn(federation, training.settings, 1)
    learner.train_round(1)
    arrays = learner.stacked.to_arrays(learner.current)

    def size(*parts):
        return sum(a.nbytes for key, a in arrays.items() if any(part in key for part in parts))

    model, weights, number = size(""), size("weight", "bias"), 4
    without_norms, body = model - size("norm.", "body.3."), size("body")
    discriminator = 4 * (7 * 64 + 65 * 64 + 65 * 4)
    # All clients get the new model and validate it. The rest is for the round's participants.
    to_all, down, up = {
        "scaffold": (model, weights, model + number + weights),
        "fednova": (model, 0, model + 2 * number),
        "fedbn": (without_norms, 0, without_norms + number),
        "fedrep": (body, 0, body + number),
        "adcol": (0, discriminator, 6 * 4 * np.mean(np.take(SIZES, chosen))),
    }.get(algorithm, (model, 0, model + number))
    assert len(chosen) == 4 * participation
    assert traffic.bytes_down - before.bytes_down == 4 * to_all + len(chosen) * down
    assert traffic.bytes_up - before.bytes_up == 4 * 24 + len(chosen) * up  # 24 for validation
    assert traffic.round_trips - before.round_trips == 2
    assert traffic.messages - before.messages == 2 * (len(chosen) + 4)


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_resuming_is_exact(algorithm, remote, tmp_path):
    changes = {} if algorithm == "solo" else {"participation": 0.75}
    first, second = (start(algorithm, federation_of(SIZES), remote, **changes) for _ in range(2))
    first.learner.train_round(1)
    first.learner.keep()
    first.learner.train_round(2)
    resume(second, states_of(first), tmp_path)
    np.testing.assert_equal(models_of(second), models_of(first))
    for number in (3, 4):
        assert second.learner.train_round(number) == first.learner.train_round(number)
        assert second.learner.logged() == first.learner.logged()
    timed = 1 if algorithm == "solo" else 0  # its server keeps nothing but the clients' seconds
    np.testing.assert_equal(states_of(second)[timed:], states_of(first)[timed:])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_it_learns_and_its_restored_models_have_the_reported_score(algorithm):
    is_regression = list(ALGORITHMS).index(algorithm) % 2
    federation = federation_of([150, 60, 90], 0 if is_regression else 2, valid=90)
    training = start(algorithm, federation, optimizer="sgd", learning_rate=0.1, batch_size=50)
    rounds = 35 if algorithm == "projected" else 15  # two more narrow layers slow SGD down
    learner, progress = training.learner, run(training, rounds)
    assert isinstance(learner.model(), PersonalModels) == (algorithm in PERSONAL)
    settings, scores = stored_settings("resnet", training.settings.model_dump(mode="json")), []
    for client, model in zip(federation.shards, members_of(learner.model(), 3), strict=True):
        restored = restore(model.arrays(), federation.schema, settings)
        predicted, truth = restored.predict(client.valid.features), client.valid.target
        scores += [(predicted - truth) ** 2 if is_regression else predicted.argmax(1) == truth]
    best = progress.history[progress.best_round - 1]
    assert best.valid_score == pytest.approx(np.mean(scores), rel=1e-4)
    assert best.valid_loss < 0.5  # guessing has 1, or 0.69


@pytest.mark.parametrize("valid", [0, 30])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_huge_learning_rate_diverges(algorithm, valid):
    federation = federation_of([40, 20], valid=valid)
    progress = run(start(algorithm, federation, learning_rate=1e30), 3)
    assert progress.diverged
    assert all(np.isfinite(list(result.logged.values())).all() for result in progress.history)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_clients_of_one_class_and_rounds_of_empty_clients_train(algorithm):
    schema, rows = make_table(60, 2)
    federation = federate(schema, rows, rows.target, clients=4)
    training = start(
        algorithm, federation, **({} if algorithm == "solo" else {"participation": 0.1})
    )
    if algorithm != "solo":
        assert {drawn(federation, training.settings, n)[0] > 1 for n in range(1, 6)} == {
            True,
            False,
        }
    assert not run(training, 5).diverged
    assert training.learner.model()


def test_the_draws_are_even_and_follow_the_seed():
    learners = [
        start("fedavg", replace(federation_of([5] * 10), seed=seed), participation=0.25).learner
        for seed in (0, 1)
    ]
    draws, others = (
        np.array([each.participation.drawn(n) for n in range(1000)]) for each in learners
    )
    assert (np.diff(draws) > 0).all()
    np.testing.assert_allclose(np.bincount(draws.ravel()), 300, atol=60)
    assert (draws != others).any()


@pytest.mark.parametrize("algorithm", ["fedavg", "solo"])
def test_epochs_for_another_number_of_clients_are_impossible(algorithm):
    with pytest.raises(ImpossibleError, match="local_epochs has 2 entries for 4 clients"):
        start(algorithm, federation_of(SIZES), local_epochs=[5, 1])


def test_a_variant_is_recorded():
    assert "variant" not in start("fednova", federation_of([9])).learner.details()
    assert (
        "Adam"
        in start("fednova", federation_of([9]), optimizer="adam").learner.details()["variant"]
    )
