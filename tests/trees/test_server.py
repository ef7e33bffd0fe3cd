from dataclasses import replace

import numpy as np
import pytest

from fedtab.data.schema import Column, Rows
from fedtab.trees import server
from fedtab.trees.binning import MISSING, category_bins
from fedtab.trees.client import Targets, TreeClient, bin_rows
from tests.federations import connect, each_alone, federate
from tests.tables import make_table
from tests.trees.training import TASKS, without_validation


def agree(cohort, bins):
    return server.agree(connect(cohort, TreeClient)[0], bins)


def test_constant_and_empty_columns_are_skipped_and_gaps_get_their_own_bin():
    schema, rows = make_table()
    rows.features[:, 0] = np.nan
    binning, _ = agree(without_validation(schema, rows), bins=16)
    assert [column.index for column in binning.columns] == [1, 2, 4]
    bins = binning.apply(rows.features)
    assert bins.dtype == np.uint8
    np.testing.assert_array_equal(bins == MISSING, np.isnan(rows.features[:, [1, 2, 4]]))
    assert (bins.max(axis=0) + 1).tolist() == binning.widths.tolist() == [17, 17, 5]


def test_a_constant_column_with_gaps_is_kept():
    schema, rows = make_table()
    rows.features[::2, 3] = np.nan
    assert len(agree(without_validation(schema, rows), bins=16)[0].columns) == 5


def test_the_rarest_categories_share_a_bin():
    assert category_bins(np.array([1, 9, 0, 2, 9, 1]), bins=3).tolist() == [3, 1, MISSING, 3, 2, 3]


@pytest.mark.parametrize(("shift", "scale"), [(0, 1e-200), (0, 1e200), (1e12, 1), (-1000, 1)])
def test_the_targets_scale_is_right_at_any_magnitude(shift, scale):
    schema, rows = make_table(classes=0)
    target = rows.target + shift
    scaled = Rows(rows.features, target * scale, rows.row_id)
    _, objective = agree(without_validation(schema, scaled), bins=2)
    assert objective.centre / scale == pytest.approx(target.mean(), rel=1e-12)
    assert objective.spread / scale == pytest.approx(target.std(), rel=1e-9)


@pytest.mark.parametrize("classes", TASKS)
def test_a_cohorts_messages_are_the_sums_of_its_clients_own(classes):
    schema, rows = make_table(classes=classes)
    cohort = federate(schema, rows, rows.row_id % 5 * 2)  # every other client is empty
    binning, objective = agree(cohort, bins=16)

    def messages(own):
        client, (_, valid_bins) = TreeClient(own), bin_rows(own.shards, binning)
        margins = np.sin(valid_bins.T[: objective.outputs].astype(float))
        parts = [
            client.count_rows(),
            client.count_exponents(np.array(1000.0)),
            client.count_classes() if classes else client.sum_powers(np.array(9), 2)[0],
            client.count_categories([4]),
            client.open_columns([2])[0],
            client.count_below(2, [(np.int32([-(2**31)]), np.uint8([0]))]),
            Targets(own.shards, objective).sum_validation(margins),
        ]
        assert all(part.dtype.kind in "iu" for part in parts)
        return np.concatenate(parts)

    one_by_one = sum(map(messages, each_alone(cohort)))
    np.testing.assert_array_equal(messages(cohort), one_by_one)


@pytest.mark.parametrize(("classes", "round_trips"), [(2, 10), (0, 14)])
def test_any_number_of_columns_share_the_round_trips_that_find_their_bins(classes, round_trips):
    """One for the classes or five for a target's scale, one for the columns' sizes, eight steps."""
    schema, rows = make_table(60, classes)
    features = np.random.default_rng(0).normal(size=(60, 600)).round(1).astype(np.float32)

    def agreed(columns):
        names = tuple(Column(str(index)) for index in columns)
        table = replace(schema, columns=names), replace(rows, features=features[:, columns])
        federation = connect(federate(*table, np.arange(60) % 3), TreeClient)[0]
        return server.agree(federation, bins=16)[0].columns, federation.clients.traffic

    together, traffic = agreed(range(600))
    assert traffic.round_trips == round_trips
    for index in (0, 300, 599):
        np.testing.assert_array_equal(together[index].table, agreed([index])[0][0].table)
