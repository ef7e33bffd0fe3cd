"""Client code that all tree models share: the counts and sums that clients report about rows."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

import numpy as np

from fedtab.features.value_counts import ValueCounts, present_values
from fedtab.federation.client import Cohort, Operations, Shard, Terms
from fedtab.federation.learner import Arrays
from fedtab.federation.prepared import key_of
from fedtab.federation.validation import is_right, row_losses
from fedtab.trees.binning import Binning
from fedtab.trees.objective import Objective
from fedtab.trees.sums import EXPONENTS, LOWEST_EXPONENT, sum_in_limbs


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
        return self.by_group(np.array([len(target)]) for target in self._train_targets())

    def count_classes(self) -> Terms:
        classes = len(self.schema.classes)
        return self.by_group(
            np.bincount(target, minlength=classes) for target in self._train_targets()
        )

    def count_exponents(self, centre: np.ndarray) -> Terms:
        """Count the target's distances from `centre`, other than zero, by binary exponent."""
        self._centre = float(centre)
        exponents = (np.frexp(t[t != centre] - centre)[1] for t in self._train_targets())
        return self.by_group(
            np.bincount(own - LOWEST_EXPONENT, minlength=EXPONENTS) for own in exponents
        )

    def sum_powers(self, exponent: np.ndarray, power: int) -> Terms:
        """Sum ((target - centre) / 2**exponent) ** power in limbs, for the latest centre."""
        scaled = (
            np.ldexp(target - self._centre, -int(exponent)) for target in self._train_targets()
        )
        return self.by_group(sum_in_limbs(own**power) for own in scaled)

    def count_categories(self, columns: list[int]) -> Terms:
        """The counts of all these columns, end to end."""
        sizes = [len(self.schema.columns[column].categories or ()) for column in columns]

        def counts(group: Sequence[Shard]) -> np.ndarray:
            codes = (present_values(group, column).astype(np.intp) for column in columns)
            pairs = zip(codes, sizes, strict=True)
            return np.concatenate([np.bincount(own, minlength=size) for own, size in pairs])

        return self.by_group(map(counts, self.groups))

    def use_bins(self, agreed: Arrays) -> None:
        self.close_columns()
        objective = Objective.from_arrays(agreed, self.schema.task)
        self.prepare(Binning.from_arrays(agreed, self.schema), objective)

    def prepare(self, binning: Binning, objective: Objective) -> None:
        """Get ready to grow trees."""

    def _train_targets(self) -> Iterable[np.ndarray]:
        return (np.concatenate([shard.train.target for shard in group]) for group in self.groups)


def bin_rows(group: Sequence[Shard], binning: Binning) -> tuple[np.ndarray, np.ndarray]:
    """The bins of a group's training rows, and of its validation rows."""

    def apply() -> tuple[np.ndarray, np.ndarray]:
        train = binning.apply(*(shard.train.features for shard in group))
        return train, binning.apply(*(shard.valid.features for shard in group))

    return group[0].prepared.once("bins", (len(group), key_of(binning.arrays())), apply)


class Targets:
    """A group's targets, once their scale is agreed."""

    def __init__(self, group: Sequence[Shard], objective: Objective) -> None:
        self.objective = objective
        self.train = objective.encode(np.concatenate([shard.train.target for shard in group]))
        self.valid = objective.encode(np.concatenate([shard.valid.target for shard in group]))
        self.row_id = np.concatenate([shard.train.row_id for shard in group])
        self._valid_weight = None
        if group[0].valid.weight is not None:
            self._valid_weight = np.concatenate([shard.valid.weights for shard in group])

    def sum_validation(self, margins: np.ndarray) -> np.ndarray:
        """Report the validation rows, those classified correctly, and their loss in limbs.

        With weights, the limbs of the weighted loss, the weights and the weighted hits follow.
        """
        objective = self.objective
        if len(objective.counts) == 1 and not objective.is_regression:
            margins = np.full_like(margins, -np.inf)  # the log-odds of a second class
        hits = False if objective.is_regression else is_right(margins, self.valid)
        terms = [row_losses(objective.task, margins, self.valid)]
        if (weight := self._valid_weight) is not None:
            terms = [weight * terms[0], weight, weight * hits]
        counts = [len(self.valid), np.count_nonzero(hits)]
        return np.concatenate([counts, *map(sum_in_limbs, terms)], dtype=np.int64)
