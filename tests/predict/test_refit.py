"""A refit is the run's settings on every row."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fedtab
from fedtab.errors import FedtabError
from fedtab.predict.refit import refit
from fedtab.predict.scorer import Scorer
from fedtab.runs.arrays import read_arrays
from fedtab.runs.decision import amend_description, read_decision
from fedtab.runs.record import read_record
from fedtab.runs.training import train
from fedtab.sites.prediction import predict_jointly
from tests.sites.federation import FOLDER, Federation, hospitals, parties
from tests.studies import LEGACY_MEDIAN, clinic, make_run, plan_of, visits

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore::UserWarning")]
FINAL = Path("final")


def trained(settings, experiment=(), **dataset):
    models = {"a": {"type": "gbdt", "rounds": 3}, "b": {"type": "glm"}, "own": settings}
    experiment = {"models": [*settings.get("members", ()), "own"], **dict(experiment)}
    for run in plan_of(experiment, models=models, datasets={"clinic": clinic(**dataset)}).runs:
        make_run(run)
    return Path(run.output).parent


def refitted(run, output=FINAL, **options):
    refit(run, output, FOLDER, **options)
    return fedtab.load_model(output)


@pytest.mark.parametrize("split", ["random", "new-site"])
def test_a_regression_equals_that_of_the_whole_file(split):
    settings = {"type": "glm", "l2": 0, "encoding": "standard"}
    days = {"target": "days", "task": "regression", "drop": ["patient", "outcome", "dose", "ward"]}
    refitted(trained(settings, split=split, **days))
    found, expected = pd.read_csv(FINAL / "coefficients.csv"), smf.ols("days ~ age", visits()).fit()
    np.testing.assert_allclose(found.estimate, expected.params, rtol=1e-6)
    np.testing.assert_allclose(found.std_error, expected.bse, rtol=1e-6)
    record = read_record(FINAL)
    assert (record.data.train_rows, record.data.test_rows, record.scores) == (300, 0, {})


def test_trees_stop_at_the_best_round_and_do_not_depend_on_the_division():
    settings, predicted = {"type": "gbdt", "rounds": 40, "learning_rate": 0.8}, []
    for partition in ("iid", "vertical"):
        run = trained(settings, {"partitions": [partition]})
        predicted.append(refitted(run, Path(partition)).predict_proba(visits()))
        best = read_record(run).costs["best_round"]
        assert len(read_arrays(Path(partition, "model.npz"))["tree_sizes"]) == 3 * best < 120
    pd.testing.assert_frame_equal(*predicted)
    assert not predicted[0].equals(fedtab.load_model(run).predict_proba(visits()))


def test_a_blend_keeps_its_weights_and_threshold():
    run = trained(
        {"type": "blend", "members": ["a", "b"]}, values={"outcome": {"transfer": "stay"}}
    )
    amend_description(run, threshold={"rule": 0.2, "positive": "", "probability": 0.2, "note": ""})
    members = (
        weight * refitted(run.parents[1] / name / "0", Path(name)).predict_proba(visits())
        for name, weight in read_record(run).details["blend"].items()
    )
    np.testing.assert_allclose(refitted(run).predict_proba(visits()), sum(members))
    assert read_decision(FINAL).threshold == 0.2


def test_an_own_algorithm_runs_only_from_a_file_that_is_named():
    Path("median.py").write_text(LEGACY_MEDIAN)
    run = trained({"type": "mlp", "rounds": 2, "algorithm": "median.py:Median"})
    with pytest.raises(FedtabError, match="Name its file with --algorithm"):
        refitted(run)
    assert not [*Path().glob("*final*"), *Path().glob(".partial*")]
    assert len(refitted(run, algorithm=Path("median.py")).predict(visits())) == 300


def test_real_sites_give_the_refit_of_their_rehearsal_and_keep_a_copy(monkeypatch):
    federation = Federation(monkeypatch, hospitals())
    for name, make in (("real", federation.train), ("rehearsed", federation.rehearse)):
        refitted(make({"rounds": 3})[1], Path(name))
    (copy,) = Path("basel").rglob("*-refit/model.npz")
    for path in (Path("real/model.npz"), copy):
        np.testing.assert_equal(read_arrays(path), read_arrays(Path("rehearsed/model.npz")))
    assert read_arrays(copy)["target_counts"].sum() == sum(map(len, hospitals().values()))


def test_a_sites_copy_of_a_refitted_blend_is_recalibrated_too(monkeypatch):
    frames = {name: rows.replace("transfer", "stay") for name, rows in hospitals().items()}
    federation = Federation(monkeypatch, frames)
    federation.other_models = {"a": {"type": "gbdt", "rounds": 2}, "b": {"type": "glm"}}
    federation.train({"rounds": 1})  # for the shards
    steps = federation.plan({"type": "blend", "members": ["a", "b"]}).runs
    for step in sorted(steps, key=lambda step: step.output):  # the members first
        train(step.settings, federation.shards, Path(step.output).parent, {}, federation=FOLDER)
    run = Path("results/live/runs/t/natural/sites/m/0")
    amend_description(run, recalibration={"intercept": -1, "slope": 0.5})
    final, copy = refitted(run), fedtab.load_model("basel/runs/live/t/m/0-refit")
    assert read_decision(FINAL).recalibration
    np.testing.assert_allclose(*(model.predict_proba(frames["oslo"]) for model in (final, copy)))


def test_parties_predict_together_with_their_refit(monkeypatch):
    frames, settings = parties(130), {"rounds": 2, "encryption": None}
    federation = Federation(monkeypatch, frames, allow=["vertical", "rows"])
    refit(federation.train(settings, id_column="id")[1], FINAL, FOLDER)
    refitted(federation.rehearse(settings, id_column="id")[1], Path("rehearsed"))
    for host in federation.hosts.values():
        host.new_rows = host.file
    predict_jointly(FINAL, FOLDER)
    found = pd.read_csv("clinic/runs/live/t/m/0-refit/predictions.csv").filter(like="probability")
    files = [Path(f"files/{name}.csv") for name in frames]
    np.testing.assert_allclose(found, Scorer(Path("rehearsed")).score(files, None, {}).predicted)


def test_refusals_name_the_cause():
    with pytest.raises(FedtabError, match="each client trained alone"):
        refitted(trained({"type": "gbdt", "rounds": 2, "algorithm": "solo"}))
    refitted(run := trained({"type": "gbdt", "rounds": 2}))
    with pytest.raises(FedtabError, match="--output final exists"):
        refitted(run)
    with pytest.raises(FedtabError, match="on all rows already"):
        refitted(FINAL, Path("again"))
    with pytest.raises(FedtabError, match="moved away"):
        refitted(shutil.copytree(run, Path("copy")), Path("again"))
    shutil.rmtree("results/t/shards")
    with pytest.raises(FedtabError, match="fedtab run results/t/shards/clinic/iid/3/0/manifest"):
        refitted(run, Path("again"))
