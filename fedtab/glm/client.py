"""Client code: the loss and its derivatives, summed over a client's rows.

The weights of all clients' training rows add up to 1, and each input is divided by its root mean
square. So every sum is of the order of 1. Parameters are [outputs, inputs] on that scale.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import ClassVar

import numpy as np

from fedtab.data.schema import Rows
from fedtab.features.statistics import ColumnStatistics
from fedtab.federation.client import Cohort, Operations, Terms
from fedtab.federation.learner import Arrays
from fedtab.federation.validation import is_right, row_losses
from fedtab.glm.model import LARGEST_TERM, Design, class_basis, softmax, term_scale
from fedtab.settings.glm import GlmSettings

CACHED_CELLS = 2**26  # inputs beyond these 512 MB are computed anew at each pass


@dataclass
class Block:
    """Some training rows of one client.

    expected: [rows, classes or 1], the probabilities or values at the latest parameters.
    """

    features: np.ndarray
    target: np.ndarray
    weights: np.ndarray
    inputs: np.ndarray | None = None
    expected: np.ndarray = NotImplemented


class GlmClient(ColumnStatistics):
    operations: ClassVar[Operations] = {
        **ColumnStatistics.operations,
        "sum_row_weights": "sum",
        "sum_input_squares": "sum",
        "use_design": "nothing",
        "sum_derivatives": "rounded sum",
        "multiply_hessian": "rounded sum",
        "sum_gradient_squares": "rounded sum",
        "sum_validation": "sum",
    }

    def __init__(self, cohort: Cohort, settings: GlmSettings) -> None:
        super().__init__(cohort)
        self.is_masked = settings.secure_aggregation
        self._basis = class_basis(len(self.schema.classes))
        self._is_regression = self.schema.task == "regression"

    def sum_row_weights(self) -> Terms:
        """The squared weights, 1 if any is no whole number, and the weight of each class."""

        def term(rows: Rows) -> np.ndarray:
            weights = rows.weights
            group = np.zeros(len(rows), np.int64) if self._is_regression else rows.target
            by_class = np.bincount(group, weights, len(self._basis))
            return np.array([weights @ weights, (weights % 1).any(), *by_class], np.float64)

        return self.by_client(term(shard.train) for shard in self.cohort.shards)

    def sum_input_squares(self, arrays: Arrays) -> Terms:
        design = Design.from_arrays(arrays)

        def term(rows: Rows) -> np.ndarray:
            total, weights = np.zeros(design.width), rows.weights
            for block in design.blocks(len(rows)):
                total += weights[block] @ np.square(design.inputs(rows.features[block]))
            return total

        return self.by_client(term(shard.train) for shard in self.cohort.shards)

    def use_design(
        self, arrays: Arrays, norms: np.ndarray, target_scale: np.ndarray, total_weight: float
    ) -> None:
        self._design, self._norms = Design.from_arrays(arrays), norms
        self._target_scale = target_scale
        self._blocks_by_client: list[list[Block]] = []
        room = CACHED_CELLS
        for rows in (shard.train for shard in self.cohort.shards):
            parts = rows.features, self._encoded(rows.target), rows.weights / total_weight
            blocks = [Block(*(p[own] for p in parts)) for own in self._design.blocks(len(rows))]
            for block in blocks:
                if (room := room - len(block.target) * len(norms)) >= 0:
                    block.inputs = self._inputs(block)
            self._blocks_by_client.append(blocks)

    def sum_derivatives(self, parameters: np.ndarray, curvature: str) -> Terms:
        """The loss, the gradient, and of the Hessian the `whole` upper triangle, the `diagonal` or
        `nothing`. The next two operations refer to these parameters too.
        """
        (outputs, width), size = parameters.shape, parameters.size

        def term(blocks: list[Block]) -> np.ndarray:
            loss, gradient = 0.0, np.zeros_like(parameters)
            shapes = {"whole": (outputs, width) * 2, "diagonal": (outputs, width), "nothing": (0,)}
            hessian = np.zeros(shapes[curvature])
            for block in blocks:
                inputs = self._inputs(block)
                margins = inputs @ parameters.T @ self._basis.T
                loss += block.weights @ row_losses(self.schema.task, margins.T, block.target)
                block.expected = margins if self._is_regression else softmax(margins)
                gradient += (self._residuals(block) * block.weights[:, None]).T @ inputs
                if curvature == "whole":
                    _add_products(hessian, inputs, self._covariances(block))
                elif curvature == "diagonal":
                    hessian += self._variances(block).T @ np.square(inputs)
            if curvature == "whole":
                hessian = _upper_triangle(hessian.reshape(size, size))
            # A loss this large only says that the step was too long.
            loss = min(loss / 2 if self._is_regression else loss, LARGEST_TERM)
            return np.concatenate([[loss], gradient.ravel(), hessian.ravel()])

        return self._scaled(map(term, self._blocks_by_client))

    def multiply_hessian(self, direction: np.ndarray) -> Terms:
        """direction: its absolute values add up to at most 1, which bounds the product."""

        def term(blocks: list[Block]) -> np.ndarray:
            product = np.zeros_like(direction)
            for block in blocks:
                inputs = self._inputs(block)
                change = inputs @ direction.T @ self._basis.T
                if not self._is_regression:
                    change -= (block.expected * change).sum(axis=1, keepdims=True)
                    change *= block.expected
                product += (change @ self._basis * block.weights[:, None]).T @ inputs
            return product

        return self._scaled(map(term, self._blocks_by_client))

    def sum_gradient_squares(self) -> Terms:
        """The outer products of the rows' gradients: the middle of a sandwich estimator."""
        outputs, width = self._basis.shape[1], len(self._norms)

        def term(blocks: list[Block]) -> np.ndarray:
            total = np.zeros((outputs, width) * 2)
            for block in blocks:
                own = (self._residuals(block) * block.weights[:, None]).T
                products = ((a, b, own[a] * own[b]) for a, b in _pairs(outputs))
                _add_products(total, self._inputs(block), products)
            return _upper_triangle(total.reshape(outputs * width, -1))

        return self._scaled(map(term, self._blocks_by_client))

    def sum_validation(self, weights: np.ndarray) -> Terms:
        """The arguments of `Validation.from_sums`, for a model with these weights."""

        def term(rows: Rows) -> np.ndarray:
            margins = self._design.margins(rows.features, weights).T
            losses = row_losses(self.schema.task, margins, self._encoded(rows.target))
            if self._is_regression:
                scores = losses * self._target_scale[1] ** 2
            else:
                scores = is_right(margins, rows.target)
            return np.array([rows.weights @ losses, rows.weights @ scores, rows.weights.sum()])

        return self.by_client(term(shard.valid) for shard in self.cohort.shards)

    def _scaled(self, terms: Iterable[np.ndarray]) -> Terms:
        return self.by_client(term * term_scale(self.cohort.clients) for term in terms)

    def _encoded(self, target: np.ndarray) -> np.ndarray:
        centre, spread = self._target_scale
        return (target - centre) / spread if self._is_regression else target

    def _inputs(self, block: Block) -> np.ndarray:
        if block.inputs is not None:
            return block.inputs
        return self._design.inputs(block.features) / self._norms

    def _residuals(self, block: Block) -> np.ndarray:
        """The derivative of each row's loss by its outputs: [rows, outputs]."""
        if self._is_regression:
            return block.expected - block.target[:, None]
        return block.expected @ self._basis - self._basis[block.target]

    def _variances(self, block: Block) -> np.ndarray:
        """The weighted second derivative by each output: [rows, outputs]."""
        if self._is_regression:
            return block.weights[:, None]
        spread = block.expected @ np.square(self._basis) - np.square(block.expected @ self._basis)
        return np.maximum(spread, 0) * block.weights[:, None]

    def _covariances(self, block: Block) -> Iterator[tuple[int, int, np.ndarray]]:
        """The same for each pair of outputs."""
        basis, variances = self._basis.T, self._variances(block)
        mean = basis @ block.expected.T
        for a, b in _pairs(len(basis)):
            if a == b:
                yield a, b, variances[:, a]
            else:
                joint = block.expected @ (basis[a] * basis[b])
                yield a, b, (joint - mean[a] * mean[b]) * block.weights


def _pairs(outputs: int) -> Iterable[tuple[int, int]]:
    return combinations_with_replacement(range(outputs), 2)


def _add_products(
    total: np.ndarray, inputs: np.ndarray, factors: Iterable[tuple[int, int, np.ndarray]]
) -> None:
    """Add the rows' outer products to [outputs, inputs, outputs, inputs], each times a factor."""
    for a, b, factor in factors:
        if a == b:  # BLAS takes half the time for a matrix times its own transpose
            rooted = inputs * np.sqrt(factor)[:, None]
            total[a, :, a] += rooted.T @ rooted
        else:
            total[a, :, b] += (inputs * factor[:, None]).T @ inputs


def _upper_triangle(matrix: np.ndarray) -> np.ndarray:
    return matrix[np.tri(len(matrix), dtype=bool).T]


def start(cohort: Cohort, settings: GlmSettings) -> GlmClient:
    return GlmClient(cohort, settings)
