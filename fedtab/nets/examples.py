"""The clients' encoded rows, held on the device for a whole run. For client code only."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fedtab.data.schema import Rows, Task
from fedtab.nets.encoding import Encoding


class Examples:
    """Client c owns `sizes[c]` consecutive rows of `inputs` and `targets`, from `starts[c]` on."""

    def __init__(self, parts: Sequence[Rows], encoding: Encoding, task: Task, like: Tensor) -> None:
        """Encode one part per client, with the device and precision of `like`."""
        self.sizes = np.array([len(part) for part in parts])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.inputs = like.new_empty((int(self.sizes.sum()), encoding.width))
        filled = 0
        for part in parts:
            for block in encoding.input_blocks(part.features):
                self.inputs[filled : filled + len(block)] = torch.from_numpy(block)
                filled += len(block)
        targets = np.concatenate([part.target for part in parts])
        if task == "regression":
            self.targets = torch.from_numpy(encoding.standard_target(targets)).to(like)
        else:
            self.targets = torch.from_numpy(targets).to(like.device, torch.int64)


def task_loss(outputs: Tensor, targets: Tensor, reduction: str = "mean") -> Tensor:
    """Squared error for values, cross-entropy for classes."""
    if targets.is_floating_point():
        return functional.mse_loss(outputs.squeeze(1), targets, reduction=reduction)
    return functional.cross_entropy(outputs, targets, reduction=reduction)
