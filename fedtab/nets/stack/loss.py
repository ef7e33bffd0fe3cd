"""The training loss of a stacked batch."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

# Called like `task_loss`.
Loss = Callable[[Tensor, Tensor, Tensor | None, int], Tensor]


def task_loss(outputs: Tensor, targets: Tensor, weights: Tensor | None, clients: int) -> Tensor:
    """The mean over all rows of weight times squared error, or times cross-entropy for classes.

    outputs: [rows, outputs], or [rows, members, outputs]. A row's loss is its members' mean.
    """
    if outputs.dim() == 3:
        members, outputs = outputs.shape[1], outputs.flatten(0, 1)
        targets = targets[:, None].expand(-1, members).flatten()
        weights = None if weights is None else weights[:, None].expand(-1, members).flatten()
    reduction = "mean" if weights is None else "none"
    if targets.is_floating_point():
        losses = functional.mse_loss(outputs.squeeze(1), targets, reduction=reduction)
    else:
        losses = functional.cross_entropy(outputs, targets, reduction=reduction)
    return losses if weights is None else (losses * weights).mean()
