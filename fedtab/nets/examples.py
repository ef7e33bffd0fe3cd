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

    def __init__(
        self, parts: Sequence[Rows], encodings: Sequence[Encoding], task: Task, like: Tensor
    ) -> None:
        """Take a part and an encoding per client, and the device and precision of `like`."""
        self.sizes = np.array([len(part) for part in parts])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.inputs = like.new_empty((int(self.sizes.sum()), encodings[0].width))
        filled = 0
        pairs = list(zip(parts, encodings, strict=True))
        for part, encoding in pairs:
            for block in encoding.input_blocks(part.features):
                self.inputs[filled : filled + len(block)] = torch.from_numpy(block)
                filled += len(block)
        if task == "regression":
            targets = np.concatenate([own.standard_target(part.target) for part, own in pairs])
            self.targets = torch.from_numpy(targets).to(like)
        else:
            targets = np.concatenate([part.target for part in parts])
            self.targets = torch.from_numpy(targets).to(like.device, torch.int64)


def task_loss(outputs: Tensor, targets: Tensor, reduction: str = "mean") -> Tensor:
    """Squared error for values, cross-entropy for classes."""
    if targets.is_floating_point():
        return functional.mse_loss(outputs.squeeze(1), targets, reduction=reduction)
    return functional.cross_entropy(outputs, targets, reduction=reduction)
