"""Replaying a training step as a CUDA graph: one launch in place of dozens of small ones."""

import os
from collections.abc import Callable

import torch
from torch import Tensor

SWITCH = "FEDTAB_CUDA_GRAPHS"
WARM_UP_STEPS = 3  # let the libraries allocate their workspaces, which a capture forbids
FEWEST_STEPS = 16  # below this, too few replays are left to repay a capture

Step = Callable[[Tensor, Tensor | None], None]


def replayed_if_it_pays(step: Step, device: torch.device, steps: int) -> Step:
    """`step` takes row numbers and weights, and otherwise uses the same tensors every time."""
    is_wanted = device.type == "cuda" and os.environ.get(SWITCH) == "1"
    return Replayed(step) if is_wanted and steps >= FEWEST_STEPS else step


class Replayed:
    """Warms up with real steps, so that BatchNorm's statistics see each batch exactly once."""

    def __init__(self, step: Step) -> None:
        self._step, self._calls = step, 0
        self._graph = torch.cuda.CUDAGraph()
        self._stream = torch.cuda.Stream()  # the default stream cannot be captured

    def __call__(self, rows: Tensor, weights: Tensor | None) -> None:
        self._calls += 1
        if self._calls <= WARM_UP_STEPS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._step(rows, weights)
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if self._calls == WARM_UP_STEPS + 1:
            self._rows = rows.clone()
            self._weights = None if weights is None else weights.clone()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._step(self._rows, self._weights)  # recorded, not run
        self._rows.copy_(rows)
        if self._weights is not None and weights is not None:
            self._weights.copy_(weights)
        self._graph.replay()
