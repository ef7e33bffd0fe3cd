from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from benchmarks.plain_loop import stock_network
from fedtab.errors import FedtabError
from fedtab.nets import network
from fedtab.randomness import hash_keys, hashes
from tests.federations import federate
from tests.nets.cases import (
    assert_same_models,
    resume,
    run,
    settings_of,
    start_exact,
    states_of,
    weights_of,
)
from tests.tables import make_table

NETWORKS = {
    "mlp": {"dropout": 0.2, "weight_decay": 0.01, "encoding": "piecewise", "bins": 5},
    "resnet": {"dropout": 0.2},
    "tabnet": {},
    "tabm": {"hidden": (6, 5), "k": 3, "bins": 4},
    "linear": {},
}


def start(name, owner, classes=3, clients=4, remote=False, weighted=False, **changes):
    schema, rows = make_table(100, classes)
    if weighted:
        schema, rows = (
            replace(schema, weight="w"),
            replace(rows, weight=1e4 * (1 + rows.row_id % 7)),
        )
    settings = settings_of(name, **{"algorithm": "fedsgd", "batch_size": 30, **changes})
    return start_exact(federate(schema, rows, owner(rows), clients=clients), settings, remote)


def trained(*arguments, **changes):
    training = start(*arguments, **changes)
    assert not run(training, 4, keep_last=True).diverged
    return training


def pooled(rows):
    return 0 * rows.row_id


def by_class(rows):
    """Client 1 has no rows, and client 3 has one."""
    return np.where(rows.row_id == 0, 3, 2 * (rows.target > rows.target.mean()))


@pytest.mark.parametrize("name", NETWORKS)
def test_the_division_of_the_rows_does_not_matter(name):
    place = list(NETWORKS).index(name)
    values = {"classes": 3 * (place % 2), "weighted": place % 3 == 0, **NETWORKS[name]}
    expected = trained(name, pooled, **values)
    assert_same_models(trained(name, by_class, **values), expected, 1e-7)
    assert_same_models(trained(name, by_class, remote=True, **values), expected, 1e-7)


@pytest.mark.parametrize("remote", [False, True])
def test_masks_change_it_only_by_their_rounding(remote):
    values = {"optimizer": "sgd", "weighted": True, **NETWORKS["mlp"]}
    masked = trained("mlp", by_class, remote=remote, secure_aggregation=True, **values)
    assert masked.clients.is_masked
    assert_same_models(masked, trained("mlp", pooled, **values), 1e-7)


@pytest.mark.parametrize(
    ("name", "optimizer"), [("mlp", "adam"), ("resnet", "sgd"), ("tabnet", "sgd")]
)
def test_it_is_pytorchs_training_on_the_pooled_rows(name, optimizer, monkeypatch):
    monkeypatch.setattr(network, "_EVALUATION_CELLS", 1)  # a batch in several blocks
    more = {"weight_decay": 0.1} if optimizer == "adam" else {"momentum": 0.5}
    training = start(name, by_class, weighted=True, optimizer=optimizer, **more)
    learner, rate = training.learner, training.settings.learning_rate
    stock = stock_network(learner.encoding, 3, training.settings, torch.float64).double()
    stock.load_state_dict(
        {k: torch.tensor(a) for k, a in weights_of(learner).items()}, strict=False
    )
    kind = torch.optim.AdamW if optimizer == "adam" else torch.optim.SGD
    stepper, (_, rows) = kind(stock.parameters(), rate, **more), make_table(100, 3)
    rows = rows.take(rows.row_id % 10 != 9)
    weight = torch.tensor((1 + rows.row_id % 7) / (1 + rows.row_id % 7).mean())
    for number in (1, 2, 3):
        learner.train_round(number)
        drawn = hashes(hash_keys(0, "joint batches", [number])[0], rows.row_id) / 2**64 < 30 / 90
        outputs = stock(torch.tensor(learner.encoding.inputs(rows.features[drawn])).double())
        outputs, sparsity = outputs if name == "tabnet" else (outputs, 0)
        losses = functional.cross_entropy(
            outputs, torch.tensor(rows.target[drawn]), reduction="none"
        )
        stepper.zero_grad()
        ((losses * weight[drawn]).mean() - 1e-3 * sparsity).backward()
        if name == "tabnet":
            torch.nn.utils.clip_grad_norm_(stock.parameters(), 1)
        stepper.step()
    for key, array in weights_of(learner).items():
        np.testing.assert_allclose(array, stock.state_dict()[key], 1e-6, 1e-7, err_msg=key)


@pytest.mark.parametrize("optimizer", [{}, {"optimizer": "sgd", "momentum": 0.9}])
def test_resuming_is_exact(optimizer, tmp_path):
    first = trained("mlp", by_class, **optimizer)
    second = start("mlp", by_class, **optimizer)
    resume(second, states_of(first), tmp_path)
    for number in (5, 6):
        assert second.learner.train_round(number) == first.learner.train_round(number)
    np.testing.assert_equal(states_of(second), states_of(first))


def test_a_step_without_rows_changes_nothing():
    training = start("mlp", by_class, batch_size=2, participation=0.25)
    moved = set()
    for number in range(1, 12):
        before = training.learner.current
        training.learner.train_round(number)
        has_moved = not torch.equal(training.learner.current, before)
        assert has_moved == ("gradient_norm" in training.learner.logged())
        moved.add(has_moved)
    assert moved == {False, True}


def test_a_batch_may_be_larger_than_any_client():
    training = start("mlp", lambda rows: rows.row_id % 20, clients=20, batch_size="auto")
    assert training.parts[0].details()["batch_size"] == 90


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("mlp", {"norm": "batch"}),
        ("resnet", {"norm": "batch"}),
        ("tabnet", {"norm_momentum": 0.1}),
        ("mlp", {"local_epochs": 2}),
    ],
)
def test_what_would_depend_on_the_division_is_refused_by_name(name, given):
    with pytest.raises(FedtabError, match=rf"^{next(iter(given))}: .*fedsgd"):
        settings_of(name, algorithm="fedsgd", **given)
