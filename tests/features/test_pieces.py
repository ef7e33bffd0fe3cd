"""`encoding: piecewise`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedtab.data.schema import Column, Rows, Schema
from fedtab.features.agreement import agree_on_encoding
from fedtab.features.encoding import Encoding
from fedtab.features.statistics import ColumnStatistics
from fedtab.trees.client import TreeClient
from fedtab.trees.server import agree
from tests.federations import connect, federate
from tests.tables import make_table


def encoding_of(cohort, bins, remote=False):
    rows = sum(len(shard.train) for shard in cohort.shards)
    clients = connect(cohort, ColumnStatistics, remote)[0].clients
    return agree_on_encoding(clients, cohort.schema, rows, bins)


def of_column(values, bins):
    features, ids = np.float32(values)[:, None], np.arange(len(values))
    cohort = federate(Schema((Column("x"),), "y"), Rows(features, ids / 2, ids), ids % 2, ids < 0)
    return encoding_of(cohort, bins), features


@pytest.mark.parametrize("clients", [1, 7])
def test_the_knots_are_the_trees_cuts_for_every_division(clients):
    schema, rows = make_table()
    owner = np.argsort(np.argsort(rows.features[:, 0])) * clients // len(rows)
    encoding = encoding_of(federate(schema, rows, owner), 8, remote=True)
    binning, _ = agree(connect(federate(schema, rows, rows.row_id % 3), TreeClient)[0], 8)
    assert set(encoding.piece_columns) == {0, 1, 2}
    for column in binning.columns[:3]:
        knots = encoding.piece_knots[:, encoding.piece_columns == column.index]
        np.testing.assert_array_equal(knots, [column.table[:-1], column.table[1:]])


def test_pieces_follow_the_standard_inputs_and_are_zero_at_the_mean_and_for_a_gap():
    encoding, _ = of_column([0, 2, 4, 6, np.nan], 8)  # the cuts are 1, 3 and 5
    inputs = encoding.inputs(np.float32([[-9], [2], [3], [4], [7], [3e38], [np.nan]]))
    assert encoding.sources.tolist() == [0] * 4
    assert inputs[:, 1].tolist() == [0] * 6 + [1]
    expected = [[-1, 0], [-0.5, 0], [0, 0], [0, 0.5], [0, 1 + np.log(2)], [0, 6], [0, 0]]
    np.testing.assert_allclose(inputs[:, 2:], expected, 1e-6)


@pytest.mark.parametrize("distinct", range(2, 9))
def test_few_values_can_each_get_any_effect_and_no_input_is_redundant(distinct):
    encoding, features = of_column(range(distinct), 8)
    design = np.column_stack([np.ones(distinct), encoding.inputs(features)])
    assert design.shape[1] == np.linalg.matrix_rank(design, 1e-4) == distinct


@given(
    st.lists(st.floats(width=32, allow_infinity=False), min_size=1, max_size=30), st.integers(3, 9)
)
def test_inputs_are_bounded_and_survive_storing(values, bins):
    encoding, features = of_column(values, bins)
    inputs = encoding.inputs(features)
    assert np.abs(inputs).max() <= 10
    assert len(encoding.piece_columns) <= bins - 2
    np.testing.assert_array_equal(Encoding.from_arrays(encoding.arrays()).inputs(features), inputs)


def test_a_standard_encoding_stores_nothing_about_pieces():
    assert not [name for name in of_column(range(9), 0)[0].arrays() if "piece" in name]
