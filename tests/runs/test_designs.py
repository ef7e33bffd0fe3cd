"""Runs under `split: time` and `split: new-site`, and the intervals from their records."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fedtab.data.shards import Shards
from fedtab.report.statistics.intervals import design_of, score, site_scores
from fedtab.runs.record import read_record
from tests.studies import clinic, make_run, make_shards, plan_of, visits

pytestmark = pytest.mark.usefixtures("here")
TABLE = visits(600).assign(w=np.arange(600) % 5 + 1.0, year=2015 + np.arange(600) % 5)
TABLE["outcome"] = np.where(TABLE.days + np.arange(600) % 7 > 14, "stay", "home")
MODELS = {"gbdt": {"rounds": 3, "depth": 2}, "alone": {"type": "gbdt", "algorithm": "solo"}}


def planned(experiment=(), seeds=(0,), **keys):
    TABLE.to_csv("visits.csv", index=False)
    datasets = {"clinic": clinic(weight_column="w", **keys)}
    return plan_of(experiment, datasets=datasets, seeds=list(seeds), models=MODELS)


def predictions(run):
    found = pd.read_parquet(Path(run.output).parent / "predictions.parquet")
    return TABLE.join(found.set_index("row_id").probability_stay, how="inner")


def auc(rows):
    return roc_auc_score(rows.outcome == "stay", rows.probability_stay, sample_weight=rows.w)


def test_shifts_are_scikit_learns_scores_without_each_block():
    (run,) = planned(split="time", time_column="year", subgroups={"age": [55]}).runs
    make_run(run)
    record, rows = read_record(Path(run.output).parent), predictions(run)
    assert (set(rows.year), len(rows)) == ({2019}, 120)
    assert "from 2019 on" in design_of(record.data).question
    shards = Shards.open(make_shards(run))
    rows = rows.assign(block=shards.read_test().block, client=shards.read_test_owners())
    for name, own in (
        (("all",), rows),
        (("client", "1"), rows[rows.client == 1]),
        (("subgroup", "age", "55 or more"), rows[rows.age >= 55]),
    ):
        expected = [auc(own[own.block != block]) - auc(own) for block in range(20)]
        assert record.parts_by_name[name].shifts["auc"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("partition", "clients"), [("natural", "sites"), ("iid", 3)])
def test_each_site_is_scored_by_a_model_that_never_saw_it(partition, clients):
    experiment = {"partitions": [partition], "clients": [clients], "models": list(MODELS)}
    plan = planned(experiment, seeds=range(4), split="new-site")
    assert "new sites, which have no model of their own" in " ".join(plan.study.notices)
    records, expected = {}, {}
    for seed, run in enumerate(plan.runs):
        records[seed], rows = make_run(run), predictions(run)
        (site,) = records[seed].data.held_out
        expected[site] = auc(rows)
        assert list(rows.index) == list(TABLE.index[TABLE.hospital == site])
        held = [part.row_id for own in Shards.open(make_shards(run)).read_clients() for part in own]
        assert sorted(np.concatenate(held)) == list(TABLE.index[TABLE.hospital != site])
    assert {n: own.mean for n, own in site_scores(records, "auc").items()} == pytest.approx(
        expected
    )
    found = score(records, "auc")
    assert found.sites == 4
    assert found.new_site[0] < found.interval[0] < found.mean < found.interval[1]
