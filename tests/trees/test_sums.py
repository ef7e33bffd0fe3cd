from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedtab.trees.sums import fixed_point_unit, mean_of_limbs, sum_in_limbs


@given(st.lists(st.floats(-1e18, 1e18), min_size=1), st.integers(0, 10))
def test_limbs_add_up_over_parts_to_the_exact_mean(numbers, cut):
    values = np.array(numbers)
    limbs = sum_in_limbs(values[:cut]) + sum_in_limbs(values[cut:][::-1])
    np.testing.assert_array_equal(limbs, sum_in_limbs(values))
    exact = float(sum(map(Fraction, numbers)) / len(numbers))
    assert mean_of_limbs(limbs, len(numbers)) == pytest.approx(exact, rel=3e-16, abs=2.0**-64)


def test_huge_terms_are_capped_and_do_not_wrap_round():
    assert mean_of_limbs(sum_in_limbs(np.array([1e300, np.inf] * 500)), 1000) == 2.0**63


@given(st.integers(1, 2**31), st.floats(1, 1e6))
def test_the_unit_uses_int64_without_overflowing_it(rows, largest):
    assert 2**60 < rows * int(largest * fixed_point_unit(rows, largest)) < 2**63
