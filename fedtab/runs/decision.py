"""From a model's probabilities to a decision: recalibration, and then the threshold.

Both are for two classes, of which the second is the positive one. model.json holds them.
"""

from dataclasses import asdict, dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np

from fedtab import metrics
from fedtab.data.schema import Schema
from fedtab.errors import FedtabError
from fedtab.files import damaged, read_stored, read_versioned, write_json
from fedtab.runs.folder import DESCRIPTION, MODEL_VERSION
from fedtab.runs.summaries.distribution import Distribution
from fedtab.settings.decisions import ThresholdRule

_ROUNDING = 1e-12  # 9 of 10 rows reach a share of 0.9


@dataclass(frozen=True)
class Recalibration:
    """A line through the log-odds. Its slope is positive, so rows keep their order."""

    intercept: float
    slope: float

    def apply(self, predicted: np.ndarray) -> np.ndarray:
        margin = self.intercept + self.slope * metrics.log_odds(predicted[:, 1])
        return np.column_stack([metrics.logistic(-margin), metrics.logistic(margin)])


@dataclass(frozen=True)
class Decision:
    """threshold: the least probability, after recalibration, that gives the positive class.
    note: what a user of the threshold should know, or why the study's rule gave none.
    """

    recalibration: Recalibration | None = None
    threshold: float | None = None
    note: str = ""

    def with_threshold(self, threshold: Any, schema: Schema) -> "Decision":
        """With a probability of the user's own."""
        if len(schema.classes) != 2:
            has = f"has {len(schema.classes)}" if schema.classes else "is a quantity"
            raise FedtabError(f"A threshold needs two classes, but '{schema.target}' {has}.")
        if not isinstance(threshold, Real) or not 0 < float(threshold) < 1:
            raise FedtabError(f"The threshold {threshold!r} should be a number between 0 and 1.")
        return Decision(self.recalibration, float(threshold))

    def recalibrated(self, predicted: np.ndarray) -> np.ndarray:
        return self.recalibration.apply(predicted) if self.recalibration else predicted

    def choices(self, recalibrated: np.ndarray) -> np.ndarray:
        """Each row's class. Without a threshold, it is the most likely one."""
        if self.threshold is None:
            return recalibrated.argmax(axis=1)
        return (recalibrated[:, 1] >= self.threshold).astype(np.intp)


def choose_threshold(rule: ThresholdRule, valid: Distribution) -> float:
    """The lower edge of a bin of this histogram, so that counts in bins are exact at it.

    A sensitivity gets the highest threshold that reaches it, and a specificity the lowest.
    `balanced` has the greatest sum of the two (Youden's index). Both classes must have rows.
    """
    flagged = valid.flagged()
    false_rate, sensitivity = flagged / flagged[:, :1]
    if not isinstance(rule, dict):
        place = int(np.argmax(sensitivity - false_rate))
    elif "sensitivity" in rule:
        place = int(np.flatnonzero(sensitivity >= rule["sensitivity"] - _ROUNDING)[-1])
    else:
        # The last bin that must stay unflagged. Any higher threshold would only miss more.
        last = np.flatnonzero(1 - false_rate < rule["specificity"] - _ROUNDING).max(initial=0)
        above = metrics.score_bins(valid.probability[[last]]) + 1
        return metrics.lower_edge(metrics.bin_probabilities(above)[0])
    return metrics.lower_edge(valid.probability[place])


class StoredThreshold(TypedDict):
    rule: Any
    positive: str
    probability: float | None  # None if the rule could not be followed
    note: str


class _Keys(TypedDict):
    recalibration: NotRequired[Recalibration]
    threshold: NotRequired[StoredThreshold]


def read_decision(folder: Path) -> Decision:
    stored = read_stored(folder / DESCRIPTION, MODEL_VERSION, _Keys)
    decision = Decision(stored.get("recalibration"))
    if own := stored.get("threshold"):
        if not 0 <= (own["probability"] or 0) <= 1:
            raise damaged(folder / DESCRIPTION, ": its threshold is no probability")
        return replace(decision, threshold=own["probability"], note=own["note"])
    return decision


def store_recalibration(folder: Path, recalibration: Recalibration) -> None:
    amend_description(folder, recalibration=asdict(recalibration))


def copy_decision(source: Path, folder: Path) -> None:
    """Give the model in `folder` all that was added to the one in `source` after its training."""
    stored = read_versioned(source / DESCRIPTION, MODEL_VERSION)
    keys = "recalibration", "threshold", "training_columns"
    amend_description(folder, **{key: stored.get(key) for key in keys})


def amend_description(folder: Path, **keys: Any) -> None:
    """Set some keys of model.json, and remove those that are None. Write only a change."""
    stored = read_versioned(folder / DESCRIPTION, MODEL_VERSION)
    amended = {k: v for k, v in (stored | keys).items() if v is not None or k not in keys}
    if amended != stored:
        write_json(folder / DESCRIPTION, amended)
