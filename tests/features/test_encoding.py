import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import StandardScaler

from fedtab.data.schema import Column, Rows, Schema
from fedtab.features import statistics
from fedtab.features.encoding import MOST_CATEGORIES
from tests.federations import federate
from tests.nets.cases import encoding_of
from tests.tables import make_table


def encode(values, categories=None, target=None):
    """The encoding and inputs of a one-column regression table held by three clients."""
    features, ids = np.array(values, np.float32)[:, None], np.arange(len(values))
    rows = Rows(features, ids / 2 if target is None else target, ids)
    schema = Schema((Column("x", categories),), "y")
    encoding = encoding_of(federate(schema, rows, ids % 3, np.zeros(len(ids), bool)))
    return encoding, encoding.inputs(features)


@given(st.integers(1, 40), st.integers(0, 1000))
def test_any_division_of_the_rows_gives_the_pooled_scaling(clients, seed):
    schema, rows = make_table(90, classes=0)
    owner = np.random.default_rng(seed).integers(0, clients, len(rows))
    encoding = encoding_of(federate(schema, rows, owner, clients=clients))
    train = rows.take(rows.row_id % 10 != 9)
    expected = StandardScaler().fit_transform(train.features[:, :3].astype(float))
    inputs = encoding.inputs(train.features)
    np.testing.assert_allclose(inputs[:, :3], np.nan_to_num(expected), atol=1e-6)
    np.testing.assert_allclose(encoding.target_scale, [train.target.mean(), train.target.std()])


def test_gaps_and_categories_become_flags_and_constants_vanish():
    schema, rows = make_table()
    encoding = encoding_of(federate(schema, rows, rows.row_id % 3))
    gappy, colour = rows.features[:, 2], rows.features[:, 4]
    flags = np.column_stack([np.isnan(gappy), np.isnan(colour), *(colour == k for k in range(4))])
    assert encoding.sources.tolist() == [0, 1, 2, 2, 4, 4, 4, 4, 4]
    np.testing.assert_array_equal(encoding.inputs(rows.features)[:, 3:], flags)


def test_validation_rows_do_not_shape_the_encoding():
    schema, rows = make_table(classes=0)
    before = encoding_of(federate(schema, rows, rows.row_id % 3)).arrays()
    rows.features[9::10] = [9, 9, 9, np.nan, 0]
    rows.target[9::10] = -5
    np.testing.assert_equal(encoding_of(federate(schema, rows, rows.row_id % 3)).arrays(), before)


def test_block_size_changes_nothing(monkeypatch):
    schema, rows = make_table()
    federation = federate(schema, rows, rows.row_id % 2)
    whole = encoding_of(federation).inputs(rows.features)
    monkeypatch.setattr(statistics, "BLOCK_CELLS", 28)
    monkeypatch.setattr("fedtab.features.encoding.BLOCK_CELLS", 28)
    blocks = list(encoding_of(federation).input_blocks(rows.features))
    assert len(blocks) > 100
    np.testing.assert_allclose(np.concatenate(blocks), whole, atol=1e-6)


@pytest.mark.parametrize("far", [[1e4], [-3e38], [1e30, 1e15, -1e6]])
def test_far_outliers_leave_the_other_rows_standardised(far):
    ordinary = np.random.default_rng(0).normal(20, 3, 300)
    _, inputs = encode([*ordinary, *far])
    expected = (ordinary - ordinary.mean()) / ordinary.std()
    np.testing.assert_allclose(inputs[:300, 0], expected, atol=1e-5)
    np.testing.assert_allclose(inputs[300:, 0], 10 * np.sign(far))


def test_far_values_keep_their_order():
    encoding, _ = encode([-1, 1] * 20)
    inputs = encoding.inputs(np.float32([[-50], [4], [5], [6], [50]]))[:, 0]
    np.testing.assert_allclose(inputs, [-5 - np.log(46), 4, 5, 5 + np.log(2), 5 + np.log(46)], 1e-6)


def test_a_rare_flag_is_not_mistaken_for_an_outlier():
    _, inputs = encode([0] * 500 + [1])
    assert inputs[-1, 0] - inputs[0, 0] > 5


def test_a_column_far_from_zero_keeps_its_variance():
    _, inputs = encode([16_000_000, 16_000_002] * 5000)
    np.testing.assert_allclose(inputs[:2, 0], [-1, 1])


def test_a_constant_with_gaps_leaves_only_the_gap_flag():
    _, inputs = encode([0.1, np.nan, 0.1, 0.1])
    assert inputs.tolist() == [[0], [1], [0], [0]]


@pytest.mark.parametrize("categories", [None, ("only",)])
@pytest.mark.parametrize("value", [0, np.nan])
def test_a_table_without_information_has_one_zero_input(value, categories):
    _, inputs = encode([value] * 6, categories)
    assert inputs.tolist() == [[0]] * 6


def test_a_constant_target_is_only_centred():
    encoding, _ = encode(range(30), target=np.full(30, 0.1))
    np.testing.assert_allclose(encoding.target_scale, [0.1, 1])


def test_thousands_of_categories_keep_the_commonest():
    common = np.arange(3000, 3000 + MOST_CATEGORIES)
    encoding, inputs = encode([*range(5000), *common], tuple(map(str, range(5000))))
    np.testing.assert_array_equal(encoding.flag_values, common)
    np.testing.assert_array_equal(inputs[5000:], np.eye(MOST_CATEGORIES))
    assert not inputs[:3000].any()
