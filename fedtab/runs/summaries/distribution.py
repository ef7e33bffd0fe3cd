"""How a model's probabilities fall on rows whose truth is known: curves and counts of errors."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NotRequired, Self, TypedDict

import numpy as np

from fedtab import metrics
from fedtab.files import read_stored, write_json

FORMAT_VERSION = 1

Share = Literal["sensitivity", "specificity", "precision"]
# The cells [truth, flagged] that count for each share, and against it.
_CELLS = {
    "sensitivity": ((1, 1), (1, 0)),
    "specificity": ((0, 0), (0, 1)),
    "precision": ((1, 1), (0, 1)),
}
_Z = 1.959963984540054  # of a 95% interval


@dataclass(frozen=True)
class Confusion:
    """The rows, their weights and the squares of those, each by [truth, flagged]."""

    rows: np.ndarray
    weight: np.ndarray
    squared: np.ndarray

    @property
    def sensitivity(self) -> float:
        return self.share("sensitivity")

    @property
    def specificity(self) -> float:
        return self.share("specificity")

    @property
    def precision(self) -> float:
        return self.share("precision")

    def share(self, name: Share) -> float:
        """NaN if there are no rows to take it of."""
        right, wrong = (float(self.weight[cell]) for cell in _CELLS[name])
        return right / (right + wrong) if right + wrong else math.nan

    def scores(self) -> dict[str, float]:
        shares = self.sensitivity, self.specificity, self.precision
        return {name: s for name, s in zip(_CELLS, shares, strict=True) if not math.isnan(s)}

    def per_thousand(self) -> dict[str, float]:
        cleared, false, missed, caught = (1000 * self.weight / self.weight.sum()).ravel().tolist()
        return {"caught": caught, "missed": missed, "falsely_flagged": false, "cleared": cleared}

    def interval(self, name: Share) -> tuple[float, float]:
        """Wilson's 95% interval, for independent rows.

        Under weights, the number of rows is the smaller of two effective ones: Kish's, and that
        which gives the ratio's linearised variance.
        """
        if math.isnan(share := self.share(name)):
            return math.nan, math.nan
        total = sum(float(self.weight[cell]) for cell in _CELLS[name])
        right, wrong = (float(self.squared[cell]) / total**2 for cell in _CELLS[name])
        rows, variance = 1 / (right + wrong), right * (1 - share) ** 2 + wrong * share**2
        if variance:
            rows = min(rows, share * (1 - share) / variance)
        centre = (share + _Z**2 / (2 * rows)) / (1 + _Z**2 / rows)
        margin = _Z * math.sqrt(rows * share * (1 - share) + _Z**2 / 4) / (rows + _Z**2)
        return max(centre - margin, 0.0), min(centre + margin, 1.0)


class DistributionJson(TypedDict):
    probability: list[float]
    came_true: list[int]
    missed: list[int]
    weight: NotRequired[list[list[float]]]
    squared_weight: NotRequired[list[list[float]]]


@dataclass(frozen=True)
class Distribution:
    """The `forecasts` of some rows.

    probability: the distinct ones, or the middles of the occupied bins, in ascending order.
    rows, weight, squared: [2, probabilities], for the negative and the positive rows.
    """

    probability: np.ndarray
    rows: np.ndarray
    weight: np.ndarray
    squared: np.ndarray

    @classmethod
    def of_rows(
        cls, truth: np.ndarray, predicted: np.ndarray, weight: metrics.Weight = None
    ) -> Self:
        is_positive, probability = metrics.forecasts(truth, predicted)
        values, place = np.unique(probability, return_inverse=True)
        kinds = None, weight, None if weight is None else np.square(weight)
        return cls(values, *(metrics.tally(is_positive, place, len(values), w) for w in kinds))

    @classmethod
    def of_histograms(cls, rows: np.ndarray, *weighted: np.ndarray) -> Self:
        """From a `score_histogram` of the rows and, with weights, two more."""
        bins = np.flatnonzero(rows.any(axis=0))
        kinds = rows, *(weighted or (rows, rows))
        return cls(metrics.bin_probabilities(bins), *(kind[:, bins] for kind in kinds))

    @classmethod
    def from_json(cls, content: DistributionJson) -> Self:
        rows = np.array([content["missed"], content["came_true"]], np.int64)
        weighted = content.get("weight", rows), content.get("squared_weight", rows)
        return cls(np.array(content["probability"]), rows, *map(np.array, weighted))

    def to_json(self) -> DistributionJson:
        missed, came_true = self.rows.tolist()
        probability = self.probability.tolist()
        content = DistributionJson(probability=probability, came_true=came_true, missed=missed)
        if self.weight.dtype.kind == "f":
            content["weight"] = self.weight.tolist()
            content["squared_weight"] = self.squared.tolist()
        return content

    @property
    def prevalence(self) -> float:
        return float(self.weight[1].sum() / self.weight.sum())

    def confusion(self, threshold: float | None) -> Confusion:
        """A row is flagged from the threshold on. Without one, if it is more likely than not."""
        is_flagged = self.probability > 0.5 if threshold is None else self.probability >= threshold
        sides = np.column_stack([~is_flagged, is_flagged])
        return Confusion(self.rows @ sides, self.weight @ sides, self.squared @ sides)

    def flagged(self) -> np.ndarray:
        """The weight that is flagged with each probability as the threshold: [2, probabilities]."""
        return self.weight[:, ::-1].cumsum(axis=1)[:, ::-1].astype(np.float64)

    def roc(self) -> tuple[np.ndarray, np.ndarray]:
        """The false-positive rate and the sensitivity, from (0, 0) to (1, 1)."""
        flagged = np.pad(self.flagged()[:, ::-1], ((0, 0), (1, 0)))
        with np.errstate(invalid="ignore"):
            false_rate, sensitivity = flagged / flagged[:, -1:]
        return false_rate, sensitivity

    def precision_recall(self) -> tuple[np.ndarray, np.ndarray]:
        """The recall, ascending, and the precision."""
        false, true = self.flagged()[:, ::-1]
        with np.errstate(invalid="ignore"):
            return true / true[-1], true / (true + false)

    def net_benefit(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the model, and of flagging every row (Vickers and Elkin 2006)."""
        thresholds = np.asarray(thresholds, np.float64)
        flagged = np.pad(self.flagged(), ((0, 0), (0, 1))) / self.weight.sum()
        false, true = flagged[:, np.searchsorted(self.probability, thresholds)]
        odds = thresholds / (1 - thresholds)
        return true - odds * false, self.prevalence - odds * (1 - self.prevalence)

    def calibration(self, bins: int = 10) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean probability, the observed share and the rows, in bins of about equal weight."""
        weight = self.weight.sum(axis=0)
        place = ((weight.cumsum() - weight / 2) / weight.sum() * bins).astype(np.intp)
        kinds = weight, weight * self.probability, self.weight[1], self.rows.sum(axis=0)
        sums = np.stack([np.bincount(place, kind) for kind in kinds])
        total, predicted, observed, rows = sums[:, sums[0] > 0]
        return predicted / total, observed / total, rows.astype(np.int64)


def write_distribution(path: Path, distribution: Distribution) -> None:
    write_json(path, {"format_version": FORMAT_VERSION, **distribution.to_json()})


def read_distribution(path: Path) -> Distribution:
    return Distribution.from_json(read_stored(path, FORMAT_VERSION, DistributionJson))
