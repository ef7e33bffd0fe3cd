"""From a table's columns to a model's inputs, and from its outputs back to the target."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

from fedtab.data.schema import Schema
from fedtab.federation.learner import Arrays

MOST_CATEGORIES = 100  # per column; the rarer ones share the all-zero code
GAP = -1
FAR = 5.0  # in standard deviations
BLOCK_CELLS = 2**18


@dataclass(frozen=True)
class Encoding:
    """The inputs are standardised numbers, then flags, then pieces. Constant columns give none.

    number_columns, mean, deviation: [numbers].
    flag_columns, flag_values: [flags]. A flag is 1 where its column holds its category, or, for
        the value -1, a gap.
    target_scale: the target's mean and deviation; 0 and 1 for classes.
    piece_columns: [pieces], ascending. piece_knots: [2, pieces], where each starts and ends.
    """

    number_columns: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    flag_columns: np.ndarray
    flag_values: np.ndarray
    target_scale: np.ndarray
    piece_columns: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    piece_knots: np.ndarray = field(default_factory=lambda: np.zeros((2, 0), np.float32))

    @property
    def sources(self) -> np.ndarray:
        """The column behind each input. If all are constant there is one input, always 0."""
        columns = np.concatenate([self.number_columns, self.flag_columns, self.piece_columns])
        return columns if columns.size else np.zeros(1, np.int64)

    @property
    def width(self) -> int:
        return len(self.sources)

    def inputs(self, features: np.ndarray) -> np.ndarray:
        """Map `Rows.features` to float32 [rows, width]."""
        inputs = np.zeros((len(features), self.width), np.float32)
        numbers, count = len(self.number_columns), len(self.flag_columns)
        values = features.take(self.number_columns, axis=1)
        inputs[:, :numbers] = _tame((values - self.mean) / self.deviation)
        inputs[:, numbers : numbers + count] = flags(features, self.flag_columns, self.flag_values)
        if pieces := len(self.piece_columns):
            inputs[:, -pieces:] = self.pieces(features)
        return inputs

    def pieces(self, features: np.ndarray) -> np.ndarray:
        """The piecewise-linear inputs of Gorishniy et al. (2022), as float64 [rows, pieces].

        Each is less its value at the column's mean, which is where a gap lies.
        """
        mean = self.mean[np.searchsorted(self.number_columns, self.piece_columns)]
        pieces = self._ramps(features.take(self.piece_columns, axis=1)) - self._ramps(mean[None])
        pieces[np.isnan(pieces)] = 0
        return pieces

    def _ramps(self, values: np.ndarray) -> np.ndarray:
        """Each rises from 0 to 1 between its knots, and a column's last one goes on, slowly.

        If it did not, the ramps of evenly spaced values could add up to the number itself.
        """
        start, end = self.piece_knots.astype(np.float64)
        ramps = (values - start) / (end - start)
        is_last = np.diff(self.piece_columns, append=-1) != 0
        beyond = np.minimum(np.log(np.maximum(ramps[:, is_last], 1)), FAR)
        np.clip(ramps, 0, 1, out=ramps)
        ramps[:, is_last] += beyond
        return ramps

    def input_blocks(self, features: np.ndarray) -> Iterator[np.ndarray]:
        """`inputs`, a bounded number of rows at a time."""
        rows = max(1, BLOCK_CELLS // self.width)
        for first in range(0, len(features), rows):
            yield self.inputs(features[first : first + rows])

    def standard_target(self, target: np.ndarray) -> np.ndarray:
        return (target - self.target_scale[0]) / self.target_scale[1]

    def own_units(self, standard_target: np.ndarray) -> np.ndarray:
        return standard_target * self.target_scale[1] + self.target_scale[0]

    def arrays(self) -> Arrays:
        stored = fields(self) if len(self.piece_columns) else fields(self)[:-2]
        return {f"encoding.{part.name}": getattr(self, part.name) for part in stored}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        stored = fields(cls) if "encoding.piece_columns" in arrays else fields(cls)[:-2]
        return cls(*(arrays[f"encoding.{part.name}"] for part in stored))


def flags(features: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    """[rows, flags]: whether each of these columns holds its value, or for `GAP` none."""
    held = features.take(columns, axis=1)
    return np.where(values == GAP, np.isnan(held), held == values)


def output_width(schema: Schema) -> int:
    return len(schema.classes) or 1


def _tame(scores: np.ndarray) -> np.ndarray:
    """Put gaps at the mean. Let far scores grow only logarithmically, and to twice `FAR`."""
    scores[np.isnan(scores)] = 0
    is_far = np.abs(scores) > FAR
    far = scores[is_far]
    scores[is_far] = np.sign(far) * (FAR + np.minimum(np.log1p(np.abs(far) - FAR), FAR))
    return scores
