"""A fused forward and backward pass for a network of common layers, without autograd.

For layers this small, autograd's bookkeeping and copies cost as much as the arithmetic. Here each
client's rows lie together, nothing is allocated, and gradients are written straight to their place.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from fedtab.nets.device import compiling_pays
from fedtab.nets.network import Layers
from fedtab.nets.stack.dropout import DroppedRelu
from fedtab.nets.stack.examples import Examples
from fedtab.nets.stack.layers import StackedBatchNorm, StackedLinear
from fedtab.nets.stack.loss import set_loss_gradient
from fedtab.nets.stack.members import BatchEnsemble, MemberHeads
from fedtab.nets.stack.products import Product

_FEWEST_ROWS = 20_000  # to compile for
_RELUS = nn.ReLU | DroppedRelu


@dataclass(frozen=True)
class Activations:
    """What passes between two layers, and the loss's gradient by it: [clients, rows, width]."""

    values: Tensor
    gradient: Tensor

    def of_width(self, width: int, copies: int = 1) -> Self:
        clients, rows, _ = self.values.shape
        return type(self)(*self.values.new_empty(2, clients, copies * rows, width))

    def by_member(self, members: int) -> Self:
        """The same memory as [clients, members, rows, width]."""
        return type(self)(*(x.unflatten(1, (members, -1)) for x in (self.values, self.gradient)))


class FusedLayer(Protocol):
    output: Activations

    def forward(self) -> None: ...

    def backward(self) -> None:
        """From the output's gradient, set the input's and the gradients."""


class FusedLinear:
    def __init__(
        self, layer: StackedLinear, gradients: list[Tensor], source: Activations, is_first: bool
    ) -> None:
        matrix, self._bias = (leaf.detach() for leaf in layer.leaves)
        self.output = source.of_width(layer.outputs)
        self._to_output = Product(source.values, matrix, self.output.values)
        self._to_matrix = Product(source.values.mT, self.output.gradient, gradients[0])
        self._to_source = (
            None if is_first else Product(self.output.gradient, matrix.mT, source.gradient)
        )
        self._bias_gradient = gradients[1]

    def forward(self) -> None:
        self._to_output()
        self._add_bias()

    def backward(self) -> None:
        self._add_bias_backward()
        self._to_matrix()
        if self._to_source is not None:
            self._to_source()

    def _add_bias(self) -> None:
        self.output.values.add_(self._bias)

    def _add_bias_backward(self) -> None:
        torch.sum(self.output.gradient, 1, keepdim=True, out=self._bias_gradient)


