"""What a study may ask of each framework, and what Flower and pfl are then told."""

import sys

import numpy as np
import pytest

from fedtab.errors import FedtabError, ImpossibleError
from fedtab.frameworks import environments, installing
from fedtab.frameworks.adapters import Boosting, flower, pfl
from fedtab.settings.frameworks import FRAMEWORKS
from fedtab.settings.models import model_settings
from fedtab.trees.objective import Objective
from tests.studies import clinic, plan_of, study_of
from tests.workflow.project import Project

pytestmark = pytest.mark.usefixtures("here")


def plan_with(model, experiment=(), **keys):
    return plan_of({"models": ["m", "gbdt"], **dict(experiment)}, models={"m": model}, **keys)


@pytest.mark.parametrize(
    ("framework", "model_type", "settings", "message"),
    [
        ("flour", "mlp", {}, "framework.*flour.*flower"),
        ("flower", "rf", {}, "framework: does not apply to rf"),
        ("flower", "tabm", {}, "framework: flower does not train tabm"),
        ("pfl", "gbdt", {}, "framework: pfl does not train gbdt"),
        ("flower", "xgb", {}, "algorithm: .* 'histogram'. Allowed: bagging"),
        ("nvflare", "mlp", {"algorithm": "fedprox"}, "algorithm: .* Allowed: fedavg"),
        ("flower", "mlp", {"participation": 0.5}, "participation: has no counterpart"),
        ("flower", "mlp", {"secure_aggregation": True}, "secure_aggregation: has no"),
        ("flower", "mlp", {"update_bits": 8}, "update_bits: has no"),
        ("flower", "mlp", {"device": "cuda"}, "device: has no"),
        ("flower", "mlp", {"patience": 5}, "patience: does not apply with a `framework`"),
        ("flower", "mlp", {"search": {"learning_rate": [0.1, 0.2]}}, "search: does not go"),
        ("pfl", "resnet", {}, "norm: 'batch' does not go"),
        ("nvflare", "xgb", {"max_ranks": 4}, "max_ranks: has no"),
        ("fedtree", "gbdt", {"gradient_bits": 8}, "gradient_bits: has no"),
        ("fedtree", "gbdt", {"epsilon": 1}, "epsilon: has no"),
        ("fedtree", "gbdt", {"l2": 0, "min_child_weight": 0}, "l2: FedTree divides by zero"),
        ("fate", "gbdt", {}, "encryption: .* needs `encryption: paillier`"),
        ("fate", "gbdt", {"encryption": "paillier", "key_bits": 512}, "key_bits: .* 1024"),
        (None, "mlp", {"per_dataset": {"clinic": {"framework": "pfl"}}}, "per_dataset.clinic.fr"),
    ],
)
def test_what_a_framework_lacks_is_refused_by_name(framework, model_type, settings, message):
    with pytest.raises(FedtabError, match=rf"models\.m\.{message}"):
        plan_with({"type": model_type, "framework": framework, **settings})


def test_a_search_does_not_choose_the_framework():
    with pytest.raises(FedtabError, match="search: does not go with a `framework`"):
        plan_with({"type": "mlp", "search": {"framework": [None, "pfl"]}})


def test_the_studys_cuda_is_not_dropped():
    with pytest.raises(FedtabError, match=r"models\.m\.device: the study's is cuda"):
        plan_with({"type": "mlp", "framework": "pfl"}, device="cuda")
    plan = plan_with({"type": "mlp", "framework": "pfl", "device": "cpu"}, device="cuda")
    assert plan.study.models["m"].device == "cpu"


def test_a_whole_environment_is_never_made_again(monkeypatch):
    def make(name):
        made.append(name)
        environments.python_of(name).parent.mkdir(parents=True, exist_ok=True)
        environments.python_of(name).touch()

    made = []
    monkeypatch.setattr(installing, "_make", make)
    for _ in range(2):
        installing.install("pfl")
    assert made == ["pfl"]
    environments.python_of("pfl").unlink()
    assert next(iter(plan_with({"type": "mlp", "framework": "pfl"}).environments.values())).flaw
    installing.install("pfl")
    assert made == ["pfl", "pfl"]


def test_a_blend_takes_no_member_from_another_framework():
    models = {"mlp": {"framework": "pfl"}, "blend": {"members": ["mlp", "glm"]}}
    with pytest.raises(FedtabError, match="'mlp' has a `framework`"):
        plan_of({"models": ["blend"]}, models=models)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"transport": "processes"}, "runs only in a simulation"),
        ({"datasets": {"clinic": clinic(weight_column="age")}}, "`weight_column` has no"),
    ],
)
def test_a_run_that_it_cannot_do_is_left_out_with_a_notice(keys, reason):
    study = plan_with({"type": "mlp", "framework": "flower"}, **keys).study
    assert [key.model for key in study.runs] == ["gbdt"]
    assert [notice for notice in study.notices if reason in notice]


def test_a_run_waits_for_its_environment_and_has_no_patience():
    plan = plan_with({"type": "mlp", "framework": "flower"})
    (listing,), (theirs, ours) = plan.environments, plan.runs
    assert (theirs.downloads, ours.downloads) == ((listing,), ())
    assert plan.study.models["m"].settings.schedule().patience is None


@pytest.mark.parametrize("file", ["envs/frameworks/pfl.txt", "fedtab/frameworks/app/on_pfl.py"])
def test_a_projects_code_and_versions_outdate_only_runs_on_frameworks(file, here):
    models = {"m": {"type": "mlp", "framework": "pfl"}}
    project = Project.in_checkout(here, study_of({"models": ["m", "mlp"]}, models=models))
    listing = (
        "from pathlib import Path; from fedtab.study.plan import Plan; "
        "from fedtab.study.study import read_study; "
        "print(*(run.code for run in Plan(read_study(Path('config/config.yaml'))).runs))"
    )
    project.command = [sys.executable, "-c", listing]
    before = project.run().split()
    project.append(file)
    assert [a == b for a, b in zip(before, project.run().split(), strict=True)] == [False, True]


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_every_version_is_pinned(name):
    text = environments.requirements(name).read_text()
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    assert lines
    assert all("==" in line for line in lines)


def test_flower_gets_the_strategy_of_the_algorithm():
    plain, prox = ({}, {"algorithm": "fedprox", "mu": 0.3})
    assert flower.for_networks(model_settings("mlp", plain))["strategy"] == "FedAvg"
    options = flower.for_networks(model_settings("mlp", prox))
    assert options == {"strategy": "FedProx", "arguments": {"proximal_mu": 0.3}}


def bagging(counts):
    given = {"algorithm": "bagging", "learning_rate": 0.4, "depth": 3, "l2": 2}
    objective = Objective(np.array(counts), "classification")
    return Boosting(model_settings("xgb", given), objective, [10, 30], [False, True], False, 1)


def test_flowers_bagging_scales_each_rate_by_the_clients_share():
    options = flower.for_trees(bagging([30, 10]))
    assert options["learning_rates"] == pytest.approx([0.1, 0.3])
    assert options["feature_types"] == ["q", "c"]
    xgboost = options["xgboost"]
    assert (xgboost["max_depth"], xgboost["reg_lambda"]) == (3, 2)
    assert xgboost["base_score"] == pytest.approx(0.25)
    with pytest.raises(ImpossibleError, match="more than two classes"):
        flower.for_trees(bagging([20, 10, 10]))


def test_pfl_takes_the_rate_locally_and_a_whole_step_centrally():
    options = pfl.for_networks(model_settings("mlp", {"learning_rate": 0.02}))
    assert options == {"central_learning_rate": 1, "local_learning_rate": 0.02}
