"""F-XGB: the XGBoost library (Chen and Guestrin 2016), summing histograms over its collective.

It is given the agreed bins in place of the features, and the intercept of all clients' rows. Its
model then does not depend on which rank holds a row, so clients can share a few ranks.
"""

from dataclasses import dataclass

import numpy as np

from fedtab.data.schema import Schema
from fedtab.federation.learner import Arrays, Details, Federation, Learner, Model
from fedtab.federation.validation import Validation
from fedtab.settings.trees import XgbSettings
from fedtab.trees.binning import Binning
from fedtab.trees.objective import Objective
from fedtab.trees.server import agree, validation_sum, weight_warnings

_BYTES_PER_BIN = 16  # a gradient and a hessian in float64
_CELLS_AT_ONCE = 2**24


@dataclass(frozen=True)
class XgbModel:
    binning: Binning
    objective: Objective
    booster: np.ndarray  # the bytes of XGBoost's own model file, in UBJSON

    def predict(self, features: np.ndarray) -> np.ndarray:
        # Training needs the library only in the worker process.
        import xgboost

        from fedtab.trees.xgboost.matrix import as_matrix

        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(self.booster))
        margins = np.empty((self.objective.outputs, len(features)))
        step = max(_CELLS_AT_ONCE // features.shape[1], 1)
        for start in range(0, len(features), step):
            bins = self.binning.apply(features[start : start + step])
            matrix = as_matrix(xgboost.DMatrix, bins, self.binning.is_categorical, nthread=1)
            margins[:, start : start + step] = booster.predict(matrix, output_margin=True).T
        return self.objective.predictions(self.objective.expected(margins))

    def arrays(self) -> Arrays:
        return self.binning.arrays() | self.objective.arrays() | {"booster": self.booster}


class XgbLearner(Learner):
    def __init__(self, federation: Federation, settings: XgbSettings) -> None:
        self._clients = federation.clients
        self._binning, self._objective = agree(federation, settings.bins)
        self._histogram_bytes = _BYTES_PER_BIN * int((self._binning.widths - 1).sum())
        self._rounds = self._kept = 0
        self._warnings = weight_warnings(self._objective, settings)

    def train_round(self, number: int) -> Validation | None:
        traffic, clients = self._clients.traffic, self._clients.count
        for nodes in self._clients.peek("boost"):  # count what the collective carried
            traffic.bytes_up += nodes * self._histogram_bytes * clients
            traffic.bytes_down += nodes * self._histogram_bytes * clients
            traffic.add_round_trip(clients)
            traffic.add_batch(nodes, clients)
        self._rounds += 1
        return validation_sum(self._objective).ask(self._clients)

    def keep(self) -> None:
        self._kept = self._rounds

    def model(self) -> XgbModel:
        return XgbModel(self._binning, self._objective, self._clients.peek("booster", self._kept))

    def state(self) -> Arrays:
        return {"rounds": np.array([self._rounds, self._kept])}

    def resume(self, state: Arrays) -> None:
        self._rounds, self._kept = state["rounds"].tolist()

    def details(self) -> Details:
        return {"bytes_computed": True, "warnings": self._warnings}


def start(federation: Federation, settings: XgbSettings) -> XgbLearner:
    return XgbLearner(federation, settings)


def restore(arrays: Arrays, schema: Schema, settings: XgbSettings) -> Model:
    if "booster" not in arrays:  # bagging, cyclic training or FEL
        from fedtab.trees.ensemble import BoostedTrees  # loads numba

        return BoostedTrees.from_arrays(arrays, schema)
    objective = Objective.from_arrays(arrays, schema.task)
    return XgbModel(Binning.from_arrays(arrays, schema), objective, arrays["booster"])
