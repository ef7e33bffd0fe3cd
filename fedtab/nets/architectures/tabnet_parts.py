"""Parts of pytorch-tabnet's encoder, rewritten to compute the same for a stack of clients."""

import math
from typing import Any

import numpy as np
import torch
from pytorch_tabnet import sparsemax, tab_network
from torch import Tensor, nn

RESIDUAL_SCALE = float(np.sqrt(np.float32(0.5)))  # the library rounds it to float32 too


class Ungrouped:
    """Stands for an identity matrix, the product with which would dominate on wide tables."""

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        return args[0] if function is torch.matmul else NotImplemented


class GhostNorm(nn.Module):
    """Cuts each client's batch into ghost batches, where the library would cut the whole stack."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.bn, self.most_rows = stock.bn, stock.virtual_batch_size

    def forward(self, x: Tensor) -> Tensor:
        norm = self.bn
        if not self.training or (ghosts := math.ceil(len(x) / norm.clients / self.most_rows)) == 1:
            return norm(x)
        return torch.cat(
            [norm(ghost) for ghost in x.view(-1, norm.clients, x.shape[1]).chunk(ghosts)]
        )


class GatedBlock(nn.Module):
    """A block of gated linear units that copies no constant to the device at each step."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.shared_layers = stock.shared_layers  # first, so that their weights keep their names
        self.glu_layers, self.first = stock.glu_layers, stock.first

    def forward(self, x: Tensor) -> Tensor:
        for index, layer in enumerate(self.glu_layers):
            values, gates = layer.bn(layer.fc(x)).chunk(2, dim=1)
            gated = values * gates.contiguous().sigmoid()  # short strided rows are not vectorised
            x = gated if self.first and index == 0 else (x + gated) * RESIDUAL_SCALE
        return x


class Sparsemax(nn.Module):
    """Passes NaN on, so that divergence shows as such and not as an index error."""

    def forward(self, scores: Tensor) -> Tensor:
        return _Sparsemax.apply(scores) if scores.requires_grad else _project(scores)


def _project(scores: Tensor) -> Tensor:
    """The projection of each row onto the probability simplex."""
    below_top = scores.amax(1, keepdim=True) - scores
    is_exported = torch.jit.is_tracing() or torch.compiler.is_exporting()
    if below_top.is_cpu and not is_exported:  # NumPy's vectorised sort is many times faster
        ordered = torch.from_numpy(np.sort(below_top.numpy()))
    else:
        ordered = below_top.sort().values
    ranks = torch.arange(1, scores.shape[1] + 1, dtype=scores.dtype, device=scores.device)
    # Giving mass 1 to the k best entries gives the top one (1 + their distances to it) / k.
    # The projection is the k for which that is least.
    top = ordered.cumsum_(1).add_(1).div_(ranks).amin(1, keepdim=True)
    return (top - below_top).clamp_(min=0)


class _Sparsemax(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, scores: Tensor) -> Tensor:
        mask = _project(scores)
        context.save_for_backward(mask)
        return mask

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        support = context.saved_tensors[0].sign()
        inside = gradients[0] * support
        mean = inside.sum(1, keepdim=True) / support.sum(1, keepdim=True)
        return inside.addcmul_(support, mean, value=-1)


def replace_parts(module: nn.Module, norm: str = "batch") -> None:
    """Swap the parts in place. The weights keep their names."""
    for name, child in module.named_children():
        replace_parts(child, norm)
        if isinstance(child, tab_network.GBN):
            width = child.bn.num_features
            setattr(module, name, GhostNorm(child) if norm == "batch" else nn.LayerNorm(width))
        elif isinstance(child, tab_network.GLU_Block):
            setattr(module, name, GatedBlock(child))
        elif isinstance(child, sparsemax.Sparsemax):
            setattr(module, name, Sparsemax())
