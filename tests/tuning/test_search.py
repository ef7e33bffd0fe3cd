import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fedtab.cli.listing import list_plan
from fedtab.data.partition import partition
from fedtab.data.shards import Shards
from fedtab.errors import FedtabError
from fedtab.federation.prepared import Prepared
from fedtab.ingest.preprocess import preprocess
from fedtab.jobs.stamps import write_stamp
from fedtab.runs import checkpoint
from fedtab.runs.training import train
from fedtab.tuning.pruning import Pruner
from fedtab.tuning.result import apply_result, read_result
from fedtab.tuning.search import tune
from tests.studies import clinic, plan_of, visits

pytestmark = pytest.mark.usefixtures("here")

RATES = {"low": 0.001, "high": 1, "log": True}
GBDT = {
    "type": "gbdt",
    "rounds": 15,
    "trials": 7,
    "search": {"depth": [1, 3], "learning_rate": RATES},
}
DAYS = {"clinic": clinic(target="days", task="regression", drop=["patient", "outcome"])}


def planned(model, experiment=(), **keys):
    """The run, and its search."""
    run = plan_of({"models": ["m"], **dict(experiment)}, models={"m": model}, **keys).runs[0]
    return run, run.sources[-1]


def shards_of(step):
    shards = step.sources[0]
    data, folder = shards.sources[0], Path(shards.output).parent
    if not Path(shards.output).exists():
        preprocess(data.settings, data.context["paths"], Path(data.output).parent, {})
        partition(shards.settings, Path(data.output).parent, folder, {})
    return folder


def search_of(step):
    """Run the search, and return its trials without their times."""
    folder, own_file = Path(step.output).parent, step.context["algorithm_file"]
    spec, data = json.loads(step.stamp.spec), Path(step.context["data"])
    tune(spec, shards_of(step), data, folder, step.stamp.code, algorithm_file=own_file)
    return pd.read_csv(folder / "trials.csv").drop(columns="seconds")


def record_of(run):
    own_file = run.context["algorithm_file"]
    spec, details = apply_result(run.settings, Path(run.context["search"]), own_file)
    folder = Path(run.output).parent
    return train(spec, shards_of(run), folder, {}, algorithm_file=own_file, details=details)


def test_changing_or_removing_the_test_rows_changes_no_trial():
    _, search = planned(GBDT, datasets=DAYS)
    before, chosen = search_of(search), read_result(Path(search.output))["values"]
    test = Shards.open(shards_of(search)).read_test()
    table = pd.read_csv("visits.csv", keep_default_na=False, dtype=str)
    table.loc[test.row_id, ["age", "dose", "days"]] = ["1000", "-50", "99999"]
    table.to_csv("visits.csv", index=False)

    _, search = planned(GBDT, datasets=DAYS, name="changed")
    assert set(Shards.open(shards_of(search)).read_test().target) == {99999}
    (shards_of(search) / "test.parquet").unlink()
    pd.testing.assert_frame_equal(search_of(search), before, check_exact=True)
    assert read_result(Path(search.output))["values"] == chosen


def test_the_search_finds_the_one_setting_that_can_learn_an_interaction():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 600)) < [[0.4], [0.6]]
    pd.DataFrame({"a": a.astype(int), "b": b.astype(int), "y": a ^ b}).to_csv(
        "xor.csv", index=False
    )
    datasets = {"clinic": {"path": "xor.csv", "target": "y", "task": "classification"}}
    space = {"depth": [1, 2], "learning_rate": [1e-4, 1e-3, 0.3], "l2": [1, 1e6]}
    run, search = planned({"type": "gbdt", "rounds": 20, "search": space}, datasets=datasets)
    trials, record = search_of(search), record_of(run)
    tuning = record.details["tuning"]
    assert tuning["chosen"] == {"depth": 2, "learning_rate": 0.3, "l2": 1}
    assert tuning["chosen"].items() <= record.settings.items()
    assert record.scores["accuracy"] == 1
    assert [tuning[key] for key in ("budget", "trials", "partition", "clients")] == [
        20,
        12,
        "iid",
        10,
    ]
    assert tuning["pruned"] == (trials.status == "pruned").sum() > 0
    assert (trials.rounds[trials.status == "pruned"] < 20).all()


