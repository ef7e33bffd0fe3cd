"""Fused layers that make fewer passes over a batch, with compiled kernels. For large tables.

flat: the clients' weights and their gradients, each [clients, numbers].
"""

from functools import partial

import numpy as np
from torch import Tensor

from fedtab.nets.stack import kernels
from fedtab.nets.stack.backward import Activations, FusedLinear
from fedtab.nets.stack.layers import StackedBatchNorm, StackedLinear


class CompiledLinear(FusedLinear):
    has_relu = False  # it does the work of a ReLU that follows it

    def __init__(
        self,
        layer: StackedLinear,
        gradients: list[Tensor],
        source: Activations,
        is_first: bool,
        flat: tuple[Tensor, Tensor],
    ) -> None:
        super().__init__(layer, gradients, source, is_first)
        values, at = self.output.values.numpy(), layer.leaves[1].storage_offset()
        self._going = values, flat[0].numpy(), at
        self._coming = self.output.gradient.numpy(), values, flat[1].numpy(), at

    def _add_bias(self) -> None:
        kernels.add_bias(*self._going, self.has_relu)

    def _add_bias_backward(self) -> None:
        kernels.add_bias_backward(*self._coming, self.has_relu)


class CompiledBatchNorm:
    def __init__(
        self, layer: StackedBatchNorm, source: Activations, flat: tuple[Tensor, Tensor]
    ) -> None:
        weights, gradients = (part.numpy() for part in flat)
        self.output = source.of_width(layer.columns)
        values, out = source.values.numpy(), self.output.values.numpy()
        place = weights, layer.leaves[0].storage_offset()
        running = (part.numpy().reshape(len(weights), -1) for part in layer.running)
        kept = np.empty_like(values), np.empty_like(values[:, 0], order="C")
        self.forward = partial(
            kernels.normalise, values, *place, *running, layer.momentum, layer.eps, *kept, out
        )
        above, below = self.output.gradient.numpy(), source.gradient.numpy()
        self.backward = partial(kernels.normalise_backward, above, *place, *kept, gradients, below)
