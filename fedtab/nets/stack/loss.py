"""The training loss of a stacked batch."""

from collections.abc import Callable

import torch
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


def set_loss_gradient(
    outputs: Tensor, targets: Tensor, weights: Tensor | None, out: Tensor
) -> None:
    """Set `out` to the gradient of each client's `task_loss` by its outputs.

    outputs: [clients, members x rows, outputs]. targets: client after client. weights: interleaved.
    """
    targets = targets.view(clients := len(outputs), -1, 1)
    if (members := outputs.shape[1] // targets.shape[1]) > 1:
        targets = targets.repeat(1, members, 1)
    if targets.is_floating_point():
        total = 2 * (outputs - targets)
    else:
        shares = outputs.mT.softmax(1).mT  # along a short last axis it is 3 times slower
        total = shares.scatter_add_(2, targets, shares.new_full(targets.shape, -1))
    if weights is not None:
        total *= weights.view(-1, clients, 1).transpose(0, 1).repeat(1, members, 1)
    torch.div(total, targets.shape[1], out=out)
