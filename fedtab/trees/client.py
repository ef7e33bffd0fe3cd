"""Client code that all tree models share: the counts and sums that clients report about rows."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

import numpy as np

from fedtab.features.cuts import fixed_weights
from fedtab.features.value_counts import ValueCounts, train_values, train_weights
from fedtab.federation.client import Cohort, Operations, Shard, Terms
from fedtab.federation.learner import Arrays
from fedtab.federation.prepared import key_of
from fedtab.federation.validation import is_right, row_losses
from fedtab.trees.binning import Binning
from fedtab.trees.objective import Objective
from fedtab.trees.sums import EXPONENTS, LOWEST_EXPONENT, sum_in_limbs, weighted_limbs


class TreeClient(ValueCounts):
    """Answers the questions of `fedtab.trees.server`, which come before the first tree."""

    operations: ClassVar[Operations] = {
        **ValueCounts.operations,
        "count_rows": "sum",
        "count_classes": "sum",
        "count_exponents": "sum",
        "sum_powers": "sum",
        "count_categories": "sum",
        "use_bins": "nothing",
    }

    def __init__(self, cohort: Cohort, is_masked: bool = False) -> None:
        super().__init__(cohort)
        self.is_masked = is_masked

    def count_rows(self) -> Terms:
        """Their number. If they have weights, also the sum of those, each rounded up."""
        if not self.schema.weight:
            return self.by_group(np.array([len(target)]) for target in self._train_targets())
        weights = (fixed_weights(train_weights(group), 0) for group in self.groups)
        return self.by_group(np.array([len(own), own.sum()]) for own in weights)

    def count_classes(self, shift: int | None = None) -> Terms:
        """shift: to sum `fixed_weights` instead. For that, a regression has one class."""
        classes = len(self.schema.classes)
        return self.by_group(
            _count(target if classes else np.zeros(len(target), int), classes or 1, group, shift)
            for target, group in zip(self._train_targets(), self.groups, strict=True)
        )

    def count_exponents(self, centre: np.ndarray) -> Terms:
        """Count the target's distances from `centre`, other than zero, by binary exponent."""
        self._centre = float(centre)
        exponents = (np.frexp(t[t != centre] - centre)[1] for t in self._train_targets())
        return self.by_group(
            np.bincount(own - LOWEST_EXPONENT, minlength=EXPONENTS) for own in exponents
        )

    def sum_powers(self, exponent: np.ndarray, power: int) -> Terms:
        """Sum ((target - centre) / 2**exponent) ** power in limbs, for the latest centre.

        If rows have weights, a second row has the sum of those.
        """

        def limbs(target: np.ndarray, group: Sequence[Shard]) -> np.ndarray:
            powers = np.ldexp(target - self._centre, -int(exponent)) ** power
            if not self.schema.weight:
                return sum_in_limbs(powers)[None]
            weight = train_weights(group)
            return np.stack([weighted_limbs(own, weight) for own in (powers, np.ones(len(weight)))])

        return self.by_group(map(limbs, self._train_targets(), self.groups))

    def count_categories(self, columns: list[int], shift: int | None = None) -> Terms:
        """Of each column's gaps and categories, end to end. shift: as for `count_classes`."""

        def counts(group: Sequence[Shard], column: int) -> np.ndarray:
            codes = np.nan_to_num(train_values(group, column), nan=-1).astype(np.intp) + 1
            return _count(
                codes, len(self.schema.columns[column].categories or ()) + 1, group, shift
            )

        return self.by_group(
            np.concatenate([counts(group, column) for column in columns]) for group in self.groups
        )

    def use_bins(self, agreed: Arrays) -> None:
        self.close_columns()
        objective = Objective.from_arrays(agreed, self.schema.task)
        self.prepare(Binning.from_arrays(agreed, self.schema), objective)

    def prepare(self, binning: Binning, objective: Objective) -> None:
        """Get ready to grow trees."""

    def _train_targets(self) -> Iterable[np.ndarray]:
        return (np.concatenate([shard.train.target for shard in group]) for group in self.groups)


def _count(codes: np.ndarray, size: int, group: Sequence[Shard], shift: int | None) -> np.ndarray:
    weights = None if shift is None else fixed_weights(train_weights(group), shift)
    return np.bincount(codes, weights, size).astype(np.int64)


def bin_rows(group: Sequence[Shard], binning: Binning) -> tuple[np.ndarray, np.ndarray]:
    """The bins of a group's training rows, and of its validation rows."""

    def apply() -> tuple[np.ndarray, np.ndarray]:
        train = binning.apply(*(shard.train.features for shard in group))
        return train, binning.apply(*(shard.valid.features for shard in group))

    return group[0].prepared.once("bins", (len(group), key_of(binning.arrays())), apply)


class Targets:
    """A group's targets, once their scale is agreed. weight: of the training rows, if any."""

    def __init__(self, group: Sequence[Shard], objective: Objective) -> None:
        self.objective = objective
        self.train = objective.encode(np.concatenate([shard.train.target for shard in group]))
        self.valid = objective.encode(np.concatenate([shard.valid.target for shard in group]))
        self.row_id = np.concatenate([shard.train.row_id for shard in group])
        self.weight, self._valid_weight = None, None
        if objective.weighted:
            self.weight = train_weights(group)
            self._valid_weight = np.concatenate([shard.valid.weights for shard in group])

    def sum_validation(self, margins: np.ndarray) -> np.ndarray:
        """Report the validation rows, those classified correctly, and their loss in limbs.

        With weights, each of the three is a row of limbs.
        """
        objective = self.objective
        if len(objective.counts) == 1 and not objective.is_regression:
            margins = np.full_like(margins, -np.inf)  # the log-odds of a second class
        losses, is_hit = row_losses(objective.task, margins, self.valid), np.zeros(len(self.valid))
        if not objective.is_regression:
            is_hit = is_right(margins, self.valid)
        if self._valid_weight is None:
            return np.array(
                [len(losses), np.count_nonzero(is_hit), *sum_in_limbs(losses)], np.int64
            )
        terms = np.ones(len(losses)), is_hit.astype(np.float64), losses
        return np.stack([weighted_limbs(own, self._valid_weight) for own in terms])
