import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fedtab.report.statistics.paired import Difference, paired_test, with_holm


@given(st.integers(2, 12), st.integers(0, 999))
def test_without_overlap_the_test_is_scipys_paired_t_test(seeds, seed):
    a, b = np.random.default_rng(seed).normal(size=(2, seeds))
    found, expected = paired_test(list(a - b), test_share=0), stats.ttest_rel(a, b)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert found.interval == pytest.approx(tuple(expected.confidence_interval()))


def test_the_correction_on_a_worked_example():
    # Mean 3, variance 2.5, standard error √(2.5 (1/5 + 1/4)) = 1.06066, and t(4) at 97.5% is 2.776.
    found = paired_test([1, 2, 3, 4, 5], test_share=0.25)
    assert found.interval == pytest.approx((0.055, 5.945), abs=1e-3)
    assert found.p_value == pytest.approx(2 * stats.t.sf(8**0.5, df=4))


def test_one_seed_gives_no_test():
    assert paired_test([0.5], 0.25) == Difference(0.5, 1)


def test_a_difference_that_never_varies_is_no_proof():
    assert paired_test([0, 0, 0], 0.25, step=0.01) == Difference(0, 3, p_value=1, is_tie=True)
    assert paired_test([0.3 - 0.2, 0.2 - 0.1], 0.25).p_value is None
    assert paired_test([0.01] * 3, 0.25, step=0.01).p_value > 0.3
    assert paired_test([0.4] * 3, 0.25, step=0.01).p_value < 0.001


def test_holm_on_a_worked_example():
    raw = {"a": 0.01, "b": 0.04, "c": 0.03, "d": 0.005, "untested": None}
    corrected = with_holm({name: Difference(1, 5, p_value=p) for name, p in raw.items()})
    assert [each.p_holm for each in corrected.values()] == pytest.approx(
        [0.03, 0.06, 0.06, 0.02, None]
    )
    assert [name for name, each in corrected.items() if each.is_clear] == ["a", "d"]


@pytest.mark.parametrize("rows", [(114, 113), (114, 113, 114, 115, 114)])
def test_one_more_right_row_in_each_seed_is_no_win_where_the_test_sets_differ_in_size(rows):
    uneven = paired_test([1 / count for count in rows], 0.25, step=1 / 114)
    even = paired_test([1 / 114] * len(rows), 0.25, step=1 / 114)
    assert uneven.margin == pytest.approx(even.margin)
    assert uneven.p_value > 0.05
