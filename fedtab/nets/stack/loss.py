"""The training loss of a stacked batch."""

from collections.abc import Callable
from contextlib import suppress

import torch
from torch import Tensor, nn
from torch.func import vmap
from torch.nn import functional

from fedtab.settings.base import ConflictError
from fedtab.settings.nets import NetSettings
from fedtab.settings.own_code import Reference, reference_of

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


class OwnLoss:
    """Calls a user's function on each client's batch, and for each member of an ensemble."""

    def __init__(self, code: Reference) -> None:
        self._code, self._can_stack = code, True
        with code.blamed():
            own = code.load()
            self._function = own() if isinstance(own, type) else own
        if isinstance(self._function, nn.Module) and any(
            parameter.requires_grad for parameter in self._function.parameters()
        ):
            raise ConflictError(
                f"loss: {code.name} has parameters, but only those of the network are trained."
            )

    def __call__(
        self, outputs: Tensor, targets: Tensor, weights: Tensor | None, clients: int
    ) -> Tensor:
        rows = len(targets) // clients
        outputs = outputs.reshape(rows, -1, outputs.shape[-1]).transpose(0, 1)

        def by_batch(values: Tensor) -> Tensor:
            return values.view(rows, clients).T.repeat_interleave(len(outputs) // clients, dim=0)

        given = outputs.squeeze(2) if targets.is_floating_point() else outputs, by_batch(targets)
        losses = self._of_batches(*given)
        if not losses.requires_grad:
            raise ConflictError(f"loss: what {self._code.name} returns has no gradient.")
        if weights is None:
            return losses.mean()
        if losses.dim() == 1:
            raise ConflictError(
                f"loss: {self._code.name} returns one number for a batch, but with row weights or "
                'fedsgd it must return one for each row, as with reduction="none".'
            )
        return (losses * by_batch(weights)).mean()

    def _of_batches(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if self._can_stack and len(outputs) > 1:
            with suppress(Exception):  # a fault of its own shows again below
                return vmap(self._of_batch)(outputs, targets)
            self._can_stack = False
        with self._code.blamed():
            return torch.stack([*map(self._of_batch, outputs, targets)])

    def _of_batch(self, outputs: Tensor, targets: Tensor) -> Tensor:
        loss = self._function(outputs.clone(), targets)
        if not isinstance(loss, Tensor) or loss.shape not in ((), targets.shape):
            is_tensor = isinstance(loss, Tensor)
            found = f"shape {list(loss.shape)}" if is_tensor else f"a {type(loss).__name__}"
            raise ConflictError(
                f"loss: given {len(targets)} rows, {self._code.name} should return a tensor of "
                f"shape {list(targets.shape)}, or with one number, but it returned {found}."
            )
        return loss


def loss_for(settings: NetSettings) -> Loss:
    return OwnLoss(code) if (code := reference_of(settings, "loss")) else task_loss
