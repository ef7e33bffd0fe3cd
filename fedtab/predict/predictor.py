"""What `fedtab.load_model` returns."""

import re
import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fedtab.errors import FedtabError
from fedtab.predict.scorer import PREDICTION, Scored, Scorer

_WHOLE = "-?(0|[1-9][0-9]{0,14})"


class Predictor:
    """A run's model, with its preprocessing.

    columns: those that a table must have.
    classes: the labels; none for a regression.
    sites: those that have a model of their own; none for a global model.
    """

    def __init__(self, run: str | PathLike[str]) -> None:
        self._folder = Path(run)
        self._scorer = Scorer(self._folder)
        self.columns = [column.name for column in self._scorer.schema.columns]
        self.classes = _typed(self._scorer.schema.classes)
        self.sites = list(self._scorer.sites.clients() if self._scorer.sites else ())

    def __repr__(self) -> str:
        return f"fedtab.load_model({str(self._folder)!r})"

    def predict(
        self,
        frame: pd.DataFrame,
        site: str | int | None = None,
        *,
        allow_unknown_sites: bool = False,
    ) -> pd.Series:
        """Each row's most likely label, or its value.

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
        return pd.DataFrame(scored.predicted, frame.index, self.classes)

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
