"""A party's part in predicting new rows jointly. The label holder alone gets the result."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from fedtab.errors import FedtabError
from fedtab.federation.client import Client, Cohort, Operations, Terms
from fedtab.predict.scored_file import write_predictions_by_id
from fedtab.runs.client.serving import Serving, serving_parts
from fedtab.runs.decision import Decision, Recalibration
from fedtab.settings.base import ModelSettings
from fedtab.sites.site.holdings import OwnRows

PREDICTIONS = "predictions.csv"


class NewRows(Client):
    operations: ClassVar[Operations] = {"stage_new_rows": "nothing", "write_predictions": "sum"}

    def __init__(
        self, serving: Serving, own: OwnRows, output: Path, say: Callable[[str], None]
    ) -> None:
        super().__init__(serving.cohort)
        self._serving, self._own, self._output, self._say = serving, own, output, say

    def stage_new_rows(self) -> None:
        features = self._own.file.encode(self.schema, self._own.columns)
        self._serving.stage(features, np.zeros(len(features)))

    def write_predictions(self, line: list[float] | None, threshold: float | None) -> Terms:
        """In the order of the label holder's file. Return their number."""
        file, order = self._own.file, np.argsort(self._own.position)
        ids = pd.DataFrame({file.spec["id_column"]: np.array(file.ids())[order]})
        decision = Decision(Recalibration(*line) if line else None, threshold)
        predicted = self._serving.predicted()[order]
        write_predictions_by_id(ids, predicted, self.schema, decision, self._output)
        self._say(f"Wrote {len(ids):,} predictions to {self._output}.")
        return np.array([len(ids)])


def prediction_parts(
    own: OwnRows, settings: ModelSettings, folder: Path | None, say: Callable[[str], None]
) -> list[Client]:
    if folder is None or own.columns is None:
        raise FedtabError("Only the parties of a vertical run predict jointly.")
    holdings = [own.schema.indices(party["columns"]) for party in own.origin["parties"]]
    cohort = Cohort(own.schema, [], [own.client], len(holdings), seed=0, holdings=holdings)
    serving, *joint = serving_parts(cohort, settings)
    return [NewRows(serving, own, folder / PREDICTIONS, say), serving, *joint]
