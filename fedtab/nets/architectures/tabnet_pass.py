"""TabNet's forward and backward pass for a stack on a CPU, from compiled kernels and NumPy.

It gives the gradients of `TabNet.encode` and the task's loss, before clipping. On a wide table
autograd spends its time on columns that the masks have set to 0, and on a narrow one in
bookkeeping. This does neither.
"""

from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fedtab.nets.architectures import tabnet_kernels
from fedtab.nets.architectures.tabnet import SPARSITY_WEIGHT, TabNet
from fedtab.nets.architectures.tabnet_parts import RESIDUAL_SCALE
from fedtab.nets.stack import kernels
from fedtab.nets.stack.examples import Examples
from fedtab.nets.stack.layers import StackedBatchNorm, StackedLinear
from fedtab.nets.stack.loss import set_loss_gradient
from fedtab.nets.stack.products import Product


def _product(*arrays: np.ndarray) -> Product:
    return Product(*map(torch.from_numpy, arrays))


class _Stack:
    """The clients' weights and gradients, [clients, numbers], and buffers for their batches."""

    def __init__(self, weights: Tensor, gradients: Tensor, rows: int) -> None:
        self.weights, self.gradients, self.rows = weights.numpy(), gradients.numpy(), rows
        self.clients = len(weights)

    def at(self, layer: StackedLinear | StackedBatchNorm) -> int:
        return int(layer.leaves[0].storage_offset())

    def matrices(self, layer: StackedLinear) -> list[np.ndarray]:
        """Its weights and their gradients, [clients, inputs, outputs]."""
        first, shape = self.at(layer), layer.leaves[0].shape
        stop = first + layer.inputs * layer.outputs
        return [part[:, first:stop].reshape(shape) for part in (self.weights, self.gradients)]

    def norm(self, layer: StackedBatchNorm) -> tuple[Any, ...]:
        """As the kernels take a BatchNorm."""
        running = (part.numpy().reshape(self.clients, -1) for part in layer.running)
        return self.weights, self.at(layer), *running, layer.momentum, layer.eps

    def new(self, *shape: int) -> np.ndarray:
        return np.zeros((self.clients, *shape), self.weights.dtype)


