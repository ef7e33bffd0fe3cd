"""The SLURM profile, on a real one-node cluster."""

import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from fedtab.jobs.locks import STATE, hold
from fedtab.runs.record import read_record
from fedtab.stamp import fingerprint
from tests.studies import clinic, study_of
from tests.workflow.project import Project

CLUSTER = Path(__file__).parents[1] / "slurm-cluster"
TABLE_OF = "results/t/data/{}/manifest.json"
TABLE = TABLE_OF.format("clinic")
POLL_OFTEN = ("--slurm-init-seconds-before-status-checks", "1")
POLL_OFTEN += ("--seconds-between-status-checks", "1")
ON_CLUSTER = ("--profile", "slurm", *POLL_OFTEN)

pytestmark = pytest.mark.xdist_group("slurm")  # a machine has room for one cluster


@contextmanager
def running_cluster(*settings):
    started = subprocess.run([CLUSTER, "start", *settings], capture_output=True, text=True)
    if started.returncode:
        give_up = pytest.fail if os.environ.get("FEDTAB_REQUIRE_SLURM") else pytest.skip
        give_up(f"No test cluster. {started.stderr.strip()}")
    try:
        yield
    finally:
        subprocess.run([CLUSTER, "stop"], check=True)


@pytest.fixture
def cluster():
    with running_cluster():
        yield


@pytest.fixture
def hasty_cluster():
    """It soon forgets a finished job, and its commands soon give up."""
    with running_cluster("MinJobAge=2", "MessageTimeout=3"):
        yield


def slurm(*command):
    return subprocess.check_output(command, text=True).strip()


def wait_until(condition):
    for _ in range(900):
        if condition():
            return
        time.sleep(0.2)
    pytest.fail("It never happened.")


class Study:
    """`fedtab run` on the cluster, while the test interferes."""

    def __init__(self, project, *arguments):
        self.log = project.folder / "output.txt"
        with self.log.open("w") as log:
            self.process = project.start("run", *arguments, *ON_CLUSTER, output=log)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        print(self.log.read_text())

    def says(self, pattern):
        wait_until(lambda: self.process.poll() is not None or self._finds(pattern))
        assert self._finds(pattern)
        return self._finds(pattern)

    def _finds(self, pattern):
        return re.findall(pattern, self.log.read_text())

    def ends(self, fails=False):
        wait_until(lambda: self.process.poll() is not None)
        assert bool(self.process.returncode) == fails
        assert "Traceback" not in self.log.read_text()
        return self.log.read_text()


def submitted_jobs():
    """By rule, or by model for training: what SLURM says was asked for, and how it ended."""
    lines = subprocess.check_output(["scontrol", "--oneliner", "show", "jobs"], text=True)
    jobs = {}
    for line in lines.splitlines():
        job = dict(re.findall(r"(\S+?)=(\S*)", line))
        if not job:  # "No jobs in the system"
            continue
        name = re.match(r"rule_(?:train_wildcards_clinic_iid_3_)?([a-z]+)", job["Comment"])[1]
        name = "trees" if name in ("gbdt", "xgb") else name  # a group has its first job's name
        gpus = job.get("TresPerJob") or job.get("TresPerNode") or ""
        jobs[name] = (job["Partition"], bool(re.search(r"gpu[:=]1", gpus)), job["JobState"])
    return jobs


def test_a_study_on_the_cluster_equals_a_local_one(cluster, tmp_path):
    again = subprocess.run([CLUSTER, "start"], capture_output=True, text=True)
    assert again.returncode
    assert "already has a SLURM configuration" in again.stderr

    study = study_of({"models": ["mlp", "gbdt", "xgb"]})
    study["models"]["mlp"] = {"rounds": 3, "search": {"learning_rate": [0.001, 0.01]}, "trials": 2}
    project = Project.in_checkout(tmp_path / "on cluster", study)
    (project.folder / "site.yaml").write_text("cpu_partition: cpu\ngpu_partition: gpu\n")
    process, output, jobs = project.start("--profile", "profiles/slurm", *POLL_OFTEN), None, {}
    while output is None:
        with suppress(subprocess.TimeoutExpired):
            output, _ = process.communicate(timeout=20)
        jobs |= submitted_jobs()  # before SLURM forgets them
    assert process.returncode == 0, output
    assert "Traceback" not in output, output
    without_gpu = ("cpu", False, "COMPLETED")
    assert jobs == {
        **dict.fromkeys(["preprocess", "partition", "trees", "explain"], without_gpu),
        **dict.fromkeys(["tune", "mlp"], ("gpu", True, "COMPLETED")),
    }

    assert len(re.findall(r"Job \d+, \d+ has been submitted", output)) >= 2  # shards, and trees

    # The GPUs are fake.
    run = "runs/clinic/iid/3/mlp/0"
    (warning,) = read_record(project.results / run).details["warnings"]
    assert "was given a GPU" in warning
    assert warning in (project.results / f"logs/{run}.log").read_text()

    assert project.pending() == set()
    local = Project.with_command(tmp_path / "local", {**study, "device": "cpu"})
    local.run("run", "results/t/metrics.csv")
    assert local.scores() == project.scores()


