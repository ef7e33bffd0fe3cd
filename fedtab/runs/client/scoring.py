"""Scoring a trained model on a client's own rows. It answers `fedtab.runs.server.scoring`.

This is the only code that uses test rows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fedtab import metrics
from fedtab.data.schema import Rows
from fedtab.federation.client import Client, Operations, Terms
from fedtab.runs.client.serving import Serving
from fedtab.runs.decision import Decision, Recalibration
from fedtab.runs.serving import is_served
from fedtab.runs.summaries import drift
from fedtab.runs.summaries.subgroups import are_shown

Where = Mapping[str, Sequence[int]]

_SUMMARISED_CELLS, _FEWEST_SUMMARISED_ROWS = 2_000_000, 2_000
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Staged:
    """The rows that have a model, with each one's prediction and client."""

    rows: Rows
    predicted: np.ndarray
    owner: np.ndarray


class Scorer(Client):
    """Its operations are on the rows that were staged last. Only a simulation lets those out.

    fewest_rows: set by a real site whose sums have no masks, to leave out its small subgroups.
    """

    operations: ClassVar[Operations] = {
        "stage_rows": "nothing",
        "recalibrate": "nothing",
        "count_predicted": "sum",
        "sum_staged_errors": "sum",
        "sum_staged_weights": "sum",
        "sum_staged_targets": "sum",
        "count_staged_classes": "sum",
        "count_scores": "sum",
        "count_subgroup": "sum",
        "own_scores": "each",
        "own_valid_scores": "each",
        "staged_predictions": "rows",
        "count_training_values": "sum",
        "sum_training_values": "sum",
    }

    def __init__(self, serving: Serving, read_test: Callable[[], tuple[Rows, np.ndarray]]) -> None:
        super().__init__(serving.cohort)
        self._serving, self._read_test = serving, read_test
        self._decision, self.fewest_rows = Decision(), 0
        self._staged: Staged | None = None

    def stage_rows(self, part: str) -> None:
        self._rows, self._dealt = self._read_test() if part == "test" else self._valid_rows()
        self._owner, self._staged = self._dealt, None
        if not (has_model := is_served(self._serving.model, self._dealt)).all():
            self._rows, self._owner = self._rows.take(has_model), self._dealt[has_model]
        self._serving.stage(self._rows.features, self._owner)

    @property
    def staged(self) -> Staged:
        if self._staged is None:
            predicted = self._decision.recalibrated(self._serving.predicted())
            self._staged = Staged(self._rows, predicted, self._owner)
        return self._staged

    def members(self, where: Where) -> np.ndarray:
        """Which staged rows meet all these conditions. subgroup: a `Subgroup.place`."""
        is_member = np.ones(len(self._rows), bool)
        if "subgroup" in where:
            column, code = where["subgroup"]
            is_member &= (self._codes(column) == code) & (self._counts(column)[code] > 0)
        if "without_blocks" in where and self._rows.block is not None:
            is_member &= ~np.isin(self._rows.block, where["without_blocks"])
        return is_member

    def recalibrate(self, intercept: float, slope: float) -> None:
        self._decision = Decision(Recalibration(float(intercept), float(slope)))
        if staged := self._staged:
            self._staged = replace(staged, predicted=self._decision.recalibrated(staged.predicted))

    def count_predicted(self) -> Terms:
        """The rows with a model, those without, and the numbers that are not finite."""
        rows, not_finite = len(self._rows), np.count_nonzero(~np.isfinite(self.staged.predicted))
        return np.array([rows, len(self._dealt) - rows, not_finite])

    def sum_staged_errors(self, where: Where) -> Terms:
        with np.errstate(all="ignore"):
            return metrics.error_sums(*self._scored(self.members(where)))

    def sum_staged_weights(self, where: Where) -> Terms:
        weight = self._rows.weights[self.members(where)]
        return np.array([weight.sum(), np.square(weight).sum()])

    def sum_staged_targets(self, centre: float, where: Where) -> Terms:
        """The weighted `moments`."""
        is_member = self.members(where)
        distance, weight = self._rows.target[is_member] - centre, self._rows.weights[is_member]
        return np.array([(weight * distance**power).sum() for power in range(3)])

    def count_staged_classes(self, where: Where) -> Terms:
        return metrics.class_counts(*self._scored(self.members(where)))

    def count_scores(self, where: Where, label: int | None, units: Sequence[float]) -> Terms:
        """Histograms of one class's probability, or without a label of the `forecasts`.

        The first counts rows. With weights, two more count them and their squares in these units.
        """
        truth, predicted, weight = self._scored(self.members(where))
        if label is None:
            given = metrics.forecasts(truth, predicted)
        else:
            given = truth == label, predicted[:, label]
        terms: list[metrics.Weight] = [None]
        if weight is not None:
            terms += [np.rint(weight**power / unit) for power, unit in enumerate(units, 1)]
        return np.stack([metrics.score_histogram(*given, term) for term in terms]).astype(np.int64)

    def count_subgroup(self, column: int) -> Terms:
        return self._counts(column)

    def own_scores(self, client: int) -> dict[str, float]:
        own = np.flatnonzero(self._owner == client)
        scores = metrics.score(*self._scored(own)) if len(own) else {}
        return {"test_rows": int(np.count_nonzero(self._dealt == client)), **scores}

    def own_valid_scores(self, client: int) -> dict[str, float]:
        scores: dict[str, float] = {"valid_rows": int(np.count_nonzero(self._dealt == client))}
        if len(own := np.flatnonzero(self._owner == client)):
            weight, loss, *_ = metrics.error_sums(*self._scored(own)).tolist()
            scores["mse" if self.schema.task == "regression" else "log_loss"] = loss / weight
        return scores

    def staged_predictions(self, where: Where) -> tuple[Rows, np.ndarray]:
        is_member = self.members(where)
        rows = self._rows if is_member.all() else self._rows.take(is_member)
        return rows, self.staged.predicted[is_member]

    def count_training_values(self) -> Terms:
        return drift.count_values(self._training_sample(), self.schema)

    def sum_training_values(self) -> Terms:
        return drift.sum_values(self._training_sample())

    def _training_sample(self) -> np.ndarray:
        """A site takes all its rows. A simulation saves time on a large table."""
        parts = [shard.train for shard in self.cohort.shards]
        if len(self.cohort.numbers) < self.cohort.clients:
            return parts[0].features
        wanted = max(_SUMMARISED_CELLS // len(self.schema.columns), _FEWEST_SUMMARISED_ROWS)
        share = wanted / max(sum(map(len, parts)), 1)
        # Fibonacci hashing of the row's id draws the same rows for every partition.
        return np.concatenate([p.features[p.row_id * _GOLDEN % 1 < share] for p in parts])

    def _valid_rows(self) -> tuple[Rows, np.ndarray]:
        parts = [shard.valid for shard in self.cohort.shards]
        # As with its test rows, a vertical partition's rows all count as the label holder's.
        owners = [0] if self.cohort.holdings else self.cohort.numbers
        return Rows.joined(parts), np.repeat(owners, [len(part) for part in parts])

    def _scored(self, index: np.ndarray) -> tuple[np.ndarray, np.ndarray, metrics.Weight]:
        """As `metrics.score` takes them."""
        weight = self._rows.weight
        given = self._rows.target[index], self.staged.predicted[index]
        return *given, None if weight is None else weight[index]

    def _codes(self, column: int) -> np.ndarray:
        assert self._rows.subgroups is not None
        return self._rows.subgroups[:, column]

    def _counts(self, column: int) -> np.ndarray:
        """The rows with each level, and then with a gap. A group that is left out has none."""
        groups = len(self.schema.subgroups[column].levels) + 1
        counts = np.bincount(self._codes(column) % groups, minlength=groups)
        return counts * are_shown(counts, self.fewest_rows)
