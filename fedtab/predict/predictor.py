"""What `fedtab.load_model` returns."""

import re
import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from fedtab.errors import FedtabError
from fedtab.predict.scorer import PREDICTION, Scored, Scorer

_WHOLE = "-?(0|[1-9][0-9]{0,14})"


class Probabilities(pd.DataFrame):
    """A frame with a column for each class, which scikit-learn can also index as an array.

    `frame[:, k]` is then the probability of `Predictor.classes_[k]`.
    """

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple) and len(key) == 2 and isinstance(key[0], slice):
            return self.sort_index(axis="columns").to_numpy()[key]
        return super().__getitem__(key)


class Predictor:
    """A run's model, with its preprocessing. To scikit-learn it is a fitted estimator.

    columns: those that a table must have.
    classes: the labels; none for a regression.
    sites: those that have a model of their own; none for a global model.
    positive: the second of two classes, and otherwise None.
    """

    def __init__(self, run: str | PathLike[str], threshold: float | None = None) -> None:
        self._folder = Path(run)
        self._scorer = Scorer(self._folder, threshold)
        self.columns = [column.name for column in self._scorer.schema.columns]
        self.classes = _typed(self._scorer.schema.classes)
        self.sites = list(self._scorer.sites.clients() if self._scorer.sites else ())
        self.positive = self.classes[1] if len(self.classes) == 2 else None
        self.feature_names_in_ = np.array(self.columns, object)
        self.n_features_in_ = len(self.columns)

    @property
    def threshold(self) -> float | None:
        """The least probability at which `predict` gives the `positive` class, if one is set."""
        return self._scorer.decision.threshold

    @property
    def classes_(self) -> np.ndarray:
        """The `classes` in sorted order, as scikit-learn's scores expect them."""
        if not self.classes:
            raise AttributeError("A regression has no classes.")
        if len(self.classes) > 2 and sorted(self.classes) != self.classes:
            warnings.warn(
                "This model's classes are not in sorted order, so scikit-learn's scorers would mix "
                "up its probabilities. Score `predict_proba(frame)[model.classes_]` yourself.",
                stacklevel=2,
            )
        return np.array(sorted(self.classes))

    def __repr__(self) -> str:
        return f"fedtab.load_model({str(self._folder)!r})"

    def predict(
        self,
        frame: pd.DataFrame,
        site: str | int | None = None,
        *,
        allow_unknown_sites: bool = False,
    ) -> pd.Series:
        """Each row's value, or its label: by the `threshold`, or else the most likely one.

        site: one for all rows.
        allow_unknown_sites: give a gap, not an error, for a row whose site has no model.
        """
        scored = self._scored(frame, site, allow_unknown_sites)
        is_class = self._scorer.schema.task == "classification"
        predicted = scored.labels(self.classes).array if is_class else scored.predicted
        return pd.Series(predicted, frame.index, name=PREDICTION)

    def predict_proba(
        self,
        frame: pd.DataFrame,
        site: str | int | None = None,
        *,
        allow_unknown_sites: bool = False,
    ) -> pd.DataFrame:
        """Each row's probabilities, with a column for each of the `classes`."""
        if self._scorer.schema.task == "regression":
            raise FedtabError(
                f"This model predicts the quantity '{self._scorer.schema.target}', so it has no "
                "probabilities. Use `predict`."
            )
        scored = self._scored(frame, site, allow_unknown_sites)
        return Probabilities(scored.predicted, frame.index, self.classes)

    def score(self, frame: pd.DataFrame, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`, or its R²."""
        from sklearn.metrics import accuracy_score, r2_score  # slow to load

        measure = accuracy_score if self.classes else r2_score
        return float(measure(y, self.predict(frame), sample_weight=sample_weight))

    def fit(self, *arguments: Any, **options: Any) -> NoReturn:
        """scikit-learn knows an estimator by this method."""
        raise FedtabError("A stored model cannot be fitted again here. Use `fedtab refit`.")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier" if self.classes else "regressor",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags() if self.classes else None,
            regressor_tags=None if self.classes else RegressorTags(),
            input_tags=InputTags(allow_nan=True, categorical=True, string=True),
        )

    def _scored(self, frame: pd.DataFrame, site: str | int | None, allow_unknown: bool) -> Scored:
        if not isinstance(frame, pd.DataFrame):
            raise FedtabError(
                "Columns are matched by name, so give a pandas DataFrame, not a value of type "
                f"{type(frame).__name__}."
            )
        scored = self._scorer.score(frame, None if site is None else str(site), {}, allow_unknown)
        for warning in scored.warnings:
            warnings.warn(warning, stacklevel=3)
        return scored


def _typed(labels: Sequence[str]) -> list[Any]:
    """Numbers and truth values as such, to equal those in the user's frame. 01 stays text."""
    for pattern, kind in ((_WHOLE, int), (rf"{_WHOLE}(\.[0-9]*[1-9])?", float)):
        if all(re.fullmatch(pattern, label) for label in labels):
            numbers = [*map(kind, labels)]
            return numbers if len(set(numbers)) == len(labels) else list(labels)
    if sorted(label.lower() for label in labels) == ["false", "true"]:
        return [label.lower() == "true" for label in labels]
    return list(labels)
