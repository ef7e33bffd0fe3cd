"""Faults in a federation of three `fedtab join` processes, which all tests here share."""

import os
import re
import signal
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
import yaml

from fedtab.runs.checkpoint import SHORTEST_PAUSE
from fedtab.sites.hub_process import LOCK
from fedtab.sites.invitations import invitation_path, invite
from fedtab.sites.transport import connected
from tests.sites.link import free_port
from tests.studies import study_of, visits
from tests.workflow.project import Project

pytestmark = pytest.mark.xdist_group("sites")

NAMES = ["basel", "graz", "oslo"]
PATIENCE_MINUTES = 5
# A run must be far from its end when it is hit, and the last tree must be part of the model.
LONG = {"type": "gbdt", "rounds": 60, "depth": 3, "patience": None, "learning_rate": 0.02}
MODELS = {
    **dict.fromkeys(("unbroken", "site-killed", "hub-killed", "run-killed"), LONG),
    "short": {"type": "gbdt", "rounds": 2},
}


def rows_of(seed):
    return visits(200, seed).drop(columns=["hospital", "patient", "days"]).to_csv(index=False)


class Hospitals:
    """The coordinator's folder also has a copy of each site's file, for the rehearsal."""

    def __init__(self, folder):
        task = {"target": "outcome", "task": "classification"}
        study = study_of(
            {
                "datasets": ["live", "rehearsal"],
                "partitions": ["natural"],
                "clients": ["sites"],
                "models": list(MODELS),
            },
            datasets={
                "live": {"federation": "federation", **task},
                "rehearsal": {"path": "copies", "split": "per-site", **task},
            },
            models=MODELS,
        )
        self.folder, self.project = folder, Project.with_command(folder / "hub", {})
        (folder / "hub/study.yaml").write_text(yaml.safe_dump(study))
        # With no finished run, its failure costs no partial report.
        (folder / "hub/other.yaml").write_text(yaml.safe_dump(study | {"name": "other"}))
        self.federation, self.sites, self._started = folder / "hub/federation", {}, []
        invite(self.federation, NAMES, f"127.0.0.1:{free_port()}", wait_minutes=PATIENCE_MINUTES)
        for seed, name in enumerate(NAMES):
            self.write(name, rows_of(seed))

    def write(self, name, text):
        for path in (self.folder / name / "visits.csv", self.folder / f"hub/copies/{name}.csv"):
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)

    def join(self, name):
        site = Project(self.folder / name, self.project.command)
        self.sites[name] = site.start("join", invitation_path(self.federation, name), "visits.csv")
        self._started.append(self.sites[name])

    def hub(self):
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            process = psutil.Process(int((self.federation / LOCK).read_text()))
            return process if str(self.federation) in process.cmdline() else None

    def run_folder(self, model, dataset="live"):
        return self.project.results / f"runs/{dataset}/natural/sites/{model}/0"

    def target(self, model, dataset="live"):
        return str(self.run_folder(model, dataset).relative_to(self.project.folder) / "record.json")

    def log(self, model):
        path = self.project.results / f"logs/runs/live/natural/sites/{model}/0.log"
        return path.read_text() if path.exists() else ""

    def model(self, model, dataset="live"):
        with np.load(self.run_folder(model, dataset) / "model.npz") as arrays:
            return dict(arrays)

    def in_mid_run(self, model):
        """Start a run, and return once it has gone beyond a checkpoint."""
        run = self.project.start("run", self.target(model))
        self._started.append(run)
        wait_until(lambda: "round 2:" in self.log(model), run)
        # Checkpoints fall due by the clock, and a fast machine would finish before the first.
        self.sites["oslo"].send_signal(signal.SIGSTOP)
        time.sleep(SHORTEST_PAUSE)
        self.sites["oslo"].send_signal(signal.SIGCONT)
        wait_until(lambda: any(self.run_folder(model).glob("checkpoint-*.npz")), run)
        rounds = self.log(model).count("\n")
        wait_until(lambda: self.log(model).count("\n") > rounds, run)
        return run

    def assert_resumed_and_unharmed(self, model):
        log = self.log(model)
        resumed = re.search(r"resumed from round (\d+)\n\S+ round (\d+):", log)
        assert resumed, log
        assert int(resumed[2]) == int(resumed[1]) + 1 > 1
        assert f"round {LONG['rounds']}:" in log[resumed.end() :]
        np.testing.assert_equal(self.model(model), self.model("unbroken", "rehearsal"))
        assert not list(self.folder.rglob("checkpoint-*"))

    def close(self):
        for process in self._started:
            if process.poll() is None:
                kill(process)
        if hub := self.hub():
            hub.kill()


