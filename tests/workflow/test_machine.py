"""Local jobs share the machine's memory, and only the GPUs that torch can use."""

import os

import pytest
import torch

from tests.studies import study_of
from tests.workflow.project import Project

RUNS = [f"results/t/runs/clinic/iid/3/mlp/{seed}/record.json" for seed in (0, 1)]
# Stands in for training. It notes its start, gives the other run time to start too, and fails.
JOB = """
import os, pathlib, time
events = pathlib.Path("events")
def note(event):
    with events.open("a") as file:
        print(event, file=file)
note("start")
for _ in range(600 if os.environ.get("MEET") else 10):
    time.sleep(0.1)
    if events.read_text().count("start") == 2:
        break
note("end")
raise SystemExit(1)
"""


@pytest.fixture
def project(tmp_path):
    project = Project.in_checkout(tmp_path, study_of({"models": ["mlp"]}, seeds=[0, 1]))
    (tmp_path / "scripts/train.py").write_text(JOB)
    return project


def events_with(project, memory_mb):
    project.append("fedtab/jobs/machine.py", f"\ndef memory_mb(): return {memory_mb}\n")
    events = project.folder / "events"
    events.write_text("")
    output = project.run(*RUNS, "--cores", "2", fails=True)
    return events.read_text().split(), output


def test_jobs_take_turns_in_a_small_memory_and_are_refused_by_a_tiny_one(project):
    project.environment["CUDA_VISIBLE_DEVICES"] = ""
    events, output = events_with(project, memory_mb=300)
    assert events == []
    for run in RUNS:
        assert f"{run}\n    It needs about" in output
    assert "only 300 MB" in output

    events, _ = events_with(project, memory_mb=900)
    assert events == ["start", "end", "start", "end"]


def test_networks_take_turns_on_a_usable_gpu(project):
    project.environment["CUDA_VISIBLE_DEVICES"] = "0"
    project.append("fedtab/jobs/machine.py", "\nGPU_CHECK = 'print()'\n")
    events, output = events_with(project, memory_mb=8000)
    assert events == ["start", "end", "start", "end"]
    assert "has a GPU" not in output


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that can use no GPU")
def test_a_gpu_that_torch_cannot_use_holds_no_job_back(project, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    listing = project.folder / "bin" / "nvidia-smi"
    listing.parent.mkdir()
    listing.write_text("#!/bin/sh\necho GPU-1")
    listing.chmod(0o755)
    project.environment |= {"PATH": f"{listing.parent}:{os.environ['PATH']}", "MEET": "1"}
    events, output = events_with(project, memory_mb=8000)
    assert events == ["start", "start", "end", "end"]
    assert output.count("Warning: This machine has a GPU (GPU-1), but torch") == 1
