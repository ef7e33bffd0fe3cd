import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from fedtab.features.cuts import find_cuts, inner_edges

finite = st.floats(width=32, allow_nan=False, allow_infinity=False)
LARGEST = float(np.finfo(np.float32).max)


def bins_of(values, bins):
    values = np.sort(np.array(values, np.float32))
    (cuts,) = find_cuts(lambda own: values.searchsorted(inner_edges(*own[0])), [len(values)], bins)
    assert cuts.dtype == np.float32
    assert np.isfinite(cuts).all()
    return values, np.searchsorted(cuts, values), cuts


@given(st.lists(finite, min_size=1, max_size=40))
@example([-LARGEST, LARGEST, -0.0, 0.0, 1e-45, -1e-45, 1.0, 1.0000001, 1.0000002])
def test_few_distinct_values_get_a_bin_each(numbers):
    values, bins, _ = bins_of(numbers, max(len(set(numbers)), 2))
    np.testing.assert_array_equal(bins, np.unique(values, return_inverse=True)[1])


@given(st.lists(finite, min_size=1, max_size=200), st.integers(2, 20))
def test_no_bin_is_empty_and_the_limit_holds(numbers, limit):
    values, bins, cuts = bins_of(numbers, limit)
    assert min(len(np.unique(values)), 2) <= len(cuts) + 1 <= limit
    assert np.bincount(bins, minlength=len(cuts) + 1).min() > 0


@given(st.integers(0, 100), st.sampled_from([4, 32, 255]))
def test_bins_of_a_heavy_tailed_column_are_about_equally_full(seed, limit):
    counts = np.bincount(bins_of(np.random.default_rng(seed).standard_cauchy(20_000), limit)[1])
    assert len(counts) == limit
    assert np.abs(counts / counts.mean() - 1).max() < 0.5


def test_a_very_common_value_leaves_the_other_bins_to_the_rest():
    rare = np.random.default_rng(0).lognormal(size=3100)
    counts = np.bincount(bins_of([*np.zeros(50_000), *rare], 32)[1])
    assert counts[0] == 50_000
    assert len(counts) == 32
    assert counts[1:].max() < 130


def test_a_cut_lies_midway_between_its_neighbours():
    assert bins_of([1, 2, 10], 255)[2].tolist() == [1.5, 6]
