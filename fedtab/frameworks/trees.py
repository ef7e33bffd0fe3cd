"""Boosted trees on another framework.

Like F-XGB, it is given the agreed bins in place of the features. Each of its splits is then one
that fedtab can store, so its trees are read into ours, and validated round by round.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fedtab.errors import DivergedError, FedtabError, ImpossibleError
from fedtab.federation.client import Cohort, in_process
from fedtab.federation.learner import Arrays, Details, Federation
from fedtab.federation.rounds import run_rounds
from fedtab.federation.validation import Validation
from fedtab.frameworks.adapters import Boosting
from fedtab.frameworks.app.project import CHECKED_ROWS
from fedtab.frameworks.processes import Meter
from fedtab.frameworks.projects import Project
from fedtab.runs.server.fitting import Fit
from fedtab.settings.nets import uses_masks
from fedtab.settings.trees import BoostedSettings
from fedtab.trees.binning import MISSING, Binning
from fedtab.trees.client import Targets, TreeClient, bin_rows
from fedtab.trees.ensemble import BoostedTrees, EnsembleLearner
from fedtab.trees.local.client import add_trees
from fedtab.trees.local.xgb import read_tree
from fedtab.trees.server import agree, read_validation
from fedtab.trees.tree import Tree

_NO_CATEGORIES: dict[str, Any] = dict.fromkeys(
    ("categories_nodes", "categories_segments", "categories_sizes"), ()
)
_WEAK_MASKS = (
    "FedTree's simulated secure aggregation adds one number to a whole histogram, so the "
    "differences between its bins stay visible."
)
_TOLERANCE = 1e-4  # float32 sums of many trees


class BoostingRun(EnsembleLearner):
    """Making it writes the project. Its rounds replay the framework's."""

    def __init__(self, cohort: Cohort, settings: BoostedSettings, folder: Path) -> None:
        whole = cohort.alone(cohort.shards[0]) if cohort.holdings else cohort
        self._clients, self._settings = in_process(TreeClient(whole)), settings
        federation = Federation(cohort.schema, self._clients, cohort.seed)
        self._binning, objective = agree(federation, settings.bins)
        super().__init__(objective, BoostedTrees)
        self._targets = Targets(cohort.shards, objective)
        self._bins, self._valid_bins = bin_rows(cohort.shards, self._binning)
        self._margins = objective.first_margins(len(self._valid_bins))
        self.project = Project(str(settings.framework), folder, cohort, settings.rounds)

        self._order, parts = self._divide(cohort)
        rows, translate = [len(part["inputs"]) for part in parts], self.project.adapter.for_trees
        assert translate is not None
        self._checked = self._bins[: min(rows[0], CHECKED_ROWS)]
        is_categorical = self._binning.is_categorical[self._order].tolist()
        given = settings, objective, rows, is_categorical, bool(cohort.holdings), cohort.threads
        self.project.write(parts, {"options": translate(Boosting(*given))})

    def _divide(self, cohort: Cohort) -> tuple[np.ndarray, list[Arrays]]:
        """The position in the binning of each of the framework's inputs, and the clients' rows."""
        inputs = np.where(self._bins == MISSING, np.nan, self._bins.astype(np.float32) - 1)
        targets, held = self._targets.train, [column.index for column in self._binning.columns]
        if not cohort.holdings:
            ends = np.cumsum([len(shard.train) for shard in cohort.shards])[:-1]
            parts = zip(np.split(inputs, ends), np.split(targets, ends), strict=True)
            return np.arange(len(held)), [{"inputs": x, "targets": y} for x, y in parts if len(y)]
        positions = [np.flatnonzero(np.isin(held, columns)) for columns in cohort.holdings]
        if not all(map(len, positions)):
            raise ImpossibleError("another framework needs a column that varies at every party")
        parties = [{"inputs": inputs[:, own]} for own in positions]
        parties[0]["targets"] = targets
        return np.concatenate(positions), parties

    def replay(self, meter: Meter) -> Fit:
        self._grown = self._read()
        progress = run_rounds(self, self._clients, self._settings.schedule())
        model = self.model() if progress.best_round else None
        details: Details = {"warnings": [_WEAK_MASKS]} if uses_masks(self._settings) else {}
        return self.project.fit(model, progress, details, meter)

    def _read(self) -> list[Tree]:
        objective = self.objective
        stored = json.loads((self.project.output / "trees.json").read_bytes())
        trees = [read_tree(_NO_CATEGORIES | tree) for tree in stored["trees"]]
        trees = [replace(t, column=self._order[t.column].astype(np.int32)) for t in trees]
        # Our models start from our intercept, so the first trees make up for the framework's.
        for output, shift in enumerate(stored["intercept"] - objective.intercept):
            trees[output] = replace(trees[output], values=trees[output].values + np.float32(shift))
        margins = objective.first_margins(len(self._checked))
        add_trees(margins, trees, self._checked)
        ours, theirs = objective.expected(margins).T, np.array(stored["expected"], float)
        is_whole = not len(trees) % (self._settings.rounds * objective.outputs)
        is_alike = np.allclose(ours, theirs.reshape(ours.shape), _TOLERANCE, _TOLERANCE, True)
        if not (is_whole and is_alike):
            raise FedtabError(
                f"The trees in {self.project.output} do not predict what {self.project.name} "
                "itself predicts, so fedtab cannot score them."
            )
        return trees

    def train_round(self, number: int) -> Validation | None:
        count = len(self._grown) // self._settings.rounds
        trees = self._grown[(number - 1) * count : number * count]
        if not all(np.isfinite(tree.values).all() for tree in trees):
            raise DivergedError("a leaf's value is not finite")
        self.trees += trees
        add_trees(self._margins, trees, self._valid_bins)
        return read_validation(self.objective, self._targets.sum_validation(self._margins))

    def binning(self) -> Binning:
        return self._binning


RUN = BoostingRun
