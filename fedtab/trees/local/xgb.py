"""The XGBoost library, at work inside a client. No collective is needed, so no port is opened.

A client boosts from `base_margin` and its trees are read into ours, which needs no joining of
XGBoost's model files: that is where multi-class bagging has gone wrong in other tools.
"""

import json
from typing import Any

import numpy as np
import xgboost

from fedtab.federation.client import Cohort
from fedtab.settings.trees import BoostedSettings
from fedtab.trees.binning import MISSING, Binning
from fedtab.trees.compiled import Threads
from fedtab.trees.local.client import LocalClient, OwnRows
from fedtab.trees.objective import Objective
from fedtab.trees.tree import MASK_BYTES, Tree
from fedtab.trees.xgboost.matrix import as_matrix
from fedtab.trees.xgboost.parameters import parameters

_VALUE_OF_BIN = np.arange(8 * MASK_BYTES) - 1  # as `as_matrix` gives it to XGBoost


class LibraryBooster:
    def __init__(
        self,
        settings: BoostedSettings,
        binning: Binning,
        objective: Objective,
        threads: Threads,
        seed: int,
    ) -> None:
        self._parameters = parameters(settings, objective, threads.count)
        self._is_categorical = binning.is_categorical
        self._matrices: dict[int, xgboost.DMatrix] = {}

    def boost(self, client: int, number: int, rows: OwnRows) -> list[Tree]:
        if client not in self._matrices:
            options = {name: self._parameters[name] for name in ("max_bin", "nthread")}
            self._matrices[client] = as_matrix(
                xgboost.QuantileDMatrix,
                rows.bins,
                self._is_categorical,
                label=rows.target,
                weight=rows.weight,
                **options,
            )
        matrix = self._matrices[client]
        with np.errstate(over="ignore"):
            matrix.set_base_margin(rows.margins.T.astype(np.float32, order="C"))
        booster = xgboost.Booster(self._parameters, [matrix])
        booster.update(matrix, 0)
        model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
        return [read_tree(tree) for tree in model["trees"]]


def read_tree(tree: dict[str, Any]) -> Tree:
    """Read a tree of XGBoost's JSON model. As in ours, a right child follows its sibling."""
    left = np.array(tree["left_children"], np.int32)
    is_leaf = left < 0
    conditions = np.array(tree["split_conditions"], np.float32)  # for a leaf, its value
    goes_right = conditions[:, None] <= _VALUE_OF_BIN
    for node, first, size in zip(
        tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
    ):
        goes_right[node] = np.isin(_VALUE_OF_BIN, tree["categories"][first : first + size])
    goes_right[:, MISSING] = np.logical_not(tree["default_left"])
    goes_right[is_leaf] = False
    return Tree(
        column=np.where(is_leaf, 0, tree["split_indices"]).astype(np.int32),
        child=np.where(is_leaf, np.arange(len(left)), left).astype(np.int32),
        mask=np.packbits(goes_right, axis=1, bitorder="little"),
        values=conditions[is_leaf, None],
        gain=np.where(is_leaf, 0, tree["loss_changes"]).astype(np.float32),
    )


def start(cohort: Cohort, settings: BoostedSettings) -> LocalClient:
    return LocalClient(cohort, settings, LibraryBooster)
