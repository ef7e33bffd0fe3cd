"""Choosing between the CPU and a GPU, and between ways to compute on a CPU."""

import logging
import os

import torch

from fedtab.errors import FedtabError
from fedtab.settings.nets import Device

log = logging.getLogger(__name__)


def choose_device(wanted: Device) -> tuple[torch.device, list[str]]:
    """Return the device, and warnings for the run's record."""
    if wanted == "cpu":
        return torch.device("cpu"), []
    obstacle = cuda_obstacle()
    if obstacle is None:
        return torch.device("cuda"), []
    if wanted == "cuda":
        raise FedtabError(
            f"device is 'cuda', but {obstacle}. Use 'auto' or 'cpu', or install a build of torch "
            "that suits the GPU."
        )
    given = os.environ.get("CUDA_VISIBLE_DEVICES", "").strip()
    if given in ("", "-1", "NoDevFiles"):  # the usual ways of saying "none"; the last is Slurm's
        return torch.device("cpu"), []
    warning = (
        f"This job was given a GPU (CUDA_VISIBLE_DEVICES={given}), but {obstacle}, "
        "so it trained on the CPU."
    )
    log.warning(warning)
    return torch.device("cpu"), [warning]


def cuda_obstacle() -> str | None:
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} was built without CUDA"
    if not torch.cuda.is_available():
        return "torch finds no usable GPU"
    try:
        # A GPU may be visible, yet too old for this build of torch, or taken.
        torch.ones(1, device="cuda").sum().item()
    except RuntimeError as error:
        first_line = str(error).partition("\n")[0]
        return f"torch cannot compute on the GPU ({first_line})"
    return None


def compiling_pays(inputs: torch.Tensor, fewest_rows: int) -> bool:
    """Whether to train on these rows with compiled kernels, which take half a second to load."""
    return inputs.is_cpu and inputs.dtype == torch.float32 and len(inputs) >= fewest_rows
