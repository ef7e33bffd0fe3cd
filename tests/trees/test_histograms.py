import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fedtab.trees.compiled import Threads
from fedtab.trees.histograms import Layout
from fedtab.trees.node_rows import NodeRows

WIDTHS = np.array([3, 256, 7, 2])


@given(
    seed=st.integers(0, 1000),
    rows=st.integers(0, 60),
    outputs=st.sampled_from([1, 3]),
    count=st.integers(1, len(WIDTHS)),
    clients=st.integers(1, 4),
)
def test_clients_histograms_add_up_to_the_plain_sums(seed, rows, outputs, count, clients):
    rng = np.random.default_rng(seed)
    bins = rng.integers(0, WIDTHS, (rows, len(WIDTHS)), dtype=np.uint8)
    response, weight = rng.integers(-(2**55), 2**55, rows), rng.integers(1, 2**55, rows)
    output, owner = rng.integers(0, outputs, rows), rng.integers(0, clients, rows)
    goes_right = rng.random((1, 256)) < 0.5
    columns = np.sort([rng.permutation(len(WIDTHS))[:count] for _ in range(2)], axis=1)
    layout = Layout.of(columns, WIDTHS)

    cells = np.zeros((layout.cells, outputs + 1), np.int64)
    for client in range(clients):
        own = owner == client
        node_rows = NodeRows(bins[own], threads=Threads(1))
        node_rows.start_trees(response[own][None], weight[own][None], output[own])
        node_rows.split(np.array([0]), np.array([1]), np.packbits(goes_right, 1, "little"))
        node_rows.add_histograms(np.array([1, 2]), layout, cells)

    expected = np.zeros_like(cells)
    for row in range(rows):
        side = int(goes_right[0, bins[row, 1]])
        for column, offset in zip(columns[side], layout.offsets[side], strict=True):
            expected[offset + bins[row, column], output[row]] += response[row]
            expected[offset + bins[row, column], outputs] += weight[row]
    np.testing.assert_array_equal(cells, expected)