@pytest.mark.parametrize("kind", ["gbdt", "mlp"])
def test_a_search_that_is_killed_again_and_again_ends_the_same(kind, monkeypatch):
    model = {**GBDT, "type": kind, "search": {"learning_rate": RATES}}
    calm = search_of(planned(model, name="calm")[1])
    assert {"ok", "pruned"} <= set(calm.status)

    monkeypatch.setattr(checkpoint.Checkpoint, "due", property(lambda _: 0, lambda *_: None), False)
    watch, calls = Pruner.__call__, []

    def die_at_times(pruner, progress):
        calls.append(1)
        if len(calls) % 5 == 0:
            raise KeyboardInterrupt
        watch(pruner, progress)

    monkeypatch.setattr(Pruner, "__call__", die_at_times)
    _, search = planned(model, name="killed")
    for _ in range(calm.rounds.sum()):
        try:
            killed = search_of(search)
            break
        except KeyboardInterrupt:
            assert not Path(search.output).exists()
    pd.testing.assert_frame_equal(killed, calm, check_exact=True)
    assert not list(Path(search.output).parent.glob("*.npz"))


def test_more_trials_go_on_from_the_stored_ones_and_other_settings_start_anew(caplog):
    caplog.set_level("INFO", "fedtab.tuning")
    whole = search_of(planned(GBDT, name="whole")[1])
    search_of(planned({**GBDT, "trials": 4})[1])
    pd.testing.assert_frame_equal(search_of(planned(GBDT)[1]), whole)
    assert caplog.messages.count("resumed after trial 4") == 1

    _, other = planned({**GBDT, "l2": 50})
    trials = search_of(other)
    assert trials.valid_loss[0] != whole.valid_loss[0]
    Path(other.output).with_name("trials.json").write_text("{")
    pd.testing.assert_frame_equal(search_of(other), trials)


def test_diverged_trials_are_results():
    model = {"type": "linear", "optimizer": "sgd", "rounds": 4}
    run, search = planned({**model, "search": {"learning_rate": [0.1, 1e30]}}, datasets=DAYS)
    assert sorted(search_of(search).status) == ["diverged", "ok"]
    assert record_of(run).settings["learning_rate"] == 0.1

    run, search = planned({**model, "search": {"learning_rate": [1e20, 1e30]}}, datasets=DAYS)
    search_of(search)
    record = record_of(run)
    assert (record.status, record.details["tuning"]["diverged"]) == ("diverged", 2)
    assert "Every trial of m on clinic diverged" in record.details["warnings"][0]


@pytest.mark.parametrize(
    "model",
    [
        {"type": "gbdt", "rounds": 8, "algorithm": "solo", "search": {"depth": [1, 3]}},
        {"type": "xgb", "rounds": 3, "algorithm": "centralised", "search": {"depth": [1, 3]}},
        {"type": "rf", "search": {"trees": [2, 6], "column_share": [None, 1]}},
        {"type": "resnet", "rounds": 2, "algorithm": "solo", "search": {"hidden": [[4], [4, 4]]}},
        {"type": "tabnet", "rounds": 1, "search": {"norm": ["batch", "layer"]}},
        {
            "type": "mlp",
            "rounds": 2,
            "algorithm": "scaffold",
            "search": {"optimizer": ["sgd", "adam"]},
        },
        {
            "type": "mlp",
            "rounds": 2,
            "local_epochs": [1, 2, 1],
            "search": {"batch_size": [8, "auto"]},
        },
        {"type": "mlp", "rounds": 2, "algorithm": "own.py:Own", "search": {"pull": ["=1", "b"]}},
    ],
)
def test_a_run_on_the_searched_partition_repeats_the_chosen_trial(model):
    Path("own.py").write_text(
        "from fedtab.algorithm import AlgorithmSettings, FedAvg\n"
        "class Own(FedAvg):\n"
        "    class Settings(AlgorithmSettings):\n"
        "        pull: str\n"
    )
    experiment = {"partitions": ["natural"], "clients": [3]}
    run, search = planned({**model, "tune_on": "each"}, experiment)
    trials, record = search_of(search), record_of(run)
    history = pd.read_csv(Path(run.output).with_name("history.csv"))
    assert history.valid_loss[record.costs["best_round"] - 1] == trials.valid_loss.min()
    assert not trials.map(lambda cell: str(cell).startswith("=")).any(axis=None)


def test_an_encrypted_vertical_model_is_tuned_in_the_clear_on_iid():
    secret = {**GBDT, "encryption": "paillier", "key_bits": 512}
    run, search = planned(secret, {"partitions": ["vertical"], "clients": [2]})
    pd.testing.assert_frame_equal(search_of(search), search_of(planned(GBDT, name="plain")[1]))
    spec, _ = apply_result(run.settings, Path(search.output))
    assert (spec["settings"]["encryption"], spec["settings"]["key_bits"]) == ("paillier", 512)


