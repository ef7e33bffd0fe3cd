import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedtab.errors import FedtabError
from fedtab.trees import compiled, node_rows
from fedtab.trees.compiled import Threads
from fedtab.trees.histograms import CellForm, Layout
from fedtab.trees.horizontal import client
from fedtab.trees.horizontal.packing import add_packed, pack_cells
from fedtab.trees.node_rows import Meter, NodeRows
from tests.federation.cases import as_bytes
from tests.federations import federate
from tests.tables import make_table
from tests.trees.training import started

WIDTHS, NODES = np.array([3, 40, 7, 2]), np.arange(2, 6)


def metered(bins, terms, sizes, masks, layout, form, threads):
    """The histograms of the children of two trees' roots, and the meter's reading."""
    rows, cells = NodeRows(bins, threads), np.zeros((layout.cells, form.outputs + 1), np.int64)
    rows.start_trees(*map(np.ascontiguousarray, terms))
    rows.split(np.arange(2), np.array([1, 2]), masks)
    return cells, rows.add_metered(NODES, layout, cells, Meter(bins, np.array(sizes), WIDTHS, form))


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    sizes=st.lists(st.sampled_from([0, 1, 2, 5, 250]), min_size=1, max_size=4),
    outputs=st.sampled_from([1, 3]),
    count=st.integers(1, len(WIDTHS)),
    bits=st.sampled_from([1, 9, 52]),
    shift=st.sampled_from([0, 1]),
    threads=st.sampled_from([1, 3]),
    is_marked=st.booleans(),
)
def test_the_meter_tells_the_size_of_messages_that_add_up_to_its_cells(
    sizes, outputs, count, bits, shift, threads, is_marked
):
    rng, shape = np.random.default_rng(sum(sizes)), (2, sum(sizes))
    bins = rng.integers(0, WIDTHS, (sum(sizes), len(WIDTHS)), dtype=np.uint8)
    weight, output = rng.integers(0, 2**bits, shape) << shift, rng.integers(0, outputs, shape[1])
    response = weight if outputs > 1 else rng.integers(-(2**bits), 2**bits, shape) << shift
    form = CellForm(outputs, (shift, shift), (2**62, 2**62), is_signed=outputs == 1)
    layout = Layout.of(np.sort([rng.permutation(4)[:count] for _ in NODES], axis=1), WIDTHS)
    masks, pool = rng.integers(0, 256, (2, 32), np.uint8), Threads(threads)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiled, "_STEPS_PER_THREAD", 1)
        if not is_marked:
            patch.setattr(node_rows, "_mark", lambda *arguments: False)
        fused, reading = metered(bins, (response, weight, output), sizes, masks, layout, form, pool)
    pool.close()

    total, size = np.zeros_like(fused), 0
    for stop, rows in zip(np.cumsum(sizes), sizes, strict=True):
        own = slice(stop - rows, stop)
        terms = response[:, own], weight[:, own], output[own]
        cells, alone = metered(bins[own], terms, [rows], masks, layout, form, Threads(1))
        sent = pack_cells([(cells, layout, alone.lengths, alone.size)], WIDTHS, form)
        assert add_packed(total, layout, WIDTHS, form, sent)
        for damaged in (sent[:-1], np.append(sent, np.uint8(0))):
            assert not add_packed(total.copy(), layout, WIDTHS, form, damaged)
        size += sent.nbytes
    np.testing.assert_array_equal(total, fused)
    assert size == reading.size


@pytest.mark.parametrize("name", ["gbdt", "rf"])
def test_a_message_is_the_same_if_it_is_packed_node_by_node(name, monkeypatch):
    schema, rows = make_table(200, classes=3)
    cohort, logs = federate(schema, rows, rows.row_id % 2), set()
    for at_once in (2**24, 1):
        monkeypatch.setattr(client, "_BYTES_AT_ONCE", at_once)
        with started(name, cohort, remote=True, rounds=2, bins=8) as training:
            training.run()
        logs.add(as_bytes(training.wires[0].log))
    assert len(logs) == 1


def test_a_cell_takes_only_the_bits_that_it_needs():
    """Two rows of weight 3 have 3 bits for their weights, and 4 and a sign for responses ±4."""
    layout, form = Layout.of(np.array([[0, 1]]), WIDTHS), CellForm(1, (0, 0), (9, 9), True)
    rows = NodeRows(bins := np.uint8([[1, 5, 0, 0], [1, 6, 0, 0]]), Threads(1))
    rows.start_trees(np.array([[4, -4]]), np.array([[3, 3]]))
    cells, meter = np.zeros((43, 2), np.int64), Meter(bins, np.array([2]), WIDTHS, form)
    header, bitmaps, numbers = 1 + 2 * 6, 3 + 40, (1 + 2 - 1) * (3 + 4 + 1)
    assert rows.add_metered(np.zeros(1, int), layout, cells, meter).size == 9
    assert header + bitmaps + numbers == 8 * 9


@given(st.binary(max_size=200))
def test_any_bytes_are_read_within_the_cells(sent):
    layout, form = Layout.of(np.array([[0, 3]]), WIDTHS), CellForm(3, (0, 0), (9, 9), False)
    cells = np.zeros((layout.cells + 256, 4), np.int64)
    add_packed(cells[: layout.cells], layout, WIDTHS, form, np.frombuffer(sent, np.uint8))
    assert not cells[layout.cells :].any()


@pytest.mark.parametrize("reply", [np.zeros(1, np.uint8)[:0], np.zeros(1), "cells", [1]], ids=str)
def test_a_malformed_message_is_refused_with_its_clients_number(reply, monkeypatch):
    schema, rows = make_table(60)
    with started("gbdt", federate(schema, rows, rows.row_id % 2), remote=True, bins=4) as training:
        monkeypatch.setattr(training.wires[1].agent, "packed", lambda *call: reply)
        with pytest.raises(FedtabError, match=r"from client 1 was refused.*`sum_histograms`"):
            training.run()