def test_a_wrong_site_is_refused_once_before_any_job(cluster, tmp_path):
    project = Project.with_command(tmp_path, study_of({"models": ["mlp", "gbdt"]}))
    for site, message in [
        ("cpu_partition: cup\ngpus: false", "invalid partition specified: cup.*`cpu_partition`"),
        ("cpu_partition: members\naccount: other", "Invalid account.*`account`"),
    ]:
        (tmp_path / "site.yaml").write_text(site)
        output = project.run("run", *ON_CLUSTER, fails=True)
        assert len(re.findall(f"Error: SLURM refuses.*{message}", output)) == 1, output
        assert "has been submitted" not in output
    assert slurm("squeue", "--noheader", "--states=all") == ""


def test_a_failure_in_a_group_spares_the_others(cluster, tmp_path):
    datasets = {"a": clinic(target="outcom"), "clinic": clinic(), "z": clinic(target="outcom")}
    study = study_of({"datasets": list(datasets)}, datasets=datasets)
    project, tables = Project.with_command(tmp_path, study), map(TABLE_OF.format, datasets)
    output = project.run("run", *tables, "--retries", "0", *ON_CLUSTER, fails=True)
    assert output.count("has been submitted") == 1, output
    assert output.partition("2 of the jobs failed")[2].count("'outcom'") == 2
    assert (tmp_path / TABLE).exists()


def test_a_cluster_without_gpus_names_the_setting(tmp_path):
    project = Project.with_command(tmp_path, study_of({"models": ["mlp", "gbdt"]}))
    with running_cluster("--no-gpus"):
        output = project.run("run", *ON_CLUSTER, fails=True)
    assert len(re.findall("Error: SLURM refuses.*gres.*`gpus: false`", output)) == 1, output
    assert "has been submitted" not in output


def test_a_job_outlasts_an_outage_a_preemption_and_being_forgotten(hasty_cluster, tmp_path):
    project = Project.with_command(tmp_path, study_of())
    (tmp_path / "site.yaml").write_text("group_size: 1")  # so it is started as a long job is
    lock = hold(tmp_path / STATE / "jobs" / fingerprint(TABLE))  # keeps the job from finishing
    with Study(project, TABLE, "--retries", "0") as study:
        (first,) = study.says(r"SLURM jobid (\d+)")
        slurm(CLUSTER, "pause")
        study.says("SLURM does not answer .*Waiting for up to 60 minutes")
        slurm(CLUSTER, "resume")
        study.says("SLURM answers again")

        wait_until(lambda: slurm("squeue", "--noheader", "--format=%T") == "RUNNING")
        slurm("sbatch", "--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=true")
        study.says(f"(?s)SLURM job {first} was preempted.*has been submitted")

        study.process.send_signal(signal.SIGSTOP)
        os.close(lock)
        wait_until(lambda: not slurm("squeue", "--noheader", "--states=all"))
        study.process.send_signal(signal.SIGCONT)
        assert study.ends().count("has been submitted") == 2
    assert (tmp_path / TABLE).exists()


def test_a_lasting_outage_stops_the_study_with_a_message(hasty_cluster, tmp_path):
    project = Project.with_command(tmp_path, study_of())
    (tmp_path / "site.yaml").write_text("max_silent_minutes: 0")
    # Nodes that are down for now are no reason to refuse a study.
    slurm("scontrol", "update", f"NodeName={slurm('hostname', '-s')}", "State=DOWN", "Reason=test")
    with Study(project, TABLE) as study:
        study.says("has been submitted")
        slurm(CLUSTER, "pause")
        output = study.ends(fails=True)
    assert output.count("raise `max_silent_minutes`") == 1
    assert "scancel --name" in output
    assert "The study stopped early" in output
