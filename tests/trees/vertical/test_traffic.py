"""What the parties see, and what it costs, from the messages on the wires."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from fedtab.errors import FedtabError
from fedtab.trees.grower import PLACE
from tests.federation.cases import arguments_of, arrays_in, as_bytes, values_in
from tests.tables import make_table
from tests.trees.training import details_of, started, state_of
from tests.trees.vertical.federations import HOLDINGS, PAILLIER, by_columns

CIPHERTEXT = 64  # bytes, for a key of 256 bits


@dataclass
class Tap:
    """What crossed to and from the parties without labels during training.

    calls: in the order of the parties. down, up: the arrays in them, and in the replies.
    """

    traffic: object
    wires: list
    calls: list
    replies: list

    @property
    def down(self):
        return arrays_in(self.calls)

    @property
    def up(self):
        return arrays_in(self.replies)


def tapped(rows, schema, name="gbdt", holdings=HOLDINGS, **changes):
    changes = {"rounds": 2, "depth": 3} | changes
    with started(name, by_columns(schema, rows, holdings), remote=True, **changes) as training:
        training.run()
        log = [entry for wire in training.wires[1:] for entry in wire.log]
        calls, replies = [call for request, _ in log for call in request], [r for _, r in log]
        tap = Tap(training.clients.traffic, training.wires, calls, replies)
        return tap, training.learner.model()


def are_ciphertexts(value):
    is_bytes = isinstance(value, np.ndarray) and value.dtype == np.uint8
    return is_bytes and value.shape[1:] == (CIPHERTEXT,)


def test_plain_gradients_give_the_labels_away():
    schema, rows = make_table(200)
    tap, _ = tapped(rows, schema)
    np.testing.assert_array_equal(tap.down[0] > 0, rows.target[rows.row_id % 10 != 9])


@pytest.mark.parametrize("name", ["gbdt", "rf"])
def test_only_ciphertexts_depend_on_the_size_of_the_gradients(name):
    """Negating the target negates every gradient and every sum, and keeps the trees' shapes."""
    schema, rows = make_table(200, classes=0)
    # One numeric column each: negation would reverse the order of categories.
    rows = replace(rows, features=rows.features * np.float32([1, 1, 1, 1, np.nan]))
    mirrored = replace(rows, target=-rows.target)

    def readable(table, **privacy):
        tap, _ = tapped(table, schema, name, **privacy)
        calls = [call for call in tap.calls if call[1] != "use_modulus"]
        seen = values_in([calls, tap.replies] if privacy else calls)
        return [as_bytes(value) for value in seen if not are_ciphertexts(value)]

    assert readable(rows) != readable(mirrored)
    assert readable(rows, **PAILLIER) == readable(mirrored, **PAILLIER)


@pytest.mark.parametrize(("name", "classes"), [("gbdt", 2), ("gbdt", 3), ("rf", 3)])
def test_a_party_without_labels_gets_no_plain_gradient(name, classes):
    schema, rows = make_table(200, classes)
    plain, _ = tapped(rows, schema, name)
    secrets = np.concatenate([m.ravel() for m in plain.down + plain.up if m.dtype == np.int64])
    secrets = {number.tobytes() for number in secrets[abs(secrets) > 2**32] if number % 2**32}
    tap, _ = tapped(rows, schema, name, **PAILLIER)
    seen = b"".join(message.tobytes() for message in tap.down + tap.up)
    windows = {seen[start : start + 8] for start in range(len(seen))}
    assert not windows & (secrets | {secret[::-1] for secret in secrets})
    # Numbers in the clear name nodes, columns and bins, and nothing is a float.
    assert all(m.dtype == np.uint8 or m.dtype.kind == "i" for m in tap.down + tap.up)
    assert max(abs(m).max(initial=0) for m in tap.down + tap.up) <= 256
    others = [v for v in values_in([tap.calls, tap.replies]) if not isinstance(v, np.ndarray)]
    assert {type(value) for value in others} == {str, int, type(None)}
    assert max(abs(value) for value in others if isinstance(value, int)) <= 256


def test_a_forest_shows_which_rows_share_a_class_and_says_so(monkeypatch):
    """Every party knows a node's rows, and whether its histograms are asked for."""
    schema, rows = make_table(300, classes=3)
    cohort, depth = by_columns(schema, rows), 12
    labels = cohort.shards[0].train.target
    together = np.zeros((len(labels),) * 2, bool)
    with started("rf", cohort, depth=depth, bins=16, **PAILLIER) as training:
        learner = training.learner
        asked, ask = set(), learner.source.add_histograms
        monkeypatch.setattr(
            learner.source, "add_histograms", lambda *a: asked.update(a[0].tolist()) or ask(*a)
        )
        for number in range(1, 11):
            asked.clear()
            learner.train_round(number)
            places = np.concatenate(learner._grower._nodes)[:, PLACE]
            for node in set(np.flatnonzero(places < 2**depth).tolist()) - asked:
                members = training.parts[0].train.members(node)
                together[np.ix_(members, members)] = True
        warnings = details_of(training)["warnings"]
    groups = connected_components(together)[1]
    assert (labels[:, None] == labels)[groups[:, None] == groups].all()
    assert np.sort(np.bincount(groups))[-3:].sum() > 0.8 * len(labels)
    assert "which rows share a class" in warnings[-1]


