from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedtab.data.schema import Column, Rows, Schema
from fedtab.federation.client import Shard
from fedtab.nets.model import NetModel
from fedtab.nets.solo import in_common_shape
from tests.federations import federate
from tests.nets.cases import NETWORKS, encoding_of, federation_of, run, settings_of, start_exact


def solo(name, federation, **changes):
    return start_exact(federation, settings_of(name, algorithm="solo", **changes))


@pytest.mark.parametrize("name", NETWORKS)
def test_nothing_is_sent_and_other_clients_rows_change_nothing(name):
    one = federation_of([20, 40, 0], classes=0)
    rows = one.shards[1].train
    strange = Rows(np.abs(rows.features[:9]) // 300, rows.target[:9] * 50, rows.row_id[:9])
    other = replace(one, shards=[one.shards[0], Shard(strange, strange), one.shards[1]])
    models = []
    for federation in (one, other):
        training = solo(name, federation, optimizer="sgd", learning_rate=0.2, patience=2)
        run(training, 8, patience=2)
        models.append(training.learner.model().models)
        assert (training.clients.traffic.bytes_up, training.clients.traffic.bytes_down) == (0, 0)
    assert models[0][2] is None
    for key, array in models[0][0].arrays().items():
        np.testing.assert_allclose(models[1][0].arrays()[key], array, atol=1e-9)


@pytest.mark.parametrize("patience", [None, 2])
def test_each_client_keeps_its_own_best_round(patience):
    federation = federation_of([12, 60, 25], valid=45)
    training = solo("mlp", federation, learning_rate=0.1, patience=patience)
    learner, (part,) = training.learner, training.parts
    losses, vectors = [], []
    for number in range(1, 21):
        learner.train_round(number)
        vectors.append(part.state()["models"])
        losses.append([])
        for client, vector, encoding in zip(
            federation.shards, part.memory["models"], part.encodings, strict=True
        ):
            model = NetModel(federation.schema, encoding, part.stacked, vector)
            predicted, truth = model.predict(client.valid.features), client.valid.target
            losses[-1].append(-np.log(predicted[np.arange(len(truth)), truth]).mean())
    learner.keep()

    def best_of(own):
        for done in range(1, len(own) + 1):
            if done - (best := np.argmin(own[:done]) + 1) == patience:
                break
        return best - 1

    best = [best_of(own) for own in np.transpose(losses)]
    assert len(set(best)) > 1
    assert (best == np.argmin(losses, 0).tolist()) == (patience is None)
    np.testing.assert_array_equal(part.kept, [vectors[r][c] for c, r in enumerate(best)])


@given(st.integers(0, 2**32), st.integers(0, 300))
def test_the_common_shape_only_adds_zeros_to_a_clients_own_inputs(seed, size):
    random = np.random.default_rng(seed)
    columns = Column("few", ("a", "b")), Column("x"), Column("many", ("v",) * 150), Column("y")
    schema = Schema(columns, "target")
    features = random.integers(0, [2, 9, 150, random.integers(1, 3)], (size + 20, 4))
    features = np.where(random.random(features.shape) < 0.02, np.nan, features).astype(np.float32)
    rows = Rows(features[:size], random.normal(size=size), np.arange(size))
    own = encoding_of(federate(schema, rows, rows.row_id * 0, clients=1))
    common = in_common_shape(own, schema)
    assert common.sources.tolist() == [1, 3, 1, 3] + [0] * 3 + [2] * 100
    narrow, wide = own.inputs(features), common.inputs(features)
    np.testing.assert_array_equal(wide[:, wide.any(0)], narrow[:, narrow.any(0)])
