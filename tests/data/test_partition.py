import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from fedtab.data.partition import divide
from fedtab.data.shards import Shards
from fedtab.data.shares import NO_CLIENT
from fedtab.data.split import TEST, TRAIN, VALID, split
from fedtab.data.table import Table
from fedtab.errors import FedtabError, ImpossibleError
from fedtab.layout import WORKFLOW
from fedtab.study.partitions import parse_partition
from tests.studies import clinic, make_shards, plan_of, visits
from tests.tables import make_table

NAMES = ["iid", "labels-1", "labels-2", "dirichlet-0.5", "noise-0.1", "quantity-0.5", "natural"]


def table_of(rows=1000, classes=4, sites=7, group_size=1):
    schema, content = make_table(rows, classes)
    group = np.arange(rows) // group_size
    return Table(schema, content, group % sites, tuple(map(str, range(sites))), group)


def divided(table, name, clients, seed=0):
    part = split(table, seed)
    return part, divide(table, part, *parse_partition(name), clients, seed)


def class_counts(table, part, division, which=TRAIN):
    counts = np.zeros((len(table.schema.classes), division.clients), int)
    held = (part == which) & (division.owner != NO_CLIENT)
    np.add.at(counts, (table.rows.target[held], division.owner[held]), 1)
    return counts


@given(st.integers(10, 600), st.sampled_from([0, 2, 9]), st.integers(1, 30), st.integers(0, 99))
def test_the_split_keeps_its_shares_in_every_class_and_site(rows, classes, sites, seed):
    table = table_of(rows, classes, sites)
    part = split(table, seed)
    label = table.rows.target if classes else np.zeros(rows)
    for keys in (np.zeros(rows), label, label * sites + table.site):
        for key in np.unique(keys):
            train, valid, test = np.bincount(part[keys == key], minlength=3)
            assert abs(test - (train + valid + test) / 5) < 1
            assert abs(valid - (train + valid) / 10) < 1


def test_every_row_is_a_test_row_equally_often():
    table = table_of(40)
    share = np.mean([split(table, seed) == TEST for seed in range(1000)], axis=0)
    assert np.abs(share - 0.2).max() < 0.05  # four standard deviations


def test_a_group_stays_in_one_part():
    part = split(table_of(1000, group_size=5), 0).reshape(200, 5)
    assert (part == part[:, :1]).all()
    assert np.bincount(part[:, 0]).tolist() == [144, 16, 40]