def kill(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


def wait_until(condition, run):
    while not condition():
        assert run.poll() is None, run.communicate()[0]
        time.sleep(0.01)


def read_until(words, run):
    seen = ""
    while words not in seen:
        line = run.stdout.readline()
        assert line, seen
        seen += line
    return seen


def finish(run):
    output = run.stdout.read()
    assert run.wait() == 0, output
    assert "Traceback" not in output, output
    return output


@pytest.fixture(scope="module")
def hospitals(tmp_path_factory):
    hospitals = Hospitals(tmp_path_factory.mktemp("hospitals"))
    try:
        for name in NAMES:
            hospitals.join(name)
        hospitals.project.run(
            "run", hospitals.target("unbroken", "rehearsal"), hospitals.target("short")
        )
        yield hospitals
    finally:
        hospitals.close()


def test_a_killed_site_is_awaited_and_the_run_goes_on(hospitals):
    run = hospitals.in_mid_run("site-killed")
    kill(hospitals.sites["graz"])
    try:
        assert "The link to graz broke." in read_until("Waiting for graz to join", run)
    finally:
        hospitals.join("graz")
    finish(run)
    hospitals.assert_resumed_and_unharmed("site-killed")


def test_a_killed_hub_is_replaced_and_the_sites_rejoin_unaided(hospitals):
    run = hospitals.in_mid_run("hub-killed")
    hospitals.hub().kill()
    finish(run)
    hospitals.assert_resumed_and_unharmed("hub-killed")


def test_a_killed_study_goes_on_when_it_is_run_again(hospitals):
    kill(hospitals.in_mid_run("run-killed"))
    hospitals.project.run("run", hospitals.target("run-killed"))
    hospitals.assert_resumed_and_unharmed("run-killed")


def test_a_missing_site_is_named_and_the_run_stops_at_the_set_time(hospitals):
    kill(hospitals.sites["oslo"])
    invite(hospitals.federation, [], wait_minutes=0.05)
    try:
        target = hospitals.target("short").replace("results/t/", "results/other/")
        output = hospitals.project.run("run", "other.yaml", target, fails=True)
    finally:
        invite(hospitals.federation, [], wait_minutes=PATIENCE_MINUTES)
        hospitals.join("oslo")
    assert "Waiting for oslo to join, for up to 3 seconds." in output
    assert "oslo did not join within 3 seconds." in output
    assert "basel" not in output
    assert not (hospitals.project.folder / target).exists()


def test_only_a_changed_file_outdates_the_runs(hospitals):
    """The last test, as the others' rehearsal is of the first files."""
    project, target, before = hospitals.project, hospitals.target("short"), hospitals.model("short")
    # The file of a site that is away would count as unchanged.
    assert connected(hospitals.federation, 60 * PATIENCE_MINUTES) == set(NAMES)
    hospitals.write("basel", rows_of(0))
    assert not project.pending("run", target)

    hospitals.write("basel", rows_of(9))
    project.run("run", target, hospitals.target("short", "rehearsal"))
    np.testing.assert_equal(hospitals.model("short"), hospitals.model("short", "rehearsal"))
    with pytest.raises(AssertionError):
        np.testing.assert_equal(hospitals.model("short"), before)
