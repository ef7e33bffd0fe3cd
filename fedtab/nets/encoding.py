"""From a table's columns to a network's inputs, and from its outputs back to the target."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from fedtab.data.schema import Schema
from fedtab.federation.learner import Arrays, Federation
from fedtab.nets.moments import BLOCK_CELLS, FAR, moments, robust_moments

MOST_CATEGORIES = 100  # per column; the rarer ones share the all-zero code
_GAP = -1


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
            self.flag_values == _GAP, np.isnan(values), values == self.flag_values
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


def agree_on_encoding(federation: Federation) -> Encoding:
    """Derive the encoding from sums over the training rows, and send it to the clients."""
    schema, channel = federation.schema, federation.channel
    tables = [client.train.features for client in federation.clients]
    rows = channel.sum(np.array([len(table)]) for table in tables)[0]

    numeric = np.flatnonzero([not column.is_categorical for column in schema.columns])
    count, mean, deviation = robust_moments(tables, numeric, channel)
    flags = [(column, _GAP) for column in numeric[(count > 0) & (count < rows)]]
    for index, column in enumerate(schema.columns):
        if column.categories is not None:
            size = len(column.categories)
            counts = channel.sum(_count_values(table[:, index], size) for table in tables)
            flags += [(index, value) for value in _commonest_values(counts)]

    target_scale = np.array([0.0, 1.0])
    if schema.task == "regression":
        targets = [client.train.target[:, None] for client in federation.clients]
        _, target_mean, target_deviation = moments(targets, np.array([0]), channel)
        target_scale = np.array([target_mean[0], target_deviation[0] or 1.0])

    varies = deviation > 0
    flag_columns, flag_values = np.array(flags, np.int64).reshape(-1, 2).T.copy()
    parts = numeric[varies], mean[varies], deviation[varies], flag_columns, flag_values
    return Encoding(*map(channel.broadcast, (*parts, target_scale)))


def _count_values(column: np.ndarray, categories: int) -> np.ndarray:
    """Count the gaps, then each category."""
    values = np.nan_to_num(column, nan=_GAP).astype(np.int64)
    return np.bincount(values - _GAP, minlength=categories + 1)


def _commonest_values(counts: np.ndarray) -> np.ndarray:
    commonest = np.sort(np.argsort(-counts, kind="stable")[:MOST_CATEGORIES])
    informative = (counts[commonest] > 0) & (counts[commonest] < counts.sum())
    return commonest[informative] + _GAP


def _tame(scores: np.ndarray) -> np.ndarray:
    """Put gaps at the mean. Let far scores grow only logarithmically, and to twice `FAR`."""
    scores[np.isnan(scores)] = 0
    is_far = np.abs(scores) > FAR
    far = scores[is_far]
    scores[is_far] = np.sign(far) * (FAR + np.minimum(np.log1p(np.abs(far) - FAR), FAR))
    return scores
