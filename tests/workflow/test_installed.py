"""The wheel, installed outside the checkout."""

import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from fedtab.layout import PACKAGE, WORKFLOW
from tests.studies import study_of
from tests.workflow.project import Project, copy_checkout

pytestmark = pytest.mark.xdist_group("installed")
RUN = "train clinic/iid/3/gbdt/0"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    copy_checkout(folder)
    (folder / "config" / "private.yaml").write_text("name: private")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-w", folder], check=True)
    return next((folder / "dist").glob("*.whl"))


@pytest.fixture(scope="module")
def unedited(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("site"))


def install(wheel, folder):
    """Only fedtab is installed anew; its libraries are those of the tests."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index"]
    subprocess.run([*pip, "--no-compile", "--target", folder, wheel], check=True)
    # The checkout's compiled kernels, which numba takes if their source has the same date.
    for kernel in PACKAGE.rglob("*.nb[ic]"):
        source = kernel.parents[1] / f"{kernel.name.partition('.')[0]}.py"
        if source.exists():
            installed = folder / source.relative_to(PACKAGE.parent)
            shutil.copystat(source, installed)
            (installed.parent / "__pycache__").mkdir(exist_ok=True)
            shutil.copy(kernel, installed.parent / "__pycache__")
    return folder


def use(folder, project):
    project.command = [folder / "bin" / "fedtab"]
    project.environment["PYTHONPATH"] = str(folder)


def test_a_study_from_the_first_run_through_an_upgrade(wheel, tmp_path):
    project = Project.with_command(tmp_path / "my study", study_of({"models": ["gbdt", "xgb"]}))
    use(install(wheel, tmp_path / "first place"), project)
    assert not list((tmp_path / "first place").rglob("private.yaml"))
    output = project.run("run")
    assert "Of 2 runs: 2 ok" in output
    assert str(WORKFLOW) not in output.replace(sys.prefix, "")
    assert "F-XGB" in (project.results / "report.html").read_text()

    shutil.rmtree(tmp_path / "first place")
    use(install(wheel, tmp_path / "second"), project)
    assert project.pending("run", "--replace-outdated") == set()

    package = Project(tmp_path / "second" / "fedtab", [])
    package.append("trees/boosting/server.py")
    package.edit(
        "settings/trees.py", "max_ranks: Integer = Field(2", "max_ranks: Integer = Field(3"
    )
    assert {job for job in project.pending("run") if "/" in job} == {"explain clinic/trees"}
    output = project.run("run")
    assert "2 finished runs are out of date" in output
    assert "results/t/runs/clinic/iid/3/gbdt/0" in output
    assert "2 runs (2 out of date)" in project.run("plan")
    assert RUN in project.pending("run", "--replace-outdated")

    project.edit("study.yaml", "xgb:\n    rounds: 3", "xgb:\n    rounds: 2")
    assert {job for job in project.pending("run") if "/" in job} == {
        "train clinic/iid/3/xgb/0",
        "explain clinic/trees",
    }
    project.run("run", "--force", "./results/t/runs/clinic/iid/3/gbdt/0/record.json")
    assert "2 runs (1 done, 1 changed)" in project.run("plan")
    project.run("run", "--replace-outdated", "results/t/metrics.csv")
    assert "2 runs (2 done)" in project.run("plan")


def test_presets_and_profiles_go_by_name(unedited, tmp_path):
    project = Project(tmp_path, [])
    use(unedited, project)
    demo = project.pending("run", "--profile", "slurm")
    assert "train digits/labels-2/10/tabnet/0" in demo
    assert "Study paper, in results/paper: 2010 runs" in project.run("plan", "paper")
    assert "Did you mean 'paper'" in project.run("run", "papre", fails=True)
    assert "no study 'gone.yaml'" in project.run("run", "--configfile", "gone.yaml", fails=True)
    (tmp_path / "one.yaml").write_text("seeds: [5]")
    assert "Study demo: 0 runs done, 42 left" in project.run("run", "demo", "-n", "one.yaml")

    project.run("init")
    assert "Study study, in results/study" in project.run("plan")
    project.append("study.yaml", "# mine")
    assert "exists already" in project.run("init", fails=True)
    assert (tmp_path / "study.yaml").read_text().endswith("# mine")


def test_help_loads_no_heavy_library():
    program = "import sys, fedtab.cli.main; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "click" in imported
    assert not {"numpy", "pydantic", "snakemake", "torch"} & set(imported)


def test_the_algorithm_in_the_docs_runs_and_editing_it_retrains_its_own_runs(unedited, tmp_path):
    page = (WORKFLOW / "docs/guide/own-algorithm.md").read_text(encoding="utf-8")
    method, study = re.search(r"```python\n(.*?)```\s*```yaml\n(.*?)```", page, re.DOTALL).groups()
    project = Project(tmp_path, [])
    use(unedited, project)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "my_method.py").write_text(method)
    (tmp_path / "mine" / "s.yaml").write_text(study)
    command = ("run", "mine/s.yaml", "results/median/figures/sweep-synthetic-small.png")
    assert "2 ok" in project.run(*command)
    runs = tmp_path / "results/median/runs/synthetic-small/dirichlet-0.5/5"
    half, whole = (pd.read_csv(runs / f"median-step-{s}/0/history.csv") for s in ("0.5", "1"))
    assert (whole.spread > 0).all()
    assert whole.valid_loss[0] < half.valid_loss[0]

    project.append("mine/my_method.py", "# A comment.\n")
    assert "3 runs (1 to do, 2 done)" in project.run("plan", "mine/s.yaml")
    project.append("mine/my_method.py")
    assert "3 runs (1 to do, 2 changed)" in project.run("plan", "mine/s.yaml")
