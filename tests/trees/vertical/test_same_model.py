"""Dividing the columns, with or without encryption, changes nothing in the model."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedtab.errors import FedtabError
from fedtab.trees import grower
from fedtab.trees.vertical.prediction import JointPrediction
from fedtab.trees.vertical.server import predict_jointly
from tests.federation.cases import arguments_of
from tests.federations import connect, federate
from tests.tables import make_table
from tests.trees.training import TASKS, losses, resume, started, state_of, train
from tests.trees.vertical.federations import HOLDINGS, PAILLIER, by_columns


def assert_same(
    name, schema, rows, holdings=HOLDINGS, privacy=(), threads=1, valid=None, **changes
):
    changes = {"rounds": 2, "depth": 4, "bins": 16} | changes
    expected, course = train(name, federate(schema, rows, rows.row_id % 3, valid), **changes)
    cohort = by_columns(schema, rows, holdings, threads, valid)
    model, progress = train(name, cohort, **changes, **dict(privacy))
    np.testing.assert_equal(model.arrays(), expected.arrays())
    np.testing.assert_array_equal(model.predict(rows.features), expected.predict(rows.features))
    assert losses(progress) == losses(course)
    return model


@pytest.mark.parametrize("privacy", [{}, PAILLIER], ids=["plain", "paillier"])
@pytest.mark.parametrize("classes", [*TASKS, 3])
@pytest.mark.parametrize("name", ["gbdt", "rf"])
def test_the_model_is_the_horizontal_one(name, classes, privacy):
    model = assert_same(name, *make_table(200, classes), privacy=privacy)
    assert len({column for tree in model.trees for column in tree.column[~tree.is_leaf]}) >= 3


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    owners=st.lists(st.integers(0, 3), min_size=5, max_size=5),
    name=st.sampled_from(["gbdt", "rf"]),
    classes=st.sampled_from(TASKS),
    rows=st.integers(4, 60),
    privacy=st.sampled_from([{}, PAILLIER]),
)
def test_any_division_of_the_columns_will_do(owners, name, classes, rows, privacy):
    holdings = [np.flatnonzero(np.equal(owners, party)) for party in range(max(owners) + 1)]
    assert_same(name, *make_table(rows, classes), holdings, privacy)


@pytest.mark.parametrize("privacy", [{}, PAILLIER], ids=["plain", "paillier"])
@pytest.mark.parametrize("holdings", [[range(5)], [[], range(5)], [[0, 1, 2, 4], [3]]])
def test_a_party_may_have_nothing_to_split_on(holdings, privacy):
    assert_same("gbdt", *make_table(80), holdings, privacy, valid=np.zeros(80, bool))


@pytest.mark.parametrize("name", ["gbdt", "rf"])
def test_a_level_may_come_in_blocks(name, monkeypatch):
    monkeypatch.setattr(grower, "BLOCK_BYTES", 1)
    assert_same(name, *make_table(300), privacy=PAILLIER, depth=5)


def test_worker_processes_give_the_same_model():
    assert_same("gbdt", *make_table(100), privacy=PAILLIER, threads=2)


def test_the_default_key_gives_the_same_model():
    assert_same("gbdt", *make_table(40), privacy={"encryption": "paillier"}, rounds=1, depth=2)


def test_a_resumed_run_goes_on_under_a_new_key():
    cohort = by_columns(*make_table(100))
    with (
        started("gbdt", cohort, remote=True, depth=3, **PAILLIER) as whole,
        started("gbdt", cohort, remote=True, depth=3, **PAILLIER) as resumed,
    ):
        whole.learner.train_round(1)
        resumed.clients.gather("cuts")  # delivers what the set-up told the parties
        resume(resumed, state_of(whole))
        assert resumed.learner.train_round(2) == whole.learner.train_round(2)
        np.testing.assert_equal(state_of(resumed), state_of(whole))
    (first,), (second,) = (arguments_of(each.wires[1], "use_modulus") for each in (whole, resumed))
    assert not np.array_equal(first, second)


def test_the_routing_bits_take_validation_rows_to_their_leaves():
    cohort = by_columns(*make_table(600))
    with started("gbdt", cohort, remote=True, depth=3) as training:
        training.learner.train_round(1)
        (tree,), valid = training.learner.trees, cohort.shards[0].valid
        routed = np.zeros((1, len(valid)))
        training.parts[0]._valid.add_leaf_values(tree.values, routed)
        bins = training.learner.binning().apply(valid.features)
    np.testing.assert_array_equal(routed, tree.predict(bins))


@pytest.mark.parametrize("block_bytes", [1, grower.BLOCK_BYTES])
@pytest.mark.parametrize(("name", "classes"), [("gbdt", 3), ("rf", 3), ("gbdt", 0)])
def test_parties_predict_together_what_the_whole_model_does(
    name, classes, block_bytes, monkeypatch
):
    monkeypatch.setattr(grower, "BLOCK_BYTES", block_bytes)  # it decides the nodes' order
    schema, rows = make_table(200, classes)
    cohort = by_columns(schema, rows)
    model, _ = train(name, cohort, rounds=2, depth=4)
    restore = partial(type(model).from_arrays, schema=schema)
    joint, parties, _ = connect(cohort, lambda own: JointPrediction(own, restore), remote=True)
    for party in parties:
        party.stage(party.cohort.shards[0].valid.features)
    predict_jointly(joint, model)
    with pytest.raises(FedtabError, match="no operation"):  # any request delivers what was told
        joint.clients.gather("none", to=[0])
    expected = model.predict(cohort.shards[0].valid.features)
    np.testing.assert_array_equal(parties[0].predicted(), expected)
