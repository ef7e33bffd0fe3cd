import json
import logging
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fedtab.data.shards import Shards, write_manifest
from fedtab.errors import FedtabError
from fedtab.files import sha256
from fedtab.layout import WORKFLOW
from fedtab.runs import checkpoint
from fedtab.runs.arrays import read_arrays
from fedtab.runs.model import read_model
from fedtab.runs.record import read_record
from fedtab.runs.training import train
from tests.studies import MODELS, SHORT, clinic, make_run, make_shards, plan_of

pytestmark = pytest.mark.usefixtures("here")
REGRESSION = {"clinic": clinic(target="days", task="regression", drop=["patient", "outcome"])}


def file_of(run, name):
    return Path(run.output).with_name(name)


def predictions(run):
    return pd.read_parquet(file_of(run, "predictions.parquet"))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_stored_model_gives_the_stored_predictions_and_scores(model, task):
    keys = {"datasets": REGRESSION} if task == "regression" else {}
    (run,) = plan_of({"models": [model], "partitions": ["quantity-0.5"]}, **keys).runs
    record = make_run(run)
    assert record == read_record(Path(run.output).parent)
    assert record.status == "ok"
    assert min(record.costs.values()) > 0
    stored, test = predictions(run), Shards.open(make_shards(run)).read_test()
    predicted = read_model(Path(run.output).parent)[0].predict(test.features)
    assert stored.row_id.tolist() == test.row_id.tolist()
    if task == "regression":
        np.testing.assert_array_equal(stored.prediction, predicted)
        assert record.scores["mse"] == pytest.approx(((stored.truth - predicted) ** 2).mean())
    else:
        np.testing.assert_array_equal(stored.filter(like="probability_"), predicted)
        is_right = stored.truth.astype(str) == stored.prediction.astype(str)
        assert record.scores["accuracy"] == is_right.mean()


@pytest.mark.parametrize("model", MODELS)
def test_other_test_rows_change_no_model(model):
    (run,) = plan_of({"models": [model]}).runs
    before, arrays = make_run(run), read_arrays(file_of(run, "model.npz"))
    path = shutil.move(make_shards(run), "elsewhere") + "/test.parquet"
    shutil.rmtree("results")  # and training needs nothing but the partition's folder
    pd.read_parquet(path)[:40].assign(age=999, outcome="stay").to_parquet(path)
    manifest = Shards.open(Path("elsewhere")).manifest
    manifest["test"]["sha256"] = sha256(Path(path))
    write_manifest(Path("elsewhere"), manifest)
    after = train(run.settings, Path("elsewhere"), Path("again"), {})
    np.testing.assert_equal(read_arrays(Path("again/model.npz")), arrays)
    assert after.scores != before.scores


@pytest.mark.parametrize("model", ["rf", "gbdt", "xgb"])
def test_trees_predict_the_same_for_every_division(model):
    partitions = ["iid", "dirichlet-0.5", "labels-1", "quantity-0.5"]
    first, *others = plan_of(
        {"models": [model], "partitions": partitions, "clients": [1, 3, 50]}
    ).runs
    make_run(first)
    compared = [run for run in others if not make_run(run).data.dropped_rows]
    assert len(compared) == 10  # all but one client with one label
    for run in compared:
        pd.testing.assert_frame_equal(predictions(run), predictions(first), check_exact=True)


def test_the_best_round_is_the_one_returned_and_patience_ends_the_run():
    greedy = {"rounds": 300, "patience": 4, "learning_rate": 1}
    (run,) = plan_of(models={"gbdt": greedy}).runs
    costs, best = make_run(run).costs, predictions(run)
    history = pd.read_csv(file_of(run, "history.csv"))
    assert costs["best_round"] == history.valid_loss.idxmin() + 1 == costs["rounds"] - 4
    make_run(plan_of(models={"gbdt": {**greedy, "rounds": costs["best_round"]}}).runs[0])
    pd.testing.assert_frame_equal(predictions(run), best, check_exact=True)


def test_a_partition_that_the_data_rules_out_is_recorded_as_skipped():
    record = make_run(plan_of({"partitions": ["natural"], "clients": [5]}).runs[0])
    assert (record.status, record.scores) == ("skipped", {})
    assert "4 sites" in record.reason


@pytest.mark.parametrize("model", ["mlp", "tabnet"])
def test_divergence_is_a_result(model):
    (run,) = plan_of({"models": [model]}, models={model: {"learning_rate": 1e30, "rounds": 5}}).runs
    assert make_run(run).status == "diverged"


