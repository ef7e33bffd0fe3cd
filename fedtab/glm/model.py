"""A fitted regression: its inputs, its weights, and the scale on which its sums travel."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from fedtab.data.schema import Schema
from fedtab.features.encoding import flags
from fedtab.federation.fixed_point import FRACTION_BITS
from fedtab.federation.learner import Arrays

BLOCK_CELLS = 2**20
LARGEST_TERM = 2.0**7


@dataclass(frozen=True)
class Design:
    """The inputs are a constant 1, then the ramps, then the flags.

    Unlike a network's, they are float64 and exactly linear between knots, so that a weight has a
    meaning in the column's own units.
    A ramp is its column, clipped to [low, high], less the centre, over the scale. It is 0 at a gap.
    """

    ramp_columns: np.ndarray
    ramp_low: np.ndarray
    ramp_high: np.ndarray
    ramp_centre: np.ndarray
    ramp_scale: np.ndarray
    flag_columns: np.ndarray
    flag_values: np.ndarray

    @property
    def first_flag(self) -> int:
        return 1 + len(self.ramp_columns)

    @property
    def width(self) -> int:
        return self.first_flag + len(self.flag_columns)

    @property
    def is_piece(self) -> np.ndarray:
        """For each input. A column's first ramp is its straight line, and the others are pieces."""
        is_piece = np.zeros(self.width, bool)
        is_piece[1 : self.first_flag] = np.diff(self.ramp_columns, prepend=-1) == 0
        return is_piece

    def ramps(self, values: np.ndarray, which: np.ndarray | slice = slice(None)) -> np.ndarray:
        clipped = np.clip(values, self.ramp_low[which], self.ramp_high[which])
        clipped -= self.ramp_centre[which]
        clipped /= self.ramp_scale[which]
        return clipped

    def inputs(self, features: np.ndarray) -> np.ndarray:
        """Map `Rows.features` to [rows, width]."""
        inputs = np.ones((len(features), self.width))
        values = features.take(self.ramp_columns, axis=1)
        inputs[:, 1 : self.first_flag] = np.where(np.isnan(values), 0, self.ramps(values))
        inputs[:, self.first_flag :] = flags(features, self.flag_columns, self.flag_values)
        return inputs

    def blocks(self, rows: int) -> Iterator[slice]:
        """Ranges of rows whose inputs take little memory."""
        step = max(1, BLOCK_CELLS // self.width)
        return (slice(first, first + step) for first in range(0, rows, step))

    def margins(self, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """[rows, outputs], given weights [width, outputs]."""
        margins = np.empty((len(features), weights.shape[1]))
        for block in self.blocks(len(features)):
            margins[block] = self.inputs(features[block]) @ weights
        return margins

    def arrays(self) -> Arrays:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(*(arrays[part.name] for part in fields(cls)))


@dataclass(frozen=True)
class GlmModel:
    """weights: [inputs, outputs]. The outputs are the margins of `fedtab.federation.validation`.

    target_scale: the target's mean and deviation; 0 and 1 for classes.
    """

    schema: Schema
    design: Design
    weights: np.ndarray
    target_scale: np.ndarray

    def predict(self, features: np.ndarray) -> np.ndarray:
        margins = self.design.margins(features, self.weights)
        if self.schema.task == "regression":
            return margins[:, 0] * self.target_scale[1] + self.target_scale[0]
        if len(self.schema.classes) == 2:
            margins = np.column_stack([np.zeros(len(margins)), margins])
        return softmax(margins)

    def arrays(self) -> Arrays:
        return self.design.arrays() | {"weights": self.weights, "target_scale": self.target_scale}


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def class_basis(classes: int) -> np.ndarray:
    """[classes, outputs]: the logits that each fitted output stands for.

    One logit is redundant. Of two classes, the first has 0. More classes get Helmert's orthonormal
    contrasts, so that the penalty treats them all alike. Regression has one plain output.
    """
    if classes <= 2:
        return np.eye(max(classes, 1))[:, -1:]
    basis = np.triu(np.ones((classes, classes - 1))) - np.diag(np.arange(1, classes), -1)[:, :-1]
    return basis / np.linalg.norm(basis, axis=0)


def term_scale(clients: int) -> float:
    """The power of two by which terms up to `LARGEST_TERM` are multiplied for their journey.

    They then fill the fixed point of masks, which rounds them about as little as float64 does.
    """
    return 2.0 ** (61 - FRACTION_BITS - clients.bit_length()) / LARGEST_TERM
