"""What a job runs on: the time, memory and GPU to ask SLURM for, or one of this machine's GPUs."""

import itertools
import math
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fedtab.jobs.locks import hold

if TYPE_CHECKING:  # a training job claims its GPU here, and has no use for a study's settings
    from fedtab.settings.study import SiteSettings

VISIBLE = "CUDA_VISIBLE_DEVICES"
TIME_MARGIN = 3
SHORT_SECONDS = 60  # up to this estimate, jobs may share a SLURM job


@dataclass(frozen=True)
class Estimate:
    seconds: float
    mb: float

    def minutes_to_ask(self, attempt: int) -> int:
        """Generous, so that a slow node does not cause a retry. Each retry doubles it."""
        return math.ceil(10 + TIME_MARGIN * self.seconds / 60) * 2 ** (attempt - 1)

    def mb_to_ask(self, attempt: int, on_cluster: bool = True) -> int:
        """On a cluster node, two Snakemake processes run beside the job."""
        return math.ceil((700 * on_cluster + 1.5 * self.mb) / 100) * 100 * 2 ** (attempt - 1)


def slurm_request(site: "SiteSettings", wants_gpu: bool) -> dict[str, str | int | None]:
    """The resources that the SLURM executor turns into sbatch options. None asks for nothing."""
    gets_gpu = wants_gpu and site.gpus
    by_gres = gets_gpu and site.gpu_syntax == "gres"
    by_count = gets_gpu and not by_gres
    return {
        "slurm_account": site.account,
        "slurm_partition": (site.gpu_partition if gets_gpu else None) or site.cpu_partition,
        "gpu": int(by_count),
        "gpu_model": site.gpu_model if by_count else None,
        "gres": ":".join(filter(None, ["gpu", site.gpu_model, "1"])) if by_gres else None,
    }


def visible_gpus() -> list[str]:
    """The GPUs that jobs can see, by the names that CUDA_VISIBLE_DEVICES takes."""
    if VISIBLE in os.environ:
        names = [name.strip() for name in os.environ[VISIBLE].split(",")]
        return list(itertools.takewhile(lambda name: name not in ("", "-1", "NoDevFiles"), names))
    command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError):  # no driver, or one that is broken or stuck
        return []
    return listing.stdout.split()


def claim_gpu(gpus: list[str]) -> None:
    """Confine this process to the GPU that the fewest of the user's jobs hold, until it ends.

    This shares out one machine's GPUs. On a cluster, SLURM does that.
    """
    folder = Path(tempfile.gettempdir(), f"fedtab-gpus-{os.getuid()}")
    for slot in itertools.count() if gpus else ():
        for gpu in gpus:
            if hold(folder / f"{gpu.replace('/', '-')}.{slot}") is not None:
                os.environ[VISIBLE] = gpu
                return
