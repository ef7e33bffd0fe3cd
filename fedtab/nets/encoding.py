"""From a table's columns to a network's inputs, and from its outputs back to the target."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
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
    """The inputs are the standardised numbers, then the flags. Constant columns give neither.

    number_columns, mean, deviation: [numbers].
    flag_columns, flag_values: [flags]. A flag is 1 where its column holds its category, or, for
        the value -1, a gap.
    target_scale: the target's mean and deviation; 0 and 1 for classes.
    """

    number_columns: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    flag_columns: np.ndarray
    flag_values: np.ndarray
    target_scale: np.ndarray

    @property
    def sources(self) -> np.ndarray:
        """The column behind each input. If all are constant there is one input, always 0."""
        columns = np.concatenate([self.number_columns, self.flag_columns])
        return columns if columns.size else np.zeros(1, np.int64)

    @property
    def width(self) -> int:
        return len(self.sources)

    def inputs(self, features: np.ndarray) -> np.ndarray:
        """Map `Rows.features` to float32 [rows, width]."""
        inputs = np.zeros((len(features), self.width), np.float32)
        numbers, flags = len(self.number_columns), len(self.flag_columns)
        values = features.take(self.number_columns, axis=1)
        inputs[:, :numbers] = _tame((values - self.mean) / self.deviation)
        values = features.take(self.flag_columns, axis=1)
        inputs[:, numbers : numbers + flags] = np.where(
            self.flag_values == GAP, np.isnan(values), values == self.flag_values
        )
        return inputs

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
        return {f"encoding.{field.name}": getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(*(arrays[f"encoding.{field.name}"] for field in fields(cls)))


def output_width(schema: Schema) -> int:
    return len(schema.classes) or 1


def _tame(scores: np.ndarray) -> np.ndarray:
    """Put gaps at the mean. Let far scores grow only logarithmically, and to twice `FAR`."""
    scores[np.isnan(scores)] = 0
    is_far = np.abs(scores) > FAR
    far = scores[is_far]
    scores[is_far] = np.sign(far) * (FAR + np.minimum(np.log1p(np.abs(far) - FAR), FAR))
    return scores
