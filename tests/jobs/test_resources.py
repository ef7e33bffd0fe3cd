import os
import subprocess
import sys

import pytest

from fedtab.jobs.resources import slurm_request, visible_gpus
from fedtab.settings.study import SiteSettings

JOB = """
import os
from fedtab.jobs.resources import claim_gpu
claim_gpu(["0", "1"])
print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
input()
"""


def test_jobs_spread_over_the_gpus_and_a_killed_one_frees_its_own(tmp_path):
    jobs = []

    def start():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        environment = {**os.environ, "TMPDIR": str(tmp_path)}
        jobs.append(subprocess.Popen([sys.executable, "-c", JOB], env=environment, **pipes))
        return jobs[-1].stdout.readline().strip()

    try:
        assert [start(), start()] == ["0", "1"]
        jobs[1].kill()
        jobs[1].wait()
        assert [start(), start(), start()] == ["1", "0", "1"]
    finally:
        for job in jobs:
            job.kill()
            job.communicate()


@pytest.mark.parametrize(("given", "found"), [("2, 5", ["2", "5"]), ("", []), ("-1", [])])
def test_the_users_choice_of_gpus_is_kept(given, found, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", given)
    assert visible_gpus() == found


@pytest.mark.parametrize(
    ("changes", "wants_gpu", "expected"),
    [
        ({"gpu_model": "a100"}, False, {"slurm_partition": "c"}),
        ({}, True, {"slurm_partition": "g", "gpu": 1}),
        ({"gpu_model": "a100"}, True, {"slurm_partition": "g", "gpu": 1, "gpu_model": "a100"}),
        ({"gpu_syntax": "gres"}, True, {"slurm_partition": "g", "gres": "gpu:1"}),
        ({"gpus": False, "gpu_syntax": "gres"}, True, {"slurm_partition": "c"}),
    ],
)
def test_only_networks_ask_for_a_gpu_and_in_the_sites_words(changes, wants_gpu, expected):
    site = SiteSettings(account=1234, cpu_partition="c", gpu_partition="g", **changes)
    asked = {name: value for name, value in slurm_request(site, wants_gpu).items() if value}
    assert asked == {"slurm_account": "1234", **expected}
