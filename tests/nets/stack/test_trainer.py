"""The stacked engine against the plain client-by-client loop, in float64."""

from dataclasses import astuple, replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from benchmarks.plain_loop import PlainLoop
from fedtab.data.schema import Rows, Schema
from fedtab.nets.stack import stacks, trainer
from tests.federations import federate
from tests.nets.cases import NETWORKS, federation_of, settings_of, start_exact, weights_of
from tests.tables import make_table

SGD = {"optimizer": "sgd", "learning_rate": 0.05}
RAGGED = [17, 0, 70, 1, 33, 5]


def assert_equals_loop(federation, settings, rounds=2, tolerance=1e-9):
    training = start_exact(federation, settings)
    learner = training.learner
    loop = PlainLoop(federation, settings, torch.float64)
    initial = weights_of(learner)
    for number in range(1, rounds + 1):
        ours, theirs = learner.train_round(number), loop.train_round(number)
        assert astuple(ours) == pytest.approx(astuple(theirs), rel=100 * tolerance)
    trained, expected = weights_of(learner), loop.network.state_dict()
    for key, array in trained.items():
        np.testing.assert_allclose(
            array, expected[key], rtol=tolerance, atol=tolerance, err_msg=key
        )
    assert max(np.abs(trained[key] - initial[key]).max() for key in trained) > 1e-4
    return training, loop


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("name", NETWORKS)
def test_unequal_clients_match_the_loop(name, classes):
    settings = settings_of(name, batch_size=16, local_epochs=2, **SGD)
    assert_equals_loop(federation_of(RAGGED, classes), settings)


@pytest.mark.parametrize(
    ("name", "norm"), [("mlp", "batch"), *((name, "layer") for name in NETWORKS), ("linear", None)]
)
def test_momentum_own_epochs_and_other_norms_match_the_loop(name, norm):
    changes = {"momentum": 0.6, "local_epochs": [3, 2, 1, 2, 1, 3]} | SGD
    settings = settings_of(name, batch_size=16, **changes, **({"norm": norm} if norm else {}))
    assert_equals_loop(federation_of(RAGGED), settings)


@pytest.mark.parametrize("name", NETWORKS)
def test_adam_matches_the_loop_and_starts_afresh_each_round(name):
    # Adam divides rounding errors in vanishing gradients by 1e-8, hence the wider tolerance.
    settings = settings_of(name, batch_size=16, learning_rate=0.002)
    assert_equals_loop(federation_of([17, 40, 9]), settings, tolerance=1e-7)


@pytest.mark.parametrize("name", NETWORKS)
def test_every_trained_weight_and_statistic_is_in_the_model(name):
    training, loop = assert_equals_loop(federation_of([20, 9]), settings_of(name, **SGD), 1)
    stock = dict(loop.network.named_parameters()) | dict(loop.network.named_buffers())
    # pytorch-tabnet never uses its outer `initial_bn`.
    used = {key for key in stock if "num_batches" not in key and not key.startswith("initial_bn")}
    assert set(weights_of(training.learner)) == used
    trainable = sum(stock[key].numel() for key in used if stock[key].requires_grad)
    assert training.parts[0].details()["parameters"] == trainable


@hypothesis_settings(max_examples=15)
@given(st.lists(st.integers(0, 30), max_size=5), st.integers(4, 40), st.integers(1, 3))
def test_any_client_sizes_match_the_loop(sizes, batch_size, epochs):
    settings = settings_of("resnet", batch_size=batch_size, local_epochs=epochs, **SGD)
    assert_equals_loop(federation_of([*sizes, 11]), settings, rounds=1)


def test_uneven_ghost_batches_match_the_library():
    settings = settings_of("tabnet", batch_size=260, **SGD)
    assert_equals_loop(federation_of([300, 140, 270]), settings)


