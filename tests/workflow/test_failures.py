import os
import random
import shlex
import signal
import subprocess
import time

import pandas as pd
import pytest

from tests.studies import SHORT, clinic, study_of
from tests.workflow.project import Project

LONG_RUN = "results/t/runs/clinic/iid/3/gbdt/0"


def kill(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


def wait_until(condition, process):
    while not condition() and process.poll() is None:
        time.sleep(0.02)


def test_a_mistake_stops_the_study_before_any_job(tmp_path):
    project = Project.with_command(tmp_path, study_of(models={"gbdt": {"dept": 3}}))
    assert "Did you mean 'depth'" in project.run("run", fails=True)
    assert not project.results.exists()


def test_a_failure_is_named_and_the_rest_is_finished_and_drawn(tmp_path):
    study = study_of(
        {"models": ["gbdt", "mlp"], "datasets": ["clinic", "other"]},
        models={**SHORT, "mlp": {"device": "cuda"}},
        datasets={"clinic": clinic(), "other": clinic(target="outcom")},
    )
    project = Project.with_command(tmp_path, study)
    project.environment["CUDA_VISIBLE_DEVICES"] = ""
    summary = project.run("run", fails=True).partition("2 of the jobs failed")[2]
    for part in ("device is 'cuda'", "log: results/t/logs/runs/clinic/iid/3/mlp/0.log", "'outcom'"):
        assert part in summary
    metrics = pd.read_csv(project.results / "partial" / "metrics.csv")
    assert metrics.status.tolist() == ["ok", "failed", "failed", "failed"]
    assert "failed" in (project.results / "partial/tables/scores-experiment-1.md").read_text()
    assert "4 runs (1 done, 3 failed)" in project.run("plan")

    project.edit("study.yaml", "rounds: 3", "rounds: 4")
    project.run("report")
    assert pd.read_csv(project.results / "partial" / "metrics.csv").status[0] == "missing"


def test_kills_at_random_moments_change_no_score(tmp_path):
    study = study_of({"models": ["gbdt", "mlp", "xgb"]})
    target = "results/t/metrics.csv"
    calm, killed = (Project.with_command(tmp_path / name, study) for name in ("calm", "killed"))
    calm.run("run", target, "--cores", "2")
    rng = random.Random(0)
    for _ in range(5):
        process = killed.start("run", target, "--cores", "1")
        # Counted from the first job, so that a slow machine is not always killed in start-up.
        for line in process.stdout:
            if line.startswith("Job "):
                break
        time.sleep(rng.uniform(0, 2))
        kill(process)
    killed.run("run", target, "--cores", "1")
    assert killed.scores() == calm.scores()


def test_a_killed_run_goes_on_from_its_checkpoint(tmp_path):
    endless = {"rounds": 100_000, "patience": None, "learning_rate": 0.001}
    project = Project.with_command(tmp_path, study_of(models={"gbdt": endless}))
    log = project.results / "logs/runs/clinic/iid/3/gbdt/0.log"
    process = project.start("run")
    wait_until(lambda: any((tmp_path / LONG_RUN).glob("checkpoint-*")), process)
    assert "Directory cannot be locked" in project.run("run", fails=True)
    kill(process)
    log.unlink()
    process = project.start("run")
    wait_until(lambda: log.exists() and log.read_text().count("\n") > 1, process)
    os.killpg(process.pid, signal.SIGINT)
    assert "stopped early" in process.communicate()[0]
    assert not (tmp_path / LONG_RUN / "failure.txt").exists()
    resumed, following = log.read_text().splitlines()[:2]
    number = int(resumed.partition("resumed from round ")[2])
    assert f"round {number + 1}:" in following


def test_a_full_disk_is_named_and_damages_nothing(tmp_path):
    if subprocess.run(["sh", "-c", "unshare -rm mount -t tmpfs none ."], cwd=tmp_path).returncode:
        pytest.skip("this system lets no one mount a small disk of their own")
    project = Project.with_command(tmp_path / "files", study_of())
    big = study_of({"datasets": ["clinic", "synthetic"]}, models=SHORT)
    Project.with_command(tmp_path / "files" / "big", big)
    fedtab = shlex.quote(str(project.command[0]))
    script = f"""
        mkdir disk && mount -t tmpfs -o size=6m none disk && cd disk
        {fedtab} run ../study.yaml results/t/metrics.csv
        sha256sum {LONG_RUN}/* > ../before
        {fedtab} run ../big/study.yaml results/t/metrics.csv > ../midway 2>&1 && exit 1
        cat /dev/zero > filler || true
        {fedtab} run ../big/study.yaml results/t/metrics.csv > ../at-start 2>&1 && exit 1
        rm filler
        {fedtab} run ../study.yaml results/t/metrics.csv
        sha256sum --check ../before
    """
    Project(project.folder, ["unshare", "-rm", "sh", "-ec"]).run(script)
    for name in ("midway", "at-start"):
        output = (project.folder / name).read_text()
        assert "The disk is full" in output
        assert "Traceback" not in output