@given(
    st.sampled_from(["iid", "dirichlet-0.001", "dirichlet-0.5", "quantity-0.001", "quantity-9"]),
    st.integers(1, 140),
    st.integers(0, 99),
)
def test_every_row_gets_a_client_and_every_client_its_minimum(name, clients, seed):
    part, division = divided(table_of(200), name, clients, seed)
    assert (division.owner != NO_CLIENT).all()
    sizes = np.bincount(division.owner[part == TRAIN], minlength=clients)
    assert len(sizes) == clients
    assert sizes.min() >= np.clip(sizes.sum() // (2 * clients), 1, 10)


def test_iid_sizes_differ_by_at_most_one():
    table = table_of()
    part, division = divided(table, "iid", 7)
    for which in (TRAIN, VALID, TEST):
        assert np.ptp(class_counts(table, part, division, which).sum(axis=0)) <= 1


@pytest.mark.parametrize("k", [1, 2, 4])
def test_labels_k_gives_each_client_k_classes_in_equal_parts(k):
    table = table_of()
    part, division = divided(table, f"labels-{k}", 10)
    counts = class_counts(table, part, division)
    assert ((counts > 0).sum(axis=0) == k).all()
    assert all(counts[client % 4, client] for client in range(10))
    assert all(np.ptp(row[row > 0]) <= 1 for row in counts)
    assert not class_counts(table, part, division, VALID)[counts == 0].any()


def test_a_smaller_beta_gives_more_skew():
    table = table_of(4000)

    def purity(name):
        counts = class_counts(table, *divided(table, name, 10))
        return counts.max(axis=0).sum() / counts.sum()

    def size_ratio(name):
        sizes = class_counts(table, *divided(table, name, 10)).sum(axis=0)
        return sizes.max() / sizes.mean()

    assert purity("dirichlet-0.05") > purity("dirichlet-0.5") > 0.45 > purity("dirichlet-1000")
    assert size_ratio("quantity-0.5") > 2 > 1.2 > size_ratio("quantity-1000")
    assert purity("quantity-0.5") < 0.35


def test_dirichlet_gives_a_full_client_no_further_class():
    table = table_of(4000)
    part, division = divided(table, "dirichlet-0.5", 10)
    counts = class_counts(table, part, division)
    was_full = np.cumsum(counts, axis=0)[:-1] >= counts.sum() / 10
    assert was_full.any()
    assert not counts[1:][was_full].any()


@pytest.mark.parametrize("name", ["dirichlet-0.5", "quantity-0.5"])
def test_fifty_clients_on_a_small_table_stay_skewed_and_say_how(name):
    table = table_of(746, classes=2)
    part, division = divided(table, name, 50)
    sizes = class_counts(table, part, division).sum(axis=0)
    assert sizes.min() == 5
    assert sizes.max() > 2 * sizes.mean()
    assert "topped up" in division.shares.note


def test_validation_and_test_rows_follow_the_training_shares():
    table = table_of(5000)
    part, division = divided(table, "dirichlet-0.5", 10)
    train = class_counts(table, part, division)
    for which in (VALID, TEST):
        counts = class_counts(table, part, division, which)
        expected = train * (counts.sum(axis=1) / train.sum(axis=1))[:, None]
        assert np.abs(counts - expected).max() < 1


def test_noise_grows_with_the_client_in_units_of_the_column():
    table = table_of(20_000)
    features = table.rows.features.copy()
    features[:, 3] = np.arange(20_000) % 2
    table = replace(table, rows=replace(table.rows, features=features))
    _, division = divided(table, "noise-0.5", 3)
    for client, level in enumerate([0, 0.25, 0.5]):
        noisy = division.shares.distort(features, client)
        ratio = np.nanstd(noisy - features, axis=0) / np.nanstd(features, axis=0)
        assert ratio == pytest.approx([level, level, level, 0, 0], rel=0.03)
        np.testing.assert_array_equal(np.isnan(noisy), np.isnan(features))


@pytest.mark.parametrize(("clients", "sites_each"), [("sites", {1}), (3, {2, 3})])
def test_natural_divides_no_site(clients, sites_each):
    table = table_of()
    owner = divided(table, "natural", clients)[1].owner
    pairs = np.unique(np.column_stack([table.site, owner]), axis=0)
    assert len(pairs) == 7
    assert set(np.bincount(pairs[:, 1])) == sites_each


@pytest.mark.parametrize(
    ("name", "clients", "reason"),
    [("natural", 8, "7 sites"), ("labels-5", 3, "there are 4"), ("iid", 721, "720 training rows")],
)
def test_what_the_data_rules_out_is_named(name, clients, reason):
    with pytest.raises(ImpossibleError, match=reason):
        divided(table_of(), name, clients)


@pytest.mark.parametrize("name", NAMES)
def test_test_rows_shape_no_partition(name):
    table = table_of()
    part, division = divided(table, name, 5)
    other = table.rows.take(np.arange(1000))
    other.features[part == TEST], other.target[part == TEST] = 1e6, 0
    again = divide(replace(table, rows=other), part, *parse_partition(name), 5, 0)
    np.testing.assert_array_equal(again.owner[part != TEST], division.owner[part != TEST])
    noisy = [d.shares.distort(table.rows.features, 4) for d in (division, again)]
    np.testing.assert_array_equal(*noisy)


def test_shards_hold_each_training_row_once_and_no_test_row(here):
    source, parts = visits(), set()
    for run in plan_of({"partitions": NAMES, "clients": [3, 4]}).runs:
        folder = make_shards(run)
        held = pd.concat(map(pd.read_parquet, folder.glob("client_*.parquet")))
        test = pd.read_parquet(folder / "test.parquet")
        assert sorted([*held.row_id, *test.row_id]) == list(range(300))
        assert list(held) == ["age", "dose", "ward", "outcome", "row_id", "split"]
        assert held.outcome.tolist() == source.outcome[held.row_id].tolist()
        assert test.age.tolist() == source.age[test.row_id].tolist()
        assert test.ward.isna().tolist() == source.ward[test.row_id].isna().tolist()
        parts.add((tuple(test.row_id), frozenset(held.row_id[held.split == "valid"])))
    assert len(parts) == 1


def test_a_class_without_a_client_is_dropped_from_training_only(here):
    folder = make_shards(plan_of({"partitions": ["labels-1"], "clients": [2]}).runs[0])
    test = pd.read_parquet(folder / "test.parquet")
    assert test.client.isna().tolist() == (test.outcome == "transfer").tolist()
    lost = (visits().outcome == "transfer").sum() - test.client.isna().sum()
    assert Shards.open(folder).manifest["dropped_rows"] == lost > 0


def test_a_patient_is_never_on_both_sides(here):
    entry = clinic(group_column="patient", drop=["days"])
    shards = Shards.open(make_shards(plan_of(datasets={"clinic": entry}).runs[0]))
    patient = visits().patient.to_numpy()
    held = {p for client in shards.read_clients() for rows in client for p in patient[rows.row_id]}
    assert held.isdisjoint(patient[shards.read_test().row_id])


def test_a_fresh_process_makes_the_same_shards_and_another_seed_others(here):
    first, other = plan_of({"partitions": ["labels-2"]}, seeds=[0, 1]).runs
    made = [Shards.open(make_shards(run)).manifest["clients"] for run in (first, other)]
    context = json.dumps(first.sources[0].context, default=str)
    arguments = ["--spec", first.sources[0].stamp.spec, "--context", context, "--log", "log"]
    script = WORKFLOW / "scripts" / "partition.py"
    subprocess.run(
        [sys.executable, script, *arguments, "--output", "again/manifest.json"], check=True
    )
    assert Shards.open(Path("again")).manifest["clients"] == made[0] != made[1]


def test_a_changed_shard_is_refused(here):
    folder = make_shards(plan_of().runs[0])
    (folder / "client_0001.parquet").write_bytes((folder / "client_0000.parquet").read_bytes())
    with pytest.raises(FedtabError, match=r"client_0001\.parquet is missing or differs"):
        Shards.open(folder).read_clients()


@pytest.mark.parametrize("strength", [0, 0.5, 1])
def test_target_skew_has_equal_parts_and_the_stated_correlation(strength):
    table = table_of(10_000, classes=0)
    part, division = divided(table, f"target-{strength}", 50)
    assert np.ptp(np.bincount(division.owner[part == TRAIN])) <= 1
    # For normal variables, rank correlation follows from the ordinary one.
    expected = 6 / np.pi * np.arcsin(strength / np.hypot(strength, 1 - strength) / 2)
    for which in (TRAIN, TEST):
        found = spearmanr(division.owner[part == which], table.rows.target[part == which])
        assert found.statistic == pytest.approx(expected, abs=0.05)


def test_target_skew_divides_tied_targets_evenly():
    table = table_of(classes=0)
    table = replace(table, rows=replace(table.rows, target=np.arange(1000) % 2.0))
    part, division = divided(table, "target-1", 8)
    assert np.bincount(division.owner[part == TRAIN]).tolist() == [90] * 8


@pytest.mark.parametrize(("share", "clients"), [(1, 2), (0.85, 2), (0.85, 5), (0.5, 4)])
def test_groups_gives_each_side_its_share_of_each_class(share, clients):
    table = table_of(9000, classes=9)
    counts = class_counts(table, *divided(table, f"groups-{share}", clients))
    on_even_side = counts[:, ::2].sum(axis=1) / counts.sum(axis=1)
    assert on_even_side == pytest.approx(np.resize([1 - share, share], 9), abs=0.005)
    assert np.ptp(counts[:, ::2], axis=1).max() <= 1
