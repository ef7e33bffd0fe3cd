"""Vertical partitions from the study file to the stored model."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fedtab.data.shards import Shards
from fedtab.errors import FedtabError
from fedtab.layout import PACKAGE
from fedtab.runs.grid import Grid
from fedtab.runs.training import train
from tests.studies import SHORT, clinic, make_run, make_shards, plan_of, visits

pytestmark = pytest.mark.usefixtures("here")

LOCKED = {"type": "gbdt", "rounds": 3, "encryption": "paillier", "key_bits": 256}
VERTICAL = {"partitions": ["vertical"], "clients": [2]}
FEATURES = ["age", "dose", "ward"]


def predictions(run):
    return pd.read_parquet(Path(run.output).with_name("predictions.parquet"))


def stored(folder):
    return [pd.read_parquet(path) for path in sorted(folder.glob("client_*.parquet"))]


def test_each_party_stores_its_own_columns_and_only_the_first_the_labels():
    (run,) = plan_of(VERTICAL).runs
    first, second = stored(make_shards(run))
    assert set(first) & set(second) == {"row_id", "split"}
    assert set(first) | set(second) == {*FEATURES, "outcome", "row_id", "split"}
    assert ("outcome" in first, len(first.columns), len(second.columns)) == (True, 5, 3)
    for shard in (first, second):
        for name in set(shard) & {"age", "dose"}:
            np.testing.assert_allclose(shard[name], visits()[name][shard.row_id], rtol=1e-6)


def test_joined_shards_are_the_rows_of_any_other_partition():
    runs = plan_of({"partitions": ["iid", "vertical"], "clients": [1, 3]}).runs
    whole, _, *vertical = (Shards.open(make_shards(run)) for run in runs)
    expected = [vars(rows) for rows in (*whole.read_clients()[0], whole.read_test())]
    for shards in vertical:
        (joined,) = shards.read_clients()
        np.testing.assert_equal([vars(rows) for rows in (*joined, shards.read_test())], expected)
    (shards.folder / "client_0002.parquet").write_bytes(b"")
    with pytest.raises(FedtabError, match=r"client_0002\.parquet is missing or differs"):
        shards.read_clients()


def test_the_seed_deals_the_columns():
    folders = map(make_shards, plan_of(VERTICAL, seeds=list(range(6))).runs)
    assert len({str(Shards.open(folder).holdings) for folder in folders}) > 1


def test_more_parties_than_columns_are_skipped():
    record = make_run(*plan_of(VERTICAL | {"clients": [4]}).runs)
    assert (record.status, record.reason) == ("skipped", "4 parties are more than the 3 columns")


def test_predictions_are_the_horizontal_ones_also_from_a_new_process():
    experiment = {"partitions": ["iid", "vertical"], "clients": [2], "models": ["gbdt", "locked"]}
    runs = plan_of(experiment, models=SHORT | {"locked": LOCKED}).runs
    _, plain, locked = map(make_run, runs)
    for run in runs[1:]:
        pd.testing.assert_frame_equal(predictions(run), predictions(runs[0]), check_exact=True)
    assert "warnings" not in plain.details
    assert "256 bits is too short" in locked.details["warnings"][0]
    assert sorted(sum(locked.details["party_columns"], [])) == FEATURES  # noqa: RUF017
    assert locked.costs["round_trips"] == plain.costs["round_trips"] > 9
    assert locked.costs["bytes_down"] > 3 * plain.costs["bytes_down"] > 0
    script = (
        "import sys, pathlib; from fedtab.data.shards import Shards;"
        "from fedtab.runs.model import read_model; run, shards = map(pathlib.Path, sys.argv[1:]);"
        "print(read_model(run)[0].predict(Shards.open(shards).read_test().features).tolist())"
    )
    folders = [Path(runs[2].output).parent.absolute(), make_shards(runs[2]).absolute()]
    printed = subprocess.check_output([sys.executable, "-c", script, *folders], cwd=PACKAGE.parent)
    np.testing.assert_array_equal(json.loads(printed), predictions(runs[0]).iloc[:, -3:])


def test_centralised_pools_the_columns_and_counts_those_that_travel():
    models = SHORT | {"pooled": {"type": "gbdt", "rounds": 3, "algorithm": "centralised"}}
    runs = plan_of(VERTICAL | {"models": ["gbdt", "pooled"]}, models=models).runs
    _, pooled = map(make_run, runs)
    pd.testing.assert_frame_equal(*map(predictions, runs), check_exact=True)
    assert (pooled.costs["bytes_up"], pooled.costs["bytes_down"]) == (240 * 4, 0)


def test_a_network_can_train_on_the_pooled_columns():
    models = {"mlp": {"rounds": 1, "algorithm": "centralised"}}
    experiment = {"partitions": ["iid", "vertical"], "models": ["mlp"]}
    horizontal, vertical = map(make_run, plan_of(experiment, models=models).runs)
    assert vertical.scores == horizontal.scores != {}


@pytest.mark.parametrize("kind", ["gbdt", "rf", "xgb"])
def test_solo_is_the_label_holder_on_its_own_columns(kind):
    models = {"alone": {"type": kind, **SHORT[kind], "algorithm": "solo"}, **SHORT}
    (run,) = plan_of(VERTICAL | {"models": ["alone"]}, models=models).runs
    record = make_run(run)
    assert (record.scope, record.costs["bytes_up"], record.costs["bytes_down"]) == ("global", 0, 0)
    narrow = clinic(drop=["patient", "days", *record.details["party_columns"][1]])
    (own,) = plan_of({"models": [kind]}, name="own", datasets={"clinic": narrow}).runs
    make_run(own)
    pd.testing.assert_frame_equal(predictions(run), predictions(own), check_exact=True)


def test_files_of_parties_are_matched_by_id_and_keep_their_columns():
    table = visits().assign(id=np.arange(300) + 1000)
    table[["id", "dose", "ward"]].sample(frac=1, random_state=0).to_csv("lab.csv", index=False)
    table[["id", "outcome", "age"]].to_csv("ward.csv", index=False)
    entry = {"path": ["lab.csv", "ward.csv"], "id_column": "id", "target": "outcome"}
    datasets = {"clinic": entry | {"task": "classification"}}
    runs = plan_of(VERTICAL | {"clients": ["sites", 2, 3]}, datasets=datasets).runs
    by_site, by_number, too_many = map(make_run, runs)
    assert by_site.details["party_columns"] == [["age"], ["dose", "ward"]]
    assert by_site.scores == by_number.scores
    assert too_many.reason == "3 parties are asked for, but the data set has the files of 2"
    first, second = (s.astype({"row_id": int}) for s in stored(make_shards(runs[0])))
    joined = first.merge(second, on="row_id").dropna(subset="dose")
    pairs = set(zip(table.age, table.dose.astype(np.float32), strict=True))
    assert set(zip(joined.age, joined.dose, strict=True)) <= pairs


def test_what_cannot_run_is_left_out_with_a_notice():
    models = {
        "locked": LOCKED,
        "masked": {"type": "rf", "secure_aggregation": True},
        "noised": {"type": "gbdt", "epsilon": 1},
        "turns": {"type": "gbdt", "algorithm": "cyclic"},
        "lone-net": {"type": "mlp", "algorithm": "solo"},
        "pooled-net": {"type": "mlp", "algorithm": "centralised"},
    }
    names = ["gbdt", "rf", "xgb", "mlp", *models]
    study = plan_of({"partitions": ["iid", "vertical"], "models": names}, models=models).study
    vertical = [run.model for run in study.runs if run.partition == "vertical"]
    assert vertical == ["gbdt", "rf", "locked", "pooled-net"]
    assert set(names) - {run.model for run in study.runs if run.partition == "iid"} == {"locked"}
    assert [notice.partition(":")[0] for notice in study.notices] == [
        "Left out locked under iid",
        *(
            f"Left out {name} under vertical"
            for name in ("xgb", "mlp, lone-net", "masked", "noised", "turns")
        ),
    ]
    (grid,) = study.grids
    assert list(Grid.from_json(json.loads(json.dumps(vars(grid))))) == study.runs


def test_a_model_without_any_run_is_not_in_the_study():
    assert list(plan_of(VERTICAL | {"models": ["mlp", "gbdt"]}).study.models) == ["gbdt"]
    with pytest.raises(FedtabError, match=r"No run is possible\. Left out mlp under vertical"):
        plan_of(VERTICAL | {"models": ["mlp"]})
    with pytest.raises(FedtabError, match="not have one file per party, joined by an id_column"):
        plan_of(VERTICAL | {"clients": ["sites"]})


def test_a_job_never_trains_without_the_protection_that_it_asks_for(here):
    (run,) = plan_of().runs
    spec = run.settings | {"settings": run.settings["settings"] | {"encryption": "paillier"}}
    record = train(spec, make_shards(run), here, {})
    assert (record.status, record.reason) == ("skipped", "`encryption` is for partition `vertical`")