def interrupt(run, monkeypatch, after_round=2):
    """Return the checkpoint files, the server's first."""
    save = checkpoint.Checkpoint.save_if_due

    def save_and_die(self, progress):
        self.due = 0
        save(self, progress)
        if len(progress.history) == after_round:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint.Checkpoint, "save_if_due", save_and_die)
        with pytest.raises(KeyboardInterrupt):
            make_run(run)
    return sorted(Path(run.output).parent.glob("checkpoint-*"), reverse=True)


@pytest.mark.parametrize(
    ("settings", "transport"),
    [
        *(({"type": model, **SHORT[model]}, "simulation") for model in MODELS),
        ({"type": "mlp", "rounds": 3, "algorithm": "solo"}, "simulation"),
        ({"type": "mlp", "rounds": 3, "algorithm": "fedrep"}, "simulation"),
        ({"type": "mlp", "rounds": 3, "algorithm": "scaffold"}, "processes"),
        ({"type": "gbdt", "rounds": 3, "secure_aggregation": True}, "processes"),
    ],
    ids=str,
)
def test_a_resumed_run_equals_an_undisturbed_one(settings, transport, monkeypatch, caplog):
    experiment = {"models": ["m"], "clients": [2]}
    (run,) = plan_of(experiment, models={"m": settings}, transport=transport).runs

    def outcome():
        costs = make_run(run).costs
        history = pd.read_csv(file_of(run, "history.csv")).drop(columns="seconds")
        arrays = {name: a.tobytes() for name, a in read_arrays(file_of(run, "model.npz")).items()}
        return history.to_dict(), arrays, costs["round_trips"]

    undisturbed = outcome()
    paths = interrupt(run, monkeypatch)
    with caplog.at_level(logging.INFO, "fedtab"):
        assert outcome() == undisturbed
    assert "resumed from round 2" in caplog.messages
    assert not any(message.startswith("round 1") for message in caplog.messages)
    assert not any(path.exists() for path in paths)


@pytest.mark.parametrize(
    "obstacle", ["other settings", "damage", "a client's damage", "a lost file"]
)
def test_a_checkpoint_that_does_not_fit_is_not_used(obstacle, monkeypatch, caplog):
    (run,) = plan_of().runs
    paths = interrupt(run, monkeypatch)
    path = paths[0 if obstacle == "damage" else 1]
    if "damage" in obstacle:
        path.write_bytes(path.read_bytes()[:-50])
    elif obstacle == "a lost file":
        path.unlink()
    else:
        (run,) = plan_of(models={"gbdt": {**SHORT["gbdt"], "depth": 2}}).runs
    with caplog.at_level(logging.INFO, "fedtab"):
        assert make_run(run).status == "ok"
    assert "resumed" not in caplog.text
    assert not any(path.exists() for path in paths)


def test_the_sides_agree_on_a_round_if_only_the_clients_saved_the_last(monkeypatch, caplog):
    (run,) = plan_of(models={"gbdt": {"rounds": 5}}).runs
    undisturbed, write = make_run(run).scores, checkpoint.write_arrays

    def die_in_round_3(path, arrays):
        if len(json.loads(arrays[checkpoint.PROGRESS].tobytes())["history"]) == 3:
            raise KeyboardInterrupt
        write(path, arrays)

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "write_arrays", die_in_round_3)
        server, *clients = interrupt(run, monkeypatch, after_round=None)
    assert [path.stem.rpartition("-")[2] for path in clients] == ["round3", "round2"]
    assert "margins" in read_arrays(clients[0]).keys() - read_arrays(server).keys()
    with caplog.at_level(logging.INFO, "fedtab"):
        assert make_run(run).scores == undisturbed
    assert "resumed from round 2" in caplog.messages


@pytest.mark.parametrize(
    ("model", "unwanted"),
    [("gbdt", {"torch", "xgboost"}), ("tabnet", {"xgboost", "numba", "torch._dynamo"})],
)
def test_a_job_imports_only_its_own_libraries(model, unwanted):
    (run,) = plan_of({"models": [model]}).runs
    context = json.dumps({**run.context, "device": None, "gpus": []})
    make_shards(run)
    script = str(WORKFLOW / "scripts" / "train.py")
    program = f"import runpy, sys; runpy.run_path({script!r}); print(*sys.modules)"
    arguments = ["--spec", run.stamp.spec, "--context", context, "--output", run.output]
    subprocess.run([sys.executable, "-c", program, *arguments, "--log", "log"], check=True)
    imported = set(Path("log").read_text().splitlines()[-1].split())
    assert "pyarrow" in imported
    assert not imported & {*unwanted, "pandas", "sklearn", "matplotlib", "snakemake"}


def test_files_of_a_newer_format_are_refused():
    (run,) = plan_of().runs
    make_run(run)
    path = Path(run.output)
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 99'))
    with pytest.raises(FedtabError, match=r"format version 99.*Upgrade"):
        read_record(path.parent)
