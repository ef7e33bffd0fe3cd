import subprocess
import sys

import pytest

from fedtab.jobs.machine import memory_mb, usable_gpus


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/", {"memory.max": 2**29}, 512),
        ("0::/job/step", {"job/memory.max": 2**28, "job/step/memory.max": "max"}, 256),
        ("5:cpu:/a\n4:memory:/a", {"memory/a/memory.limit_in_bytes": 2**27}, 128),
        # A container may be told its group's name on the host, yet see that group as the root.
        ("4:memory:/docker/1f", {"memory/memory.limit_in_bytes": 2**26}, 64),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, None),
    ],
)
def test_a_containers_limit_counts_as_the_machines_memory(groups, limits, expected, tmp_path):
    physical = memory_mb(tmp_path)
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, content in {**files, "proc/self/cgroup": groups}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert memory_mb(tmp_path) == (expected or physical)


def test_each_gpu_is_tried_by_itself():
    script = 'case $CUDA_VISIBLE_DEVICES in 0) echo "it is old";; 1) echo;; *) exit 1;; esac'
    usable, warnings = usable_gpus(["0", "1", "2"], ["sh", "-c", script])
    assert usable == ["1"]
    assert "(0), but it is old. Networks use the other GPUs" in warnings[0]
    assert "(2), but torch fails to start" in warnings[1]


def test_windows_gets_one_line_that_points_to_wsl():
    program = (
        "import sys; sys.platform = 'win32'; sys.modules.update(fcntl=None, resource=None); "
        "import fedtab.cli.main"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode
    assert "WSL" in line
