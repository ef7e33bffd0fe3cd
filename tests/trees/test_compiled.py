import os
import subprocess
import sys
from pathlib import Path

import pytest

from fedtab.trees.compiled import Threads

SCRIPT = """
from fedtab.compiled import kernel

@kernel("i8(i8)")
def double(number):
    return 2 * number

import scipy.linalg  # which was hidden only while compiling

print(len(double.signatures), double(21), sum(double.stats.cache_hits.values()))
"""


@pytest.fixture
def launch(tmp_path):
    """Start a job that prints its kernel's compiled versions, its result and its cache hits."""
    (tmp_path / "job.py").write_text(SCRIPT)
    home = str(tmp_path / "home")
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    environment |= {"PYTHONPATH": str(Path(__file__).parents[2]), "HOME": home}
    environment["XDG_CACHE_HOME"] = home
    command = [sys.executable, tmp_path / "job.py"]
    return lambda: subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def output(job):
    return job.communicate()[0].strip()


def test_one_of_two_parallel_jobs_compiles_and_a_damaged_cache_is_mended(launch, tmp_path):
    assert sorted(map(output, [launch(), launch()])) == ["1 42 0", "1 42 1"]
    (data,) = tmp_path.rglob("*.nbc")
    data.write_bytes(data.read_bytes()[:100])
    assert [output(launch()), output(launch())] == ["1 42 0", "1 42 1"]


def test_a_read_only_install_caches_in_the_home_folder_or_not_at_all(launch, tmp_path):
    # A file in a folder's place stops even root, whom permissions would not.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert output(launch()) == "1 42 0"
    (tmp_path / "home").unlink()
    assert [output(launch()), output(launch())] == ["1 42 0", "1 42 1"]


def test_only_large_work_is_shared_among_threads():
    threads, slices = Threads(3), []
    threads.share(lambda *bounds: slices.append(bounds), items=10, steps=100)
    threads.share(lambda *bounds: slices.append(bounds), items=10, steps=10**9)
    assert sorted(slices) == [(0, 3), (0, 10), (3, 6), (6, 10)]
