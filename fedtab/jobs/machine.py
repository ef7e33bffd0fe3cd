"""What this machine can give to jobs: its memory, and the GPUs that torch can use."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path, PurePosixPath

from fedtab.jobs.resources import VISIBLE

GPU_CHECK = "from fedtab.nets.device import cuda_obstacle; print(cuda_obstacle() or '')"
GPU_CHECK_SECONDS = 300  # loading torch from a shared file system can take minutes


def memory_mb(root: Path = Path("/")) -> int:
    """The machine's memory in MiB, or less if a container or a SLURM allocation limits it."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [physical]
    for path in _limit_files(root):
        with suppress(OSError, ValueError):  # no such group is mounted, or its limit is "max"
            limits.append(int(path.read_text()))
    return min(limits) // 2**20


def _limit_files(root: Path) -> Iterator[Path]:
    """The memory limits of this process's control groups, in versions 1 and 2, and those above."""
    listing, mount = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, name = line.split(":", 2)
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents):
            if not controllers:
                yield mount / folder / "memory.max"
            elif "memory" in controllers.split(","):
                yield mount / "memory" / folder / "memory.limit_in_bytes"


def usable_gpus(gpus: Sequence[str], python: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the GPUs on which the torch of this Python computes, and warnings about the others."""
    with ThreadPoolExecutor(4) as pool:
        obstacles = dict(zip(gpus, pool.map(lambda gpu: _obstacle(gpu, python), gpus), strict=True))
    usable = [gpu for gpu in gpus if not obstacles[gpu]]
    outcome = "Networks use the other GPUs." if usable else "No network can train on a GPU."
    warnings = []
    for obstacle in dict.fromkeys(filter(None, obstacles.values())):
        names = ", ".join(gpu for gpu in gpus if obstacles[gpu] == obstacle)
        warnings.append(f"Warning: This machine has a GPU ({names}), but {obstacle}. {outcome}")
    return usable, warnings


def _obstacle(gpu: str, python: Sequence[str]) -> str:
    """Ask in a process of its own, which sees only this GPU, as a job does, and then frees it."""
    try:
        done = subprocess.run(
            [*python, "-P", "-c", GPU_CHECK],
            env={**os.environ, VISIBLE: gpu},
            capture_output=True,
            text=True,
            timeout=GPU_CHECK_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"torch did not start on it within {GPU_CHECK_SECONDS} seconds"
    said = (done.stderr if done.returncode else done.stdout).removesuffix("\n").rpartition("\n")[2]
    return f"torch fails to start ({said or 'it crashed'})" if done.returncode else said
