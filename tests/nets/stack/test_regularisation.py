"""Dropout, weight decay and row weights."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.plain_loop import PlainLoop
from fedtab.nets.stack import trainer
from fedtab.nets.stack.dropout import DroppedRelu, Masks
from fedtab.nets.stack.trainer import LocalModels
from tests.nets.cases import (
    assert_same_models,
    federation_of,
    resume,
    run,
    settings_of,
    start_exact,
    states_of,
    weights_of,
)
from tests.nets.stack.test_trainer import RAGGED, SGD, assert_equals_loop

TABM = {"hidden": (7, 5), "k": 3, "encoding": "standard"}
DROPPING = [("mlp", {}), ("mlp", {"norm": "layer"}), ("resnet", {}), ("tabm", TABM)]


@pytest.mark.parametrize("optimizer", [SGD, {}])
def test_weight_decay_matches_torchs_optimisers(optimizer):
    settings = settings_of("mlp", batch_size=16, weight_decay=0.5, **optimizer)
    assert_equals_loop(federation_of(RAGGED), settings, tolerance=1e-7)


def test_weights_that_are_not_trained_do_not_decay():
    (part,) = start_exact(federation_of([20]), settings_of("mlp", weight_decay=0.5)).parts
    (trained,) = part.trainer.train(part.trainer.stacks[0], part.model, 1, only=slice(-2, None))
    head = part.stacked.columns(slice(-2, None)).start
    assert (trained[:head] == part.model[:head]).all()
    assert (trained[head:] != part.model[head:]).all()


@pytest.mark.parametrize(("name", "values"), DROPPING)
def test_dropout_is_the_same_stacked_apart_resumed_and_by_autograd(
    name, values, tmp_path, monkeypatch
):
    def started(dropout=0.3, remote=False):
        settings = settings_of(name, batch_size=8, dropout=dropout, **SGD, **values)
        return start_exact(federation_of([17, 0, 30, 5]), settings, remote)

    def finished(training, *numbers):
        for number in numbers:
            training.learner.train_round(number)
        training.learner.keep()
        return training

    expected, resumed = finished(started(), 1, 2), started()
    assert_same_models(finished(started(remote=True), 1, 2), expected)
    resume(resumed, states_of(finished(started(), 1)), tmp_path)
    assert_same_models(finished(resumed, 2), expected)
    without = weights_of(finished(started(0), 1, 2).learner)
    assert list(without) == list(weights_of(expected.learner))
    assert not np.allclose(without["head.weight"], weights_of(expected.learner)["head.weight"])
    monkeypatch.setattr(trainer, "can_fuse", lambda layers: False)
    assert_same_models(finished(started(), 1, 2), expected)


def test_a_model_predicts_without_dropout():
    federation = federation_of([40])
    training = start_exact(federation, settings_of("mlp", dropout=0.5))
    run(training, 1)
    loop = PlainLoop(federation, settings_of("mlp"), torch.float64)
    loop.network.load_state_dict(
        {k: torch.tensor(a) for k, a in weights_of(training.learner).items()}
    )
    rows = federation.shards[0].valid
    expected = loop.outputs(loop.tensors(rows)[0]).softmax(1)
    np.testing.assert_allclose(training.learner.model().predict(rows.features), expected)


@pytest.mark.parametrize("is_keyed", [False, True])
def test_masks_drop_their_share_independently_and_keep_the_mean(is_keyed):
    layers = [DroppedRelu(0.25, 50, 3), DroppedRelu(0.25, 150, 1)]
    masks = Masks(layers, [np.random.default_rng(c) for c in (0, 1)], 100, torch.zeros(1))
    drawn = []
    for step in (0, 1):
        masks.draw(np.arange(200 * step, 200 * step + 200, dtype=np.uint64) if is_keyed else None)
        drawn += [own.flatten().numpy().copy() for layer in layers for own in layer.mask]
    np.testing.assert_allclose(np.unique(drawn), [0, 4 / 3])
    np.testing.assert_allclose(np.mean(drawn, axis=1), 1, atol=0.02)
    np.testing.assert_allclose(np.corrcoef(drawn), np.eye(8), atol=0.04)


def summed_gradient(part, rows, weights=None, keys=None):
    stack = replace(part.trainer.stacks[0], batch_size=len(rows))
    local = LocalModels(part.trainer, stack, part.model, 1)
    return local.gradients(torch.tensor(rows), None, weights, keys)[0] * len(rows)


def test_keyed_dropout_gives_a_row_the_same_gradient_in_any_batch():
    (part,) = start_exact(federation_of([9]), settings_of("tabm", dropout=0.4, **TABM)).parts
    whole, *halves = (
        summed_gradient(part, rows, keys=np.array(rows, np.uint64))
        for rows in ([0, 1, 2, 3, 4], [4, 1], [3, 0, 2])
    )
    torch.testing.assert_close(sum(halves), whole)


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize(("name", "values"), [*DROPPING[:2], ("tabm", TABM | {"dropout": 0})])
def test_a_weight_counts_as_that_many_copies_of_its_row(name, values, classes):
    (part,) = start_exact(federation_of([9], classes), settings_of(name, **values)).parts
    weighted = summed_gradient(part, [0, 1, 2], torch.tensor([3.0, 0, 1], dtype=torch.float64))
    torch.testing.assert_close(weighted, summed_gradient(part, [0, 0, 0, 2]))


def test_a_client_trains_on_the_weighted_mean_loss_of_its_rows():
    federation, copies = federation_of([4, 4]), np.array([3, 1, 2, 2])
    shards = [
        replace(shard, train=replace(shard.train, weight=scale * copies[::order]))
        for shard, scale, order in zip(federation.shards, (0.5, 100.0), (1, -1), strict=True)
    ]
    weighted = replace(federation, shards=shards, schema=replace(federation.schema, weight="w"))
    (part,) = start_exact(weighted, settings_of("mlp", **SGD)).parts
    (stack,) = part.trainer.stacks
    assert stack.weights[1] / stack.weights[0] == pytest.approx(200)
    trained = part.trainer.train(stack, part.model, 1)
    for own, rows in zip(
        trained, ([0, 0, 0, 1, 2, 2, 3, 3], [4, 4, 5, 5, 6, 7, 7, 7]), strict=True
    ):
        gradient = summed_gradient(part, rows, torch.ones(8, dtype=torch.float64)) / 8
        torch.testing.assert_close(own, part.model - SGD["learning_rate"] * gradient)
