"""The frameworks themselves. Each is tested if FEDTAB_TEST_FRAMEWORKS names it, as CI does Flower.

They are installed into the checkout's environments/, which needs a package index.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fedtab
from fedtab.errors import FedtabError
from fedtab.frameworks import environments, installing
from fedtab.frameworks.projects import Project as FrameworkProject
from fedtab.layout import WORKFLOW
from fedtab.runs.arrays import read_arrays
from tests.studies import clinic, make_run, plan_of, study_of
from tests.workflow.project import Project
from tests.workflow.test_installed import unedited, use, wheel  # noqa: F401 (fixtures)

pytestmark = pytest.mark.xdist_group("frameworks")
DAYS = clinic(target="days", task="regression", drop=["patient", "outcome"])
HOME = clinic(values={"outcome": {"transfer": "stay"}})


def share_environments(name):
    if name not in os.environ.get("FEDTAB_TEST_FRAMEWORKS", "").split():
        pytest.skip(f"FEDTAB_TEST_FRAMEWORKS does not name {name}")
    (shared := WORKFLOW / environments.FOLDER).mkdir(exist_ok=True)
    environments.FOLDER.symlink_to(shared)


def both(name, model, dataset=None, **experiment):
    """The folders of a model's runs in fedtab and on a framework."""
    share_environments(name)
    if not environments.listing(name).exists():
        installing.install(name)
    plan = plan_of(
        {"models": ["ours", "theirs"], "partitions": ["quantity-2"], **experiment},
        models={"ours": model, "theirs": {**model, "framework": name}},
        datasets={"clinic": dataset or clinic()},
    )
    assert [make_run(run).status for run in plan.runs] == ["ok", "ok"]
    return [Path(run.output).parent for run in plan.runs]


def predictions(run):
    table = pd.read_parquet(run / "predictions.parquet")
    return table.filter(like="probability_") if len(table.columns) > 3 else table.prediction


@pytest.mark.filterwarnings("ignore:Gaps in")
def test_one_command_runs_a_study_from_the_wheel_and_its_project_runs_alone(unedited, here):  # noqa: F811
    share_environments("flower")
    model = {"type": "mlp", "rounds": 2}
    models = {"ours": model, "theirs": {**model, "framework": "flower"}}
    study = study_of({"models": [*models]}, models=models)
    use(unedited, project := Project.with_command(here, study))
    assert "Of 2 runs: 2 ok" in project.run("run")
    metrics = pd.read_csv(project.results / "metrics.csv").set_index("framework")
    assert metrics.log_loss["flower"] == pytest.approx(metrics.log_loss["fedtab"], rel=1e-5)
    assert "Score and cost by framework" in (project.results / "report.html").read_text()

    run = project.results / "runs/clinic/iid/3/theirs/0"
    record = json.loads((run / "record.json").read_text())
    weights = 2 * 3 * 4 * record["details"]["parameters"]  # rounds, clients, bytes of a float
    assert weights < record["costs"]["bytes_up"] < 1.1 * weights
    card = next(project.results.rglob("model-card.html"))
    assert ("the framework Flower" in card.read_text()) == (card.parent == run)
    assert len(fedtab.load_model(run).predict(pd.read_csv("visits.csv"))) == 300

    moved = shutil.copytree(run / "project", here / "elsewhere", ignore=lambda *_: ["output"])
    subprocess.run([environments.python_of("flower"), "-m", "app.on_flower"], cwd=moved, check=True)
    kept = read_arrays(run / "model.npz")
    for name, array in read_arrays(
        moved / f"output/round-{record['costs']['best_round']}.npz"
    ).items():
        np.testing.assert_allclose(array, kept[name], atol=1e-5)


PLAIN = {"type": "mlp", "local_epochs": [1, 2, 1], "weight_decay": 0.1}
PROXIMAL = {"type": "resnet", "algorithm": "fedprox", "mu": 2, "momentum": 0.5}


@pytest.mark.parametrize(
    ("name", "model", "dataset"),
    [
        ("flower", PLAIN, None),
        ("flower", PROXIMAL, DAYS),
        ("flower", {"type": "tabnet"}, None),
        ("pfl", PLAIN, None),
        ("nvflare", PLAIN, None),
    ],
)
def test_a_round_from_the_same_weights_and_batches_equals_ours(name, model, dataset, here):
    model = {"rounds": 1, "optimizer": "sgd", "learning_rate": 0.05, **model}
    runs = both(name, model, dataset)
    ours, theirs = (read_arrays(run / "model.npz") for run in runs)
    first = read_arrays(runs[1] / "project/first.npz")
    assert max(np.abs(ours[key] - first[key]).max() for key in first) > 0.01
    for key, array in ours.items():
        np.testing.assert_allclose(theirs[key], array, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "algorithm", "dataset"),
    [("flower", "bagging", HOME), ("nvflare", "histogram", None)],
)
def test_xgboost_grows_our_trees(name, algorithm, dataset, here):
    ours, theirs = both(name, {"type": "xgb", "algorithm": algorithm, "rounds": 3}, dataset)
    np.testing.assert_allclose(predictions(theirs), predictions(ours), atol=1e-5)


PAILLIER = {"encryption": "paillier", "key_bits": 1024}


@pytest.mark.parametrize(
    ("name", "partition", "settings"),
    [("fedtree", "quantity-2", {}), ("fedtree", "vertical", {}), ("fate", "vertical", PAILLIER)],
)
def test_boosting_of_its_own_comes_near_ours(name, partition, settings, here):
    model = {"type": "gbdt", "rounds": 4, "depth": 2, "learning_rate": 0.5, **settings}
    ours, theirs = both(name, model, DAYS, partitions=[partition], clients=[2])
    assert np.corrcoef(predictions(theirs), predictions(ours))[0, 1] > 0.95


def test_trees_that_are_misread_are_not_scored(here, monkeypatch):
    def with_a_moved_threshold(project):
        meter = run(project)
        stored = json.loads((path := project.output / "trees.json").read_text())
        stored["trees"][0]["split_conditions"][0] += 20
        path.write_text(json.dumps(stored))
        return meter

    run = FrameworkProject.run
    monkeypatch.setattr(FrameworkProject, "run", with_a_moved_threshold)
    with pytest.raises(FedtabError, match="do not predict what flower itself predicts"):
        both("flower", {"type": "xgb", "algorithm": "bagging", "rounds": 1}, DAYS)


def test_a_framework_that_cannot_be_installed_fails_only_its_own_runs(here):
    models = {"gbdt": {"rounds": 2}, "theirs": {"type": "gbdt", "framework": "fedtree"}}
    project = Project.with_command(here, study_of({"models": [*models]}, models=models))
    project.environment["PIP_NO_INDEX"] = "1"
    output = project.run("run", fails=True)
    assert "FedTree could not be installed (status 1: ERROR: No matching distribution" in output
    metrics = pd.read_csv(project.results / "partial/metrics.csv")
    assert list(metrics.status) == ["ok", "failed"]
    assert "libntl-dev" in metrics.reason[1]
