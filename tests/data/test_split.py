"""The splits by time and by site, and the blocks for their intervals."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedtab.data.schema import Column, Rows, Schema
from fedtab.data.split import (
    BLOCKS,
    LEFT_OUT,
    TEST,
    TRAIN,
    VALID,
    deal_blocks,
    first_times,
    held_out_sites,
    split_by_site,
    split_by_time,
)
from fedtab.data.table import Table
from fedtab.errors import FedtabError
from fedtab.ingest.roles.periods import agree_on_periods, choose_periods, count_periods


def table_of(rows=1000, sites=4, times=500, groups=None, seed=0):
    rng = np.random.default_rng(seed)
    data = Rows(np.zeros((rows, 1), np.float32), rng.integers(0, 2, rows), np.arange(rows))
    group = np.arange(rows) if groups is None else rng.integers(0, groups, rows)
    schema, names = Schema((Column("x"),), "y", ("a", "b")), tuple(map(str, range(sites)))
    time = rng.integers(0, times, rows).astype(float)
    return Table(schema, data, rng.integers(0, sites, rows), names, group, time)


def by_time(table, seed=0):
    periods, _ = choose_periods("t", first_times(table.time, table.group), is_date=False)
    return split_by_time(table, periods, seed)


def test_the_latest_fifth_is_tested_and_the_tenth_before_it_validates():
    table = replace(table_of(), time=np.random.default_rng(0).permutation(1000).astype(float))
    expected = np.repeat([TRAIN, VALID, TEST], [720, 80, 200])
    for seed in (0, 1):
        np.testing.assert_array_equal(by_time(table, seed)[np.argsort(table.time)], expected)


@settings(max_examples=40, deadline=None)
@given(st.integers(2, 60), st.sampled_from([None, 150, 290]), st.integers(0, 99))
def test_nothing_is_learned_from_the_test_period_or_a_test_group(times, groups, seed):
    table = table_of(300, times=times, groups=groups, seed=seed)
    part = by_time(table, seed)
    assert table.time[part < TEST].max() < table.time[part == TEST].min()
    assert (part == TRAIN).sum() > (part == VALID).sum() > 0
    used = part != LEFT_OUT
    assert len({*zip(table.group[used], part[used], strict=True)}) == len({*table.group})
    assert (table.time[~used] >= table.time[part == TEST].min()).all()
    assert used.all() or groups
    np.testing.assert_array_equal(part == TEST, by_time(table, seed + 1) == TEST)


def test_with_two_years_a_tenth_of_the_first_validates():
    table = table_of(times=2)
    part = by_time(table)
    np.testing.assert_array_equal(part == TEST, table.time == 1)
    assert (part == VALID).sum() == pytest.approx((table.time == 0).sum() / 10, abs=4)
    assert "not a fifth" in choose_periods("t", table.time, is_date=False)[1][0]
    with pytest.raises(FedtabError, match="'t' leaves no later rows"):
        by_time(table_of(times=1))


@pytest.mark.parametrize(
    ("low", "high", "step"), [(1997, 2003, 1), (18000, 19500, 1), (0, 1, 1e-3)]
)
def test_sites_find_about_the_same_cut_from_their_counts(low, high, step):
    rng = np.random.default_rng(0)
    sites = [rng.choice(np.arange(low, high, step), rows) for rows in (60, 400, 2000)]
    counts = [count_periods(own, False, 5) for own in sites]
    assert all(min(own["counts"]) >= 5 for own in counts)
    times = np.concatenate(sites)
    cuts = agree_on_periods("t", counts)[0], choose_periods("t", times, False)[0]
    for key in ("valid_from", "test_from"):
        found, exact = ((times >= own[key]).mean() for own in cuts)
        assert found == pytest.approx(exact, abs=0.015)


def test_a_lone_date_shows_in_no_count():
    times = np.repeat([100.0, 101.0, 102.0], 30)
    assert count_periods(np.append(times, 150), True, 5) == count_periods(times, True, 5)


@pytest.mark.parametrize("sites", [2, 3, 5, 27])
def test_the_seeds_hold_out_every_site_once_and_then_again(sites):
    folds = min(sites, 5)
    for first in (0, folds):
        held = [held_out_sites(sites, seed) for seed in range(first, first + folds)]
        assert sorted(np.concatenate(held)) == list(range(sites))
        assert np.ptp([*map(len, held)]) <= 1


@pytest.mark.parametrize("groups", [None, 700])
def test_a_held_out_site_and_its_groups_give_no_other_rows(groups):
    table = table_of(groups=groups)
    part = split_by_site(table, 2)
    np.testing.assert_array_equal(part == TEST, np.isin(table.site, held_out_sites(4, 2)))
    assert not {*table.group[part == TEST]} & {*table.group[part < TEST]}
    assert (part == VALID).sum() == pytest.approx((part < TEST).sum() / 10, rel=0.3)
    assert (part == LEFT_OUT).any() == bool(groups)


@given(st.integers(1, 300), st.integers(1, 9))
def test_blocks_keep_groups_whole_and_have_the_fewest_rows(groups, fewest):
    group = np.arange(groups).repeat(2)
    block = deal_blocks(group, np.zeros_like(group), fewest)
    np.testing.assert_array_equal(block[::2], block[1::2])
    sizes = np.unique(block[::2], return_counts=True)[1]
    assert len(sizes) == np.clip(groups // fewest, 1, BLOCKS)
    assert sizes.min() >= min(fewest, groups)
    assert np.ptp(sizes) <= 1
