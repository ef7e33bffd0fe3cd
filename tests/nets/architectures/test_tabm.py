"""F-TabM against its authors' package, which also trains the client-by-client reference."""

import numpy as np
import pytest
import tabm
import torch

from benchmarks import plain_loop
from fedtab.nets.model import restore
from fedtab.nets.stack import trainer
from fedtab.settings.base import ConflictError
from tests.federations import start
from tests.nets.cases import (
    ALGORITHMS,
    assert_same_models,
    federation_of,
    run,
    settings_of,
    start_exact,
    weights_of,
)

SMALL = {"hidden": (7, 7), "k": 3, "bins": 4, "batch_size": 16}
SGD = {"optimizer": "sgd", "learning_rate": 0.05}


def their_name(name):
    part, *rest = name.split(".")
    return (
        f"output.{rest[0]}"
        if part == "head"
        else f"backbone.blocks.{int(rest[0]) // 2}.0.{rest[1]}"
    )


def theirs_with(weights):
    members, inputs = weights["body.0.r"].shape
    outputs = weights["head.bias"].shape[1]
    network = tabm.TabM.make(
        n_num_features=inputs, d_out=outputs, k=members, n_blocks=2, d_block=7, dropout=0.0
    ).double()
    network.load_state_dict({their_name(name): torch.tensor(a) for name, a in weights.items()})
    return network


class TheirLoop(plain_loop.PlainLoop):
    def _loss(self, outputs, targets):
        members = outputs.unbind(1)
        return sum(super(TheirLoop, self)._loss(own, targets) for own in members) / len(members)

    def _validate(self):
        return None


@pytest.mark.parametrize("is_fused", [True, False])
@pytest.mark.parametrize(("classes", "optimizer"), [(0, SGD), (3, SGD), (3, {})])
def test_training_and_predicting_match_the_package(classes, optimizer, is_fused, monkeypatch):
    settings = settings_of("tabm", dropout=0, weight_decay=0.1, **SMALL, **optimizer)
    federation = federation_of([17, 0, 40, 1, 5], classes)
    if not is_fused:
        monkeypatch.setattr(trainer, "can_fuse", lambda layers: False)
    learner = start_exact(federation, settings).learner
    initial = weights_of(learner)
    monkeypatch.setattr(plain_loop, "stock_network", lambda *given: theirs_with(initial))
    loop = TheirLoop(federation, settings, torch.float64)
    for number in (1, 2):
        learner.train_round(number)
        loop.train_round(number)
    for name, array in weights_of(learner).items():
        np.testing.assert_allclose(array, loop.network.state_dict()[their_name(name)], atol=1e-9)
        assert np.abs(array - initial[name]).max() > 1e-4

    rows = federation.shards[0].valid
    outputs = loop.outputs(loop.tensors(rows)[0])
    expected = outputs.softmax(2).mean(1).numpy()
    if not classes:
        expected = loop.encoding.own_units(outputs.mean(1)[:, 0].numpy())
    stored = restore(learner.model().arrays(), federation.schema, settings)
    np.testing.assert_allclose(stored.predict(rows.features), expected, rtol=1e-8)


@pytest.mark.parametrize("encoding", ["standard", "piecewise"])
def test_members_start_apart_only_in_their_first_scales_and_their_heads(encoding):
    learner = start(federation_of([60]), settings_of("tabm", encoding=encoding)).learner
    weights, sources = weights_of(learner), learner.encoding.sources
    r = weights["body.0.r"]
    assert len(np.unique(r, axis=1).T) == len(set(sources)) < len(sources)
    assert (np.abs(r) == 1).all() == (encoding == "standard")
    assert all((weights[name] == 1).all() for name in ("body.0.s", "body.2.r", "body.2.s"))
    assert not np.ptp(weights["body.0.bias"], axis=0).any()
    assert np.ptp(weights["head.weight"], axis=0).all()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_trains_alike_in_a_stack_and_apart_or_is_refused(algorithm):
    values = SMALL | SGD | ALGORITHMS[algorithm]
    if algorithm in ("fedbn", "projected"):
        with pytest.raises(ConflictError, match=r"(fedbn|projection).*tabm"):
            settings_of("tabm", **values)
        return
    settings = settings_of("tabm", **values)
    stacked, apart = (start_exact(federation_of([20, 9]), settings, r) for r in (False, True))
    for training in (stacked, apart):
        assert not run(training, 2).diverged
    assert_same_models(stacked, apart)
