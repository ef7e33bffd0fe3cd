"""Sharing one machine's GPUs among jobs. On a cluster, SLURM does that."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from fedtab.locks import hold

VISIBLE = "CUDA_VISIBLE_DEVICES"


def visible_gpus() -> list[str]:
    """The GPUs that jobs may use, by the names that CUDA_VISIBLE_DEVICES takes."""
    if VISIBLE in os.environ:
        names = [name.strip() for name in os.environ[VISIBLE].split(",")]
        return list(itertools.takewhile(lambda name: name not in ("", "-1", "NoDevFiles"), names))
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    return listing.stdout.split() if listing.returncode == 0 else []


def claim_gpu(gpus: list[str]) -> None:
    """Confine this process to the GPU that the fewest of the user's jobs hold, until it ends."""
    folder = Path(tempfile.gettempdir(), f"fedtab-gpus-{os.getuid()}")
    for seat in itertools.count() if gpus else ():
        for gpu in gpus:
            if hold(folder / f"{gpu.replace('/', '-')}.{seat}") is not None:
                os.environ[VISIBLE] = gpu
                return