def test_a_table_too_small_for_ten_clients_is_searched_with_fewer():
    visits(13).to_csv("visits.csv", index=False)
    run, search = planned(GBDT, {"clients": [2]}, datasets=DAYS, seeds=[1])
    search_of(search)
    assert "skipped" in Shards.open(shards_of(search)).manifest
    assert record_of(run).details["tuning"]["clients"] == 4
    assert not Path(search.output).with_name("shards").exists()


def test_where_a_run_is_skipped_nothing_is_searched_or_called_untuned():
    run, search = planned({**GBDT, "tune_on": "each"}, {"clients": [250]})
    assert search_of(search).empty
    record = record_of(run)
    assert (record.status, record.details) == ("skipped", {})


def test_a_setting_named_like_a_result_has_a_column_of_its_own():
    _, search = planned({"type": "gbdt", "patience": 1, "search": {"rounds": [200]}})
    trials = search_of(search)
    assert trials["rounds"][0] < trials["search.rounds"][0] == 200


def test_an_own_setting_named_like_one_of_encryption_reaches_the_trials():
    Path("own.py").write_text(
        "from fedtab.algorithm import AlgorithmSettings, FedAvg\n"
        "class Own(FedAvg):\n"
        "    class Settings(AlgorithmSettings):\n"
        "        key_bits: int\n"
    )
    model = {"type": "linear", "rounds": 1, "algorithm": "own.py:Own", "key_bits": 8}
    _, search = planned({**model, "search": {"batch_size": [8]}})
    assert list(search_of(search).status) == ["ok"]


def test_the_plan_does_not_call_a_deleted_search_done():
    run, search = planned({**GBDT, "trials": 1})
    search_of(search)
    record_of(run)
    write_stamp(Path(run.output), run.stamp)
    Path(search.output).unlink()
    plan = plan_of({"models": ["m"]}, models={"m": {**GBDT, "trials": 1}})
    assert list_plan(plan)[2].endswith("not needed")


def test_without_validation_rows_the_run_says_that_it_is_untuned():
    visits(10).to_csv("visits.csv", index=False)
    run, search = next(
        steps
        for steps in (planned(GBDT, {"clients": [2]}, datasets=DAYS, seeds=[s]) for s in range(50))
        if not Shards.open(shards_of(steps[1])).manifest["valid_rows"]
    )
    assert search_of(search).empty
    record = record_of(run)
    assert "tuning" not in record.details
    assert "m on clinic is untuned" in record.details["warnings"][0]
    assert (record.settings["depth"], record.settings["learning_rate"]) == (1, 0.001)


def test_a_result_of_a_later_format_is_refused():
    Path("search.json").write_text('{"format_version": 2}')
    with pytest.raises(FedtabError, match="format version 2"):
        read_result(Path("search.json"))


def test_planning_and_training_load_no_optuna():
    modules = "fedtab.study.plan, fedtab.tuning.result, fedtab.runs.training"
    program = f"import sys, {modules}; print('optuna' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


@pytest.mark.parametrize(
    ("model", "preparations"),
    [
        ({"type": "gbdt", "search": {"depth": [1, 2, 3]}}, {"bins": 2}),
        ({"type": "gbdt", "search": {"bins": [4, 8, 16]}}, {"bins": 6}),
        ({"type": "gbdt", "algorithm": "solo", "search": {"depth": [1, 2, 3]}}, None),
        ({"type": "gbdt", "secure_aggregation": True, "search": {"depth": [1, 2, 3]}}, None),
        ({"type": "mlp", "search": {"batch_size": [4, 8, 16]}}, {"encoding": 1, "examples": 1}),
        ({"type": "mlp", "encoding": "piecewise", "search": {"bins": [3, 4, 5]}}, None),
    ],
)
def test_trials_share_their_prepared_data_and_come_out_the_same(model, preparations, monkeypatch):
    made, once = Counter(), Prepared.once

    def counted(self, name, key, make):
        return once(self, name, key, lambda: made.update([name]) or make())

    monkeypatch.setattr(Prepared, "once", counted)
    shared = search_of(planned({**model, "rounds": 2})[1])
    assert len(shared) == 3
    assert preparations in (None, made)  # the server and the clients each prepare bins
    monkeypatch.setattr(Prepared, "once", lambda self, name, key, make: make())
    assert search_of(planned({**model, "rounds": 2}, name="apart")[1]).equals(shared)
