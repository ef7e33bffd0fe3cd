from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedtab.errors import FedtabError
from fedtab.trees.histograms import CellForm, Layouts
from fedtab.trees.horizontal.rings import Paths, Rings, bin_bits
from tests.federations import federate
from tests.tables import make_table
from tests.trees.training import TASKS, started, train

SIGNED = CellForm(1, (0, 0), (1023, 255), is_signed=True)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 64), max_size=20))
def test_a_ring_of_any_width_takes_just_its_bits(bits):
    size, total = -(-sum(bits) // 8), np.zeros(len(bits), np.uint64)
    rings = Rings(SIGNED, np.arange(len(bits)), np.uint8(bits), np.empty(0), size)
    terms = np.random.default_rng(0).integers(0, 2**64, (3, len(bits)), np.uint64)
    assert all(rings.add(total, rings.pack(term)) for term in terms)
    moduli = 2 ** np.array(bits, object)
    assert (total.astype(object) % moduli == terms.astype(object).sum(axis=0) % moduli).all()
    assert not rings.add(total, np.zeros(size + 1, np.uint8))


def test_rings_follow_the_sizes_of_bins_and_the_weight_of_the_node():
    """Empty bins don't travel, tiny ones look alike, and the widest is left out where it can be."""
    widths, sizes = np.array([3, 3]), np.array([0, 128, 128, 1, 7, 248])
    paths = Paths(widths, bin_bits(sizes, 256, SIGNED), SIGNED, trees=1)
    root, layout = np.zeros(1, int), Layouts(widths).of(1, None)
    assert paths.rings(root, np.uint8([64]), layout).bits.tolist() == [10, 7, 10, 7, 6, 3, 6, 3]
    assert paths.rings(root, np.uint8([4]), layout).bits.tolist() == [10, 4, 10, 4, 6, 3, 6, 3]


@pytest.mark.parametrize("classes", TASKS)
@pytest.mark.parametrize("weights", [None, (1e-6, 0.9), (1, 1e9), (1e9, 1e-6), (1.001, 3)], ids=str)
def test_no_ring_overflows_where_a_tiny_bin_has_all_the_weight_or_error(classes, weights):
    schema, rows = make_table(2000, classes)
    is_rare = rows.row_id < 8
    rows.features[is_rare, 0], rows.features[is_rare, 3] = 99, 8
    rows.target[:] = np.where(is_rare, classes - 1 if classes else 1e12, rows.target // 2)
    if weights:
        schema = replace(schema, weight="w")
        rows = replace(rows, weight=np.where(is_rare, weights[1], weights[0]).astype(float))
    cohort = federate(schema, rows, rows.row_id % 3)
    boosted = {"learning_rate": 1.9, "min_child_weight": 0}
    for name, changes in [("gbdt", boosted), ("gbdt", boosted | {"gradient_bits": 2}), ("rf", {})]:
        plain, masked = (
            train(name, cohort, rounds=2, depth=3, bins=16, secure_aggregation=on, **changes)[0]
            for on in (False, True)
        )
        np.testing.assert_equal(masked.arrays(), plain.arrays())


@pytest.mark.parametrize("change", [lambda sent: sent[1:], np.int8, lambda _: "cells"])
def test_a_malformed_message_is_refused_with_its_clients_number(change, monkeypatch):
    schema, rows = make_table(60)
    cohort = federate(schema, rows, rows.row_id % 3)
    with started("gbdt", cohort, remote=True, bins=4, secure_aggregation=True) as training:
        term = training.wires[1].agent.term
        monkeypatch.setattr(training.wires[1].agent, "term", lambda *c: (change(term(*c)[0]), []))
        with pytest.raises(FedtabError, match=r"from client 1 was refused.*`sum_histograms`"):
            training.run()
