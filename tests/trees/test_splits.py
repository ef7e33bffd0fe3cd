import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedtab.trees.splits import NO_SPLIT, find_splits


def best_split(histograms, is_categorical, l2=0.0, least_weight=1):
    """Search one node whose columns have these histograms, [columns, bins, outputs + 1]."""
    histograms = np.array(histograms, np.int64)
    count, width, sums = histograms.shape
    columns = np.arange(count)[None]
    chosen, mask = np.empty(1, np.int64), np.zeros((1, 32), np.uint8)
    left = np.empty((1, sums), np.int64)
    find_splits(
        *(histograms.reshape(-1, sums), columns, columns * width, np.full(count, width)),
        *(np.full(count, is_categorical), histograms[0].sum(axis=0)[None], l2, least_weight, 1e-6),
        *(chosen, mask, left, np.empty(256, np.int64), np.empty(256)),
    )
    return chosen[0], np.unpackbits(mask[0], bitorder="little")[:width] == 1, left[0]


def score(histogram, goes_right, l2=0.0, least_weight=1):
    sides = histogram[goes_right].sum(axis=0), histogram[~goes_right].sum(axis=0)
    if min(side[-1] for side in sides) < least_weight:
        return 0
    return sum((side[:-1] ** 2).sum() / (side[-1] + l2) for side in sides)


def random_histogram(seed, outputs):
    rng = np.random.default_rng(seed)
    weight = rng.integers(0, 4, (7, 1))
    return np.hstack([rng.integers(-9, 10, (7, outputs)) * (weight > 0), weight])


def assert_best_of(candidates, histogram, is_categorical, l2=0.0, least_weight=1):
    best = max(score(histogram, np.array(side), l2, least_weight) for side in candidates)
    column, goes_right, left = best_split([histogram], is_categorical, l2, least_weight)
    total = histogram.sum(axis=0)
    if best <= (total[:-1] ** 2).sum() / (total[-1] + l2) + 1e-6:
        assert column == NO_SPLIT
    else:
        assert score(histogram, goes_right, l2, least_weight) == pytest.approx(best)
        np.testing.assert_array_equal(left, histogram[~goes_right].sum(axis=0))


@settings(max_examples=100)
@given(
    st.integers(0, 10_000), st.sampled_from([1, 3]), st.sampled_from([0.0, 2.5]), st.integers(1, 6)
)
def test_a_numeric_split_is_the_best_threshold_and_side_for_gaps(seed, outputs, l2, least_weight):
    candidates = [[gaps, *(np.arange(6) >= cut)] for gaps in (False, True) for cut in range(7)]
    assert_best_of(candidates, random_histogram(seed, outputs), False, l2, least_weight)


@given(st.integers(0, 10_000))
def test_a_categorical_split_is_the_best_of_all_subsets(seed):
    assert_best_of(itertools.product([False, True], repeat=7), random_histogram(seed, 1), True)


def test_categories_are_ordered_by_each_class_in_turn():
    only_the_later_classes_differ = [[1, 0, 5, 6], [1, 5, 0, 6], [1, 0, 5, 6], [1, 5, 0, 6]]
    _, goes_right, _ = best_split([only_the_later_classes_differ], True)
    assert goes_right[0] == goes_right[2] != goes_right[1] == goes_right[3]


def test_a_tie_goes_to_the_first_column():
    useless, useful = [[0, 0], [0, 2], [0, 2]], [[0, 0], [-5, 2], [5, 2]]
    assert best_split([useless, useful, useful], False)[0] == 1


@pytest.mark.parametrize(("low", "high"), [(1, 3), (3, 1)])
def test_bins_without_rows_join_the_nearer_or_the_heavier_side(low, high):
    histogram = [[0, 0], [-9, low], [0, 0], [0, 0], [9, high]]
    heavier = high > low
    assert best_split([histogram], False)[1].tolist() == [heavier, False, False, True, True]
    assert best_split([histogram], True)[1].tolist() == [heavier, False, heavier, heavier, True]