class _Unit:
    """A gated linear unit from its matrix's product on. It adds `skipped` to its output."""

    def __init__(self, stack: _Stack, layer: Any, skipped: np.ndarray | None) -> None:
        rows, width = stack.rows, layer.fc.outputs
        self._stack, self._norm = stack, stack.norm(layer.bn.bn)
        self.matrix, self.by_matrix = stack.matrices(layer.fc)
        self._factor = 1.0 if skipped is None else RESIDUAL_SCALE
        self.skipped = stack.new(rows, width // 2) if skipped is None else skipped
        self.product, self._standard, self._values, self._sigmoids = (
            stack.new(rows, width) for _ in range(4)
        )
        self._sigmoid = torch.from_numpy(self._values), torch.from_numpy(self._sigmoids)
        self._inverse, self.out = stack.new(width), stack.new(rows, width // 2)

    def forward(self) -> None:
        kernels.normalise(self.product, *self._norm, self._standard, self._inverse, self._values)
        torch.sigmoid(self._sigmoid[0], out=self._sigmoid[1])
        tabnet_kernels.gate(self._values, self._sigmoids, self.skipped, self._factor, self.out)

    def backward(self, above: np.ndarray, by_product: np.ndarray) -> None:
        """It leaves in `above` the gradient by what was skipped."""
        by_values, gradients = self.product, self._stack.gradients
        tabnet_kernels.gate_backward(above, self._values, self._sigmoids, self._factor, by_values)
        kernels.normalise_backward(
            by_values, *self._norm[:2], self._standard, self._inverse, gradients, by_product
        )


class _Transformer:
    """A feature transformer. The caller multiplies by the first matrix, into `first.product`."""

    def __init__(self, stack: _Stack, stock: Any) -> None:
        first, *others = chain(stock.shared.glu_layers, stock.specifics.glu_layers)
        self.first = last = _Unit(stack, first, None)
        self._others = [last := _Unit(stack, layer, last.out) for layer in others]
        self.out = last.out
        self._by_input, self._by_matrix = np.empty_like(self.out), np.empty_like(last.matrix)

    def forward(self) -> None:
        self.first.forward()
        for unit in self._others:
            np.matmul(unit.skipped, unit.matrix, unit.product)
            unit.forward()

    def backward(self, above: np.ndarray, by_product: np.ndarray) -> None:
        """From the gradient by `out`, which it overwrites, set that by the first product."""
        for unit in reversed(self._others):
            unit.backward(above, by_product)
            unit.by_matrix += np.matmul(unit.skipped.mT, by_product, self._by_matrix)
            above += np.matmul(by_product, unit.matrix.mT, self._by_input)
        self.first.backward(above, by_product)


class _Attention:
    """One decision step's attentive transformer. masks: the lists of all steps."""

    def __init__(
        self, stack: _Stack, encoder: Any, step: int, masks: tuple[np.ndarray, ...]
    ) -> None:
        layer, rows = encoder.att_transformers[step], stack.rows
        features, columns = layer.fc.inputs, layer.fc.outputs
        self._stack, self._masks, self._step = (
            stack,
            masks,
            (step, stack.weights.dtype.type(encoder.gamma)),
        )
        self._by_entropy = -SPARSITY_WEIGHT / (encoder.n_steps * rows)
        self._matrix, self._by_matrix = stack.matrices(layer.fc)
        self._at, self._norm = stack.at(layer.fc), stack.norm(layer.bn.bn)
        self._centred, self._scores = stack.new(rows + 1, features), stack.new(rows + 1, columns)
        self._inverse, self._below = stack.new(columns), stack.new(rows, features)
        self._through_variance = stack.new(features, columns)
        self._room = np.zeros((2, encoder.n_steps, columns), stack.weights.dtype)
        self._rows = np.zeros((3, columns), stack.weights.dtype)
        self._to_scores = _product(self._centred, self._matrix, self._scores)
        self._mean = np.full((1, rows), 1 / rows, stack.weights.dtype)

    def forward(self, features: np.ndarray) -> None:
        centred, mean = self._centred[:, :-1], self._centred[:, -1:]
        np.subtract(features, np.matmul(self._mean, features, mean), centred)
        self._to_scores()
        tabnet_kernels.attend(
            self._scores, *self._norm, self._inverse, *self._step, *self._masks, self._rows
        )

    def backward(self, by_shares: np.ndarray, out: np.ndarray) -> None:
        """Set `out` to the gradient by the features."""
        stack, centred, slopes = self._stack, self._centred[:, :-1], self._through_variance
        tabnet_kernels.attend_backward(
            *(self._centred, self._scores, stack.weights, self._at, self._norm[1], self._inverse),
            *(*self._step, self._by_entropy, *self._masks, by_shares),
            *(stack.gradients, self._below, slopes, self._room),
        )
        # Every score moves its column's variance. The scores are `centred @ matrix`, so that part
        # needs only products of the few features, and none of rows by columns.
        self._by_matrix += centred.mT @ centred @ slopes
        np.add(self._below, centred @ (slopes @ self._matrix.mT), out)


class TabNetPass:
    """Serves the clients whose weights [clients, numbers] the layers hold now."""

    def __init__(
        self, network: TabNet, weights: Tensor, gradients: Tensor, examples: Examples, rows: int
    ) -> None:
        encoder, steps = network.encoder, network.encoder.n_steps
        self._stack = stack = _Stack(weights, gradients, rows)
        self._examples, self._decisions = examples, encoder.n_d
        inputs, dtype = examples.inputs.shape[1], stack.weights.dtype
        self._raw, self._standard, self._inputs = (stack.new(rows, inputs) for _ in range(3))
        self._inverse, self._norm = stack.new(inputs), stack.norm(encoder.initial_bn)

        lists = steps, stack.clients, rows * network.columns
        starts = np.zeros((steps, stack.clients, rows + 1), np.uint32)
        self._masks = starts, np.empty(lists, np.uint32), np.empty(lists, dtype)
        self._by_shares = np.zeros(lists, dtype)
        sizes = np.bincount(network.column_of)
        self._columns = (
            np.cumsum([0, *sizes]).astype(np.uint32),
            np.argsort(network.column_of, kind="stable").astype(np.uint32),
            (1 / sizes).astype(np.float32).astype(dtype),  # rounded as in `TabNet`
        )

        stock = encoder.initial_splitter, *encoder.feat_transformers
        self._transformers = [_Transformer(stack, each) for each in stock]
        self._attentions = [_Attention(stack, encoder, step, self._masks) for step in range(steps)]
        splitter = self._transformers[0]
        self._at = stack.at(encoder.initial_splitter.shared.glu_layers[0].fc)
        self._above, self._by_product = map(np.empty_like, (splitter.out, splitter.first.product))
        self._by_standard = stack.new(*splitter.first.matrix.shape[1:])
        self._to_first = _product(self._inputs, splitter.first.matrix, splitter.first.product)
        self._to_by_standard = _product(self._standard.mT, self._by_product, self._by_standard)
        self._head, self._by_head = stack.matrices(network.final_mapping)
        self._by_outputs = stack.new(rows, self._head.shape[2])

    def differentiate(self, rows: Tensor, weights: Tensor | None) -> None:
        """Fill in each client's gradient of its mean loss on these interleaved rows."""
        rows = rows.view(-1, self._stack.clients).T.flatten()
        torch.index_select(
            self._examples.inputs, 0, rows, out=torch.from_numpy(self._raw).flatten(0, 1)
        )
        self._stack.gradients.fill(0)
        with np.errstate(all="ignore"):  # a divergence shows in the weights
            representation = self._forward()
            outputs = torch.from_numpy(representation @ self._head)
            targets = self._examples.targets.index_select(0, rows)
            set_loss_gradient(outputs, targets, weights, torch.from_numpy(self._by_outputs))
            np.matmul(representation.mT, self._by_outputs, self._by_head)
            self._backward(self._by_outputs @ self._head.mT)

    def _forward(self) -> np.ndarray:
        kernels.normalise(self._raw, *self._norm, self._standard, self._inverse, self._inputs)
        last, *others = self._transformers
        self._to_first()
        last.forward()
        total = np.zeros_like(last.out)
        for step, (attention, transformer) in enumerate(zip(self._attentions, others, strict=True)):
            attention.forward(last.out[:, :, self._decisions :])
            tabnet_kernels.masked_product(
                *(self._inputs, self._stack.weights, self._at, step),
                *(*self._masks, *self._columns, transformer.first.product),
            )
            (last := transformer).forward()
            total += np.maximum(last.out, 0)
        return total[:, :, : self._decisions]

    def _backward(self, by_representation: np.ndarray) -> None:
        stack, above, by_product = self._stack, self._above, self._by_product
        by_decision, by_features = above[:, :, : self._decisions], above[:, :, self._decisions :]
        places = stack.weights, self._at, self._norm[1]
        above.fill(0)
        for step, attention in reversed(list(enumerate(self._attentions))):
            transformer = self._transformers[step + 1]
            is_active = (transformer.out > 0)[:, :, : self._decisions]
            np.multiply(by_representation, is_active, by_decision)
            transformer.backward(above, by_product)
            tabnet_kernels.masked_product_backward(
                *(by_product, self._inputs, self._standard, *places, step),
                *(*self._masks, *self._columns, stack.gradients, self._by_shares),
            )
            attention.backward(self._by_shares, by_features)
        by_decision.fill(0)
        self._transformers[0].backward(above, by_product)
        self._to_by_standard()
        tabnet_kernels.whole_product_backward(self._by_standard, *places, stack.gradients)