class FusedBatchEnsemble:
    def __init__(self, layer: BatchEnsemble, gradients: list[Tensor], source: Activations) -> None:
        matrix, self._r, self._s, self._bias = (leaf.detach() for leaf in layer.leaves)
        self._gradients, self._is_first = gradients[1:], layer.copies < layer.members
        scaled, product, self.output = (
            source.of_width(width, layer.members // layer.copies)
            for width in (layer.inputs, layer.outputs, layer.outputs)
        )
        self._to_product = Product(scaled.values, matrix, product.values)
        self._to_matrix = Product(scaled.values.mT, product.gradient, gradients[0])
        self._to_scaled = Product(product.gradient, matrix.mT, scaled.gradient)
        self._source = source.by_member(layer.copies)
        self._scaled, self._product, self._output = (
            each.by_member(layer.members) for each in (scaled, product, self.output)
        )

    def forward(self) -> None:
        torch.mul(self._source.values, self._r, out=self._scaled.values)
        self._to_product()
        torch.addcmul(self._bias, self._product.values, self._s, out=self._output.values)

    def backward(self) -> None:
        by_r, by_s, by_bias = self._gradients
        above, product, scaled = self._output.gradient, self._product, self._scaled
        torch.sum(above, 2, keepdim=True, out=by_bias)
        torch.sum(product.values.mul_(above), 2, keepdim=True, out=by_s)
        torch.mul(above, self._s, out=product.gradient)
        self._to_matrix()
        self._to_scaled()
        if not self._is_first:
            torch.mul(scaled.gradient, self._r, out=self._source.gradient)
        torch.sum(scaled.gradient.mul_(self._source.values), 2, keepdim=True, out=by_r)


class FusedMemberHeads:
    def __init__(self, layer: MemberHeads, gradients: list[Tensor], source: Activations) -> None:
        matrices, self._bias = (leaf.detach() for leaf in layer.leaves)
        self.output, self._bias_gradient = source.of_width(layer.outputs), gradients[1]
        source, self._output = source.by_member(layer.members), self.output.by_member(layer.members)
        self._to_output = Product(source.values, matrices, self._output.values)
        self._to_matrices = Product(source.values.mT, self._output.gradient, gradients[0])
        self._to_source = Product(self._output.gradient, matrices.mT, source.gradient)

    def forward(self) -> None:
        self._to_output()
        self._output.values.add_(self._bias)

    def backward(self) -> None:
        self._to_matrices()
        torch.sum(self._output.gradient, 2, keepdim=True, out=self._bias_gradient)
        self._to_source()


class FusedRelu:
    """Works in place, since no layer needs its own output to go back."""

    def __init__(self, source: Activations, mask: Tensor | None) -> None:
        self.output, self._mask = source, mask

    def forward(self) -> None:
        self.output.values.relu_()
        if self._mask is not None:
            self.output.values.mul_(self._mask)

    def backward(self) -> None:
        values, gradient = self.output.values, self.output.gradient
        if self._mask is not None:
            gradient.mul_(self._mask)
        torch.ops.aten.threshold_backward.grad_input(gradient, values, 0, grad_input=gradient)


class FusedResidual:
    """Adds its input to the output of a branch of layers."""

    def __init__(self, branch: list[FusedLayer], source: Activations) -> None:
        self._branch, self._source, self.output = branch, source, branch[-1].output

    def forward(self) -> None:
        for fused in self._branch:
            fused.forward()
        self.output.values.add_(self._source.values)

    def backward(self) -> None:
        for fused in reversed(self._branch):
            fused.backward()
        self._source.gradient.add_(self.output.gradient)


class FusedBatchNorm:
    def __init__(
        self, layer: StackedBatchNorm, gradients: list[Tensor], source: Activations
    ) -> None:
        self._layer, self._source = layer, source
        self._scale, self._shift = (leaf.detach()[:, None] for leaf in layer.leaves)
        self._gradients = [part[:, None] for part in gradients]
        self._running = [statistic.view_as(self._scale) for statistic in layer.running]
        self._centred, self._rows = torch.empty_like(source.values), source.values.shape[1]
        self.output = source.of_width(layer.columns)

    def forward(self) -> None:
        values, centred, out = self._source.values, self._centred, self.output.values
        mean = values.sum(1, keepdim=True).div_(self._rows)
        torch.sub(values, mean, out=centred)
        squares = torch.mul(centred, centred, out=out).sum(1, keepdim=True)
        momentum = self._layer.momentum or 0.0
        self._running[0].lerp_(mean, momentum)
        self._running[1].lerp_(squares / (self._rows - 1), momentum)
        self._inverse = squares.div_(self._rows).add_(self._layer.eps).rsqrt_()
        self._factor = self._inverse * self._scale
        torch.addcmul(self._shift, centred, self._factor, out=out)

    def backward(self) -> None:
        gradient, below = self.output.gradient, self._source.gradient
        by_scale, by_shift = self._gradients
        torch.sum(gradient, 1, keepdim=True, out=by_shift)
        torch.sum(torch.mul(gradient, self._centred, out=below), 1, keepdim=True, out=by_scale)
        by_scale *= self._inverse
        torch.addcmul(by_shift, self._centred, by_scale * self._inverse, out=below)
        torch.sub(gradient, below, alpha=1 / self._rows, out=below).mul_(self._factor)


def can_fuse(layers: Layers) -> bool:
    return bool(layers) and all(map(_can_fuse_layer, layers))


def _can_fuse_layer(layer: nn.Module | Layers) -> bool:
    if isinstance(layer, list):
        # At either end, a ReLU would overwrite what the sum of the branch and its input needs.
        return can_fuse(layer) and not any(isinstance(layer[end], _RELUS) for end in (0, -1))
    if isinstance(layer, StackedLinear):
        return "bias" in layer.weights
    if isinstance(layer, StackedBatchNorm):
        return layer.training
    return isinstance(layer, _RELUS | BatchEnsemble | MemberHeads)


class FusedPass:
    """Serves the clients whose weights the layers hold now. gradients: [clients, numbers]."""

    def __init__(
        self, layers: Layers, weights: Tensor, gradients: Tensor, examples: Examples, rows: int
    ) -> None:
        self._examples, self._clients = examples, len(gradients)
        self._unassigned, self._flat = gradients, (weights, gradients)
        self._compiled = None
        has_norm = any(isinstance(layer, StackedBatchNorm) for layer in layers)
        if has_norm and compiling_pays(examples.inputs, _FEWEST_ROWS):
            from fedtab.nets.stack import compiled_layers  # it loads numba

            self._compiled = compiled_layers
        self._input = Activations(
            *gradients.new_empty(2, self._clients, rows, examples.inputs.shape[1])
        )
        self._layers = list(self._fuse(layers, self._input))

    def differentiate(self, rows: Tensor, weights: Tensor | None) -> None:
        """Fill in each client's gradient of its mean loss on these interleaved rows."""
        rows = rows.view(-1, self._clients).T.flatten()
        torch.index_select(self._examples.inputs, 0, rows, out=self._input.values.flatten(0, 1))
        with np.errstate(all="ignore"):  # a divergence shows in the weights
            for fused in self._layers:
                fused.forward()
            output, targets = self._layers[-1].output, self._examples.targets.index_select(0, rows)
            set_loss_gradient(output.values, targets, weights, output.gradient)
            for fused in reversed(self._layers):
                fused.backward()

    def _fuse(self, layers: Layers, source: Activations) -> Iterator[FusedLayer]:
        fused: Any = None
        for layer in layers:
            if isinstance(layer, list):
                fused = FusedResidual(list(self._fuse(layer, source)), source)
            elif isinstance(layer, StackedLinear):
                given = layer, self._assign(layer.leaves), source, source is self._input
                if self._compiled:
                    fused = self._compiled.CompiledLinear(*given, self._flat)
                else:
                    fused = FusedLinear(*given)
            elif isinstance(layer, StackedBatchNorm):
                own = self._assign(layer.leaves)
                if self._compiled:
                    fused = self._compiled.CompiledBatchNorm(layer, source, self._flat)
                else:
                    fused = FusedBatchNorm(layer, own, source)
            elif isinstance(layer, nn.ReLU) and hasattr(fused, "has_relu"):
                fused.has_relu = True
                continue
            elif isinstance(layer, BatchEnsemble):
                fused = FusedBatchEnsemble(layer, self._assign(layer.leaves), source)
            elif isinstance(layer, MemberHeads):
                fused = FusedMemberHeads(layer, self._assign(layer.leaves), source)
            else:
                is_dropped = isinstance(layer, DroppedRelu) and layer.training
                fused = FusedRelu(source, cast(DroppedRelu, layer).mask if is_dropped else None)
            source = fused.output
            yield fused

    def _assign(self, weights: list[Tensor]) -> list[Tensor]:
        """The next columns of the gradients, in the shapes of these weights."""
        sizes = [weight[0].numel() for weight in weights]
        *own, self._unassigned = self._unassigned.tensor_split(np.cumsum(sizes).tolist(), dim=1)
        return list(map(Tensor.view_as, own, weights))
