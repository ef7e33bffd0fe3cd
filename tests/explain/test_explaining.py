import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fedtab.explain.explaining import explain
from fedtab.jobs import digest
from fedtab.layout import WORKFLOW
from fedtab.runs.explanations import read_explanations
from fedtab.runs.record import read_record, write_record
from fedtab.study.explanations import explanation_steps
from tests.studies import make_run, make_shards, plan_of

pytestmark = pytest.mark.usefixtures("here")
SITES = {"partitions": ["natural"], "clients": ["sites"]}


def explained(plan):
    (step,) = explanation_steps(plan.study, plan.run)
    explain(Path(plan.root), step.settings["runs"], Path(step.output))
    return read_explanations(Path(step.output))


def trained(settings, experiment=SITES):
    plan = plan_of({"models": ["own"], **experiment}, models={"own": settings})
    make_run(plan.runs[0])
    return plan


@pytest.mark.parametrize(
    ("settings", "own_kind"),
    [
        ({"type": "linear", "learning_rate": 0.1}, None),
        ({"type": "mlp", "algorithm": "solo", "learning_rate": 0.01}, None),
        ({"type": "tabnet"}, "mask"),
        ({"type": "tabnet", "algorithm": "fedbn"}, "mask"),
        ({"type": "gbdt", "algorithm": "solo"}, "gain"),
        ({"type": "xgb", "max_ranks": 1}, "gain"),
        ({"type": "xgb", "algorithm": "bagging"}, "gain"),
        ({"type": "gbdt", "algorithm": "fel"}, "gain"),
    ],
)
def test_the_column_that_decides_the_target_comes_first(settings, own_kind):
    (found,) = explained(trained({**settings, "rounds": 10}))
    assert (found.columns, found.reason) == (["age", "dose", "ward"], "")
    assert set(found.importances) == {"permutation", own_kind} - {None}
    assert np.argmax(found.importances["permutation"]) == 0
    if own_kind:
        assert sum(found.importances[own_kind]) == pytest.approx(1)


def test_a_vertical_run_is_explained_like_a_horizontal_one():
    (vertical,), (horizontal,) = (
        explained(
            trained({"type": "gbdt", "rounds": 3}, {"partitions": [name], "clients": [count]})
        )
        for name, count in (("vertical", 2), ("iid", 1))
    )
    assert set(vertical.importances) == {"permutation", "gain"}
    assert vertical.importances == horizontal.importances


def test_only_validation_rows_are_shuffled():
    plan = trained({"type": "rf", "trees": 3})
    (before,), shards = explained(plan), make_shards(plan.runs[0])
    splits = pd.concat(map(pd.read_parquet, shards.glob("client_*"))).split
    assert before.swaps == 10 * before.valid_rows == 10 * (splits == "valid").sum()
    (shards / "test.parquet").unlink()
    assert explained(plan) == [before]


def test_a_private_run_releases_nothing():
    (found,) = explained(trained({"type": "gbdt", "rounds": 2, "epsilon": 5}))
    assert (found.importances, found.valid_rows) == ({}, 0)
    assert "privacy budget" in found.reason


def test_a_setting_called_epsilon_does_not_make_a_run_private():
    plan = trained({"type": "rf", "trees": 2})
    folder = Path(plan.runs[0].output).parent
    write_record(folder, replace(read_record(folder), settings={"epsilon": 1e-8}))
    assert explained(plan)[0].importances


def test_a_skipped_run_says_so():
    (found,) = explained(trained({"type": "gbdt"}, {"partitions": ["natural"], "clients": [9]}))
    assert (found.importances, found.reason) == ({}, "it was skipped")


def test_each_model_is_explained_on_few_seeds_of_one_division():
    experiments = [
        {"name": "a", "datasets": ["clinic"], "models": ["gbdt", "rf", "mlp"], "clients": [2, 3]},
        {"name": "b", "datasets": ["clinic"], "models": ["gbdt"], **SITES},
    ]
    plan = plan_of(experiments=experiments, seeds=[5, 6, 7, 8])
    steps = {Path(step.output).stem: step for step in explanation_steps(plan.study, plan.run)}
    expected = {"trees": ["natural/sites/gbdt", "iid/2/rf"], "nets": ["iid/2/mlp"]}
    for family, places in expected.items():
        runs = [f"runs/clinic/{place}/{seed}" for place in places for seed in (5, 6, 7)]
        assert list(steps[family].settings["runs"]) == runs
        needed = {str(Path(step.output).parent) for step in steps[family].sources}
        assert needed == {
            f"results/t/{p}" for p in (*runs, *steps[family].settings["runs"].values())
        }


def test_a_changed_explanation_retrains_nothing(monkeypatch):
    def codes():
        digest.code_digest.cache_clear()
        plan = plan_of({"models": ["gbdt", "xgb", "tabnet"]})
        steps = explanation_steps(plan.study, plan.run)
        return [run.stamp.code for run in plan.runs], {step.stamp.code for step in steps}

    def edited(path):
        outline, imports = read(path)
        return "edited" if path.parent.name == "explain" else outline, imports

    read, (runs, explanations) = digest._read, codes()
    with monkeypatch.context() as patch:
        patch.setattr(digest, "_read", edited)
        runs_after, explanations_after = codes()
    digest.code_digest.cache_clear()
    assert runs_after == runs
    assert not explanations & explanations_after


@pytest.mark.parametrize("model", ["gbdt", "tabnet"])
@pytest.mark.parametrize("pattern", ["nets/*.py", "explain/masks.py"])
def test_a_change_to_the_networks_explains_no_tree_again(monkeypatch, model, pattern):
    def code():
        digest.code_digest.cache_clear()
        plan = plan_of({"models": [model]})
        return explanation_steps(plan.study, plan.run)[0].code

    def edited(path):
        outline, imports = read(path)
        return "edited" if path.match(pattern) else outline, imports

    read, before = digest._read, code()
    with monkeypatch.context() as patch:
        patch.setattr(digest, "_read", edited)
        after = code()
    digest.code_digest.cache_clear()
    assert (after != before) == (model == "tabnet")


def test_the_job_for_trees_imports_no_network_library():
    plan = trained({"type": "gbdt", "rounds": 2})
    (step,) = explanation_steps(plan.study, plan.run)
    script = str(WORKFLOW / "scripts" / "explain.py")
    program = f"import runpy, sys; runpy.run_path({script!r}); print(*sys.modules)"
    arguments = ["--spec", step.stamp.spec, "--context", json.dumps(step.context), "--log", "log"]
    subprocess.run([sys.executable, "-c", program, *arguments, "--output", step.output], check=True)
    imported = set(Path("log").read_text().splitlines()[-1].split())
    assert read_explanations(Path(step.output))[0].importances
    assert "numba" in imported
    assert not imported & {"torch", "xgboost", "pandas", "sklearn"}
