import numpy as np
import pytest

from fedtab.data.schema import Rows
from fedtab.trees.agreement import agree
from fedtab.trees.binning import MISSING, category_bins
from fedtab.trees.cohort import BinnedCohort, Cohort
from tests.tables import federate, make_table
from tests.trees.training import TASKS, without_validation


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
    federation = federate(schema, rows, rows.row_id % 5 * 2)  # every other client is empty
    binning, objective = agree(federation, bins=16)

    def messages(clients):
        cohort, binned = Cohort(clients), BinnedCohort(clients, binning, objective)
        margins = np.sin(binned.valid_bins.T[: objective.outputs].astype(float))
        parts = [
            cohort.count_classes(classes) if classes else cohort.sum_powers(1000.0, 9, 2),
            cohort.count_rows(),
            cohort.count_exponents(1.0),
            cohort.count_categories(4, 4),
            cohort.open_column(2),
            cohort.count_below(np.array([-1, 0, 1], np.float32)),
            binned.sum_validation(margins),
        ]
        assert all(part.dtype == np.int64 for part in parts)
        return np.concatenate(parts)

    one_by_one = sum(messages([client]) for client in federation.clients)
    np.testing.assert_array_equal(messages(federation.clients), one_by_one)