def test_tabnet_matches_the_library_when_each_column_is_one_input():
    schema, rows = make_table(120)
    schema = Schema(schema.columns[:2], schema.target, schema.classes)
    rows = Rows(rows.features[:, :2], rows.target, rows.row_id)
    settings = settings_of("tabnet", gamma=1.8, norm_momentum=0.05, **SGD)
    assert_equals_loop(federate(schema, rows, rows.row_id % 3), settings)


@pytest.mark.parametrize("name", NETWORKS)
def test_small_stacks_and_short_transfers_match_the_loop(name, monkeypatch):
    monkeypatch.setattr(stacks, "CPU_STACK_CELLS", 6000)
    monkeypatch.setattr(trainer, "_STEPS_PER_TRANSFER", 2)
    settings = settings_of(name, batch_size=16, **SGD)
    training, _ = assert_equals_loop(federation_of(RAGGED), settings, rounds=1)
    assert len(training.parts[0].trainer.stacks) > 2


@pytest.mark.parametrize("name", NETWORKS)
def test_one_client_equals_central_training(name):
    federation, settings = federation_of([64], classes=0), settings_of(name, batch_size=64, **SGD)
    learner = start_exact(federation, settings).learner
    central = PlainLoop(federation, settings, torch.float64)
    network, (inputs, targets) = central.network, central.train[0]
    optimizer = torch.optim.SGD(network.parameters(), lr=settings.learning_rate)
    for number in range(1, 5):
        learner.train_round(number)
        optimizer.zero_grad()
        outputs, negative_entropy = network(inputs) if name == "tabnet" else (network(inputs), 0)
        ((outputs[:, 0] - targets).square().mean() - negative_entropy / 1000).backward()
        if name == "tabnet":
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()
    for key, array in weights_of(learner).items():
        np.testing.assert_allclose(array, network.state_dict()[key], atol=1e-9)


def test_one_full_batch_step_per_client_is_a_pooled_gradient_step():
    schema, rows = make_table(60)
    nobody = np.zeros(60, bool)
    models = []
    # Sizes that divide the batch are repeated whole, which leaves their mean gradient as it is.
    for sizes in ([60], [30, 15, 10, 5]):
        federation = federate(schema, rows, np.repeat(np.arange(len(sizes)), sizes), nobody)
        learner = start_exact(federation, settings_of("mlp", batch_size=60, **SGD)).learner
        for number in (1, 2, 3):
            learner.train_round(number)
        models.append(learner.state()["current"])
    np.testing.assert_allclose(*models, atol=1e-12)


def test_running_means_are_the_row_weighted_average_of_the_clients():
    federation = federation_of([40, 10])
    near, far = federation.shards
    shifted = replace(far.train, features=far.train.features + np.float32([50, 0, 0, 0, 0]))
    federation = replace(federation, shards=[near, replace(far, train=shifted)])
    learner = start_exact(federation, settings_of("tabnet", batch_size=40)).learner
    learner.train_round(1)
    means = [learner.encoding.inputs(c.train.features).mean(0) for c in federation.shards]
    assert means[1][0] - means[0][0] > 2
    np.testing.assert_allclose(
        weights_of(learner)["encoder.initial_bn.running_mean"],
        0.3 * np.average(means, axis=0, weights=[40, 10]),
        atol=1e-6,
    )


@pytest.mark.parametrize("name", ["mlp", "resnet", "tabnet"])
def test_short_rounds_reuse_their_passes_and_change_no_bit(name, monkeypatch):
    def trained():
        training = start_exact(federation_of([17, 40, 33]), settings_of(name, batch_size=16))
        for number in (1, 2, 3):
            training.learner.train_round(number)
        return weights_of(training.learner), training.parts[0].trainer._spare

    reused, spare = trained()
    monkeypatch.setattr(trainer, "_FEW_STEPS", 0)
    anew, none = trained()
    np.testing.assert_equal(reused, anew)
    assert none is None
    assert name == "tabnet" or len(spare._passes) == 2  # a small FedTab may use autograd