def test_no_ciphertext_repeats_although_gradients_do():
    schema, rows = make_table(200)
    tap, _ = tapped(rows, schema, **PAILLIER)
    sent = list(filter(are_ciphertexts, arrays_in(arguments_of(tap.wires[1], "use_gradients"))))
    assert [len(m) for m in sent] == [180, 180]
    every = np.concatenate([*sent, *filter(are_ciphertexts, tap.up)])
    assert len(np.unique(every, axis=0)) == len(every) > 360
    assert abs(np.unpackbits(every[:, 2:]).mean() - 0.5) < 0.01


@pytest.mark.parametrize("privacy", [{}, PAILLIER], ids=["plain", "paillier"])
def test_a_level_takes_two_round_trips_however_many_nodes_it_has(privacy):
    schema, rows = make_table(600, classes=0)
    tap, model = tapped(rows, schema, holdings=([], range(5)), rounds=1, bins=16, **privacy)
    assert len(model.trees[0].child) == 15
    # After the bins' widths: 3 levels, or 1 + 1 + 2 histograms and 7 splits.
    assert tap.traffic.message_counts() == {
        "round_trips": 1 + 2 * 3,
        "messages": 2 * (1 + 2 * 3),
        "per_node_round_trips": 1 + 4 + 7,
        "per_node_messages": 2 * (1 + 4 + 7),
    }
    assert tap.traffic.bytes_down == sum(message.nbytes for message in tap.down)
    assert tap.traffic.bytes_up == sum(message.nbytes for message in tap.up)


def test_only_a_columns_owner_hears_of_its_split():
    schema, rows = make_table(600, classes=0)
    tap, model = tapped(rows, schema, rounds=1)
    (tree,) = model.trees
    indices = np.array([column.index for column in model.binning.columns])
    owners = np.array([1, 0, 2, 1, 2])[indices[tree.column]]
    levels = [owners[first : 2 * first + 1] for first in (0, 1, 3)]
    asked = [set(level) - {0} for level in levels]
    assert not tree.is_leaf[:7].any()
    assert sum(len(m) for m in tap.down if m.ndim == 2) == np.count_nonzero(owners[:7])
    for party, wire in enumerate(tap.wires):
        told = [node for nodes, _, _ in arguments_of(wire, "sides") for node in nodes]
        assert sorted(told) == np.flatnonzero(owners[:7] == party).tolist()
    assert tap.traffic.round_trips == 1 + 3 + sum(map(bool, asked))
    assert tap.traffic.messages == 2 * 2 + 3 * 4 + 2 * sum(map(len, asked))


@pytest.mark.parametrize(("name", "classes"), [("rf", 0), ("gbdt", 2)])
def test_other_models_grow_nodes_of_one_class_like_any_other(name, classes):
    cohort = by_columns(*make_table(20, classes))
    with started(name, cohort, **PAILLIER) as training:
        assert not training.learner._grower._rules.counts_classes
        assert not any("share a class" in warning for warning in details_of(training)["warnings"])


def test_a_lone_party_sends_nothing():
    schema, rows = make_table(100)
    tap, _ = tapped(rows, schema, holdings=[range(5)], **PAILLIER)
    assert (tap.traffic.bytes_up, tap.traffic.bytes_down, tap.traffic.messages) == (0, 0, 0)


@pytest.mark.parametrize(("bits", "warnings"), [({"key_bits": 2040}, 1), ({}, 0)])
def test_a_short_key_is_warned_of(bits, warnings):
    cohort = by_columns(*make_table(20))
    with started("gbdt", cohort, remote=True, encryption="paillier", **bits) as training:
        assert len(details_of(training).get("warnings", ())) == warnings
    ((modulus,),) = arguments_of(training.wires[1], "use_modulus")
    assert int.from_bytes(modulus).bit_length() == bits.get("key_bits", 2048)


def test_the_secret_key_stays_with_the_label_holder():
    cohort = by_columns(*make_table(100))
    with started("gbdt", cohort, remote=True, rounds=1, depth=2, **PAILLIER) as training:
        training.run()
        stored = [training.learner.model().arrays(), state_of(training), details_of(training)]
        for operation in ("public_modulus", "decrypt", "gradients"):
            with pytest.raises(FedtabError, match=f"no operation `{operation}`"):
                training.clients.gather(operation, to=[1])
    assert [hasattr(party, "_secret") for party in training.parts] == [True, False, False]
    seen = as_bytes([stored, [wire.log for wire in training.wires]])
    p, _, q, _ = training.parts[0]._secret
    assert (p * q).to_bytes(32) in seen
    for prime in (p, q):
        for form in (prime.to_bytes(16), prime.to_bytes(16, "little"), str(prime).encode()):
            assert form not in seen
