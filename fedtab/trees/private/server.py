"""Boosting in which the server learns nothing but noisy sums: no cuts, intercept or validation."""

from dataclasses import replace

import numpy as np

from fedtab.federation.learner import Details, Federation
from fedtab.randomness import stream
from fedtab.registry import role_of
from fedtab.settings.trees import BoostingSettings
from fedtab.trees.boosting.server import Booster
from fedtab.trees.grower import Rules
from fedtab.trees.horizontal.server import HorizontalSource
from fedtab.trees.private.budget import UNIT, plan_releases
from fedtab.trees.private.public import (
    complete_bounds,
    public_binning,
    public_objective,
    undeclared,
)
from fedtab.trees.private.structure import NoisyGrower, random_tree
from fedtab.trees.tree import Tree

_LARGEST_STEP = 4.0  # of a leaf, before the learning rate
# Added to `l2`, in the noise's deviations, so that light nodes count for little.
_LEAF_DAMPING, _SPLIT_DAMPING = 2.0, 32.0


class PrivateLearner(Booster):
    def __init__(self, federation: Federation, settings: BoostingSettings) -> None:
        schema, clients = federation.schema, federation.clients
        self._clients, self._from_rows = clients, undeclared(schema, settings.bounds or {})
        if settings.secure_aggregation:
            clients.mask_sums()
        ranges = self._find_ranges()
        clients.tell("use_ranges", ranges)
        self._bounds = complete_bounds(schema, settings.bounds or {}, ranges)
        binning = public_binning(schema, self._bounds, settings.bins)
        source = HorizontalSource(clients, binning, public_objective(schema, self._bounds))
        source.grows_together = False  # the noise of a round is drawn tree by tree
        super().__init__(federation, settings, source)

        self._plan = plan_releases(settings, self.objective, len(schema.columns))
        # Masks hide a client's term, so the clients can share one draw. Else each needs its own.
        self._draws_in_sum = 1 if clients.is_masked else clients.count
        if "histograms" in self._plan:
            l2 = settings.l2 + _SPLIT_DAMPING * self._deviation("histograms")
            rules = Rules(settings.depth, 1, UNIT, l2, settings.min_child_weight)
            self._noisy_grower = NoisyGrower(source, rules, self.threads)

    def train_round(self, number: int) -> None:
        self._shapes = stream(self.seed, "random splits", number)
        self.train(number)

    def details(self) -> Details:
        settings, from_rows = self.settings, self._from_rows
        privacy = {
            "epsilon": settings.epsilon,
            "delta": 0.0 if settings.mechanism == "laplace" else settings.delta,
            "mechanism": settings.mechanism,
            "neighbours": "one training row added or removed",
            "noise_from": self._who_adds_noise(),
            "releases": {
                kind: {"count": r.count, "sensitivity": r.sensitivity, "scale": r.noise.scale}
                for kind, r in self._plan.items()
            },
            "public": [
                "the columns, their categories and the classes",
                "the bounds of numeric columns and of a regression target",
                "the number of clients",
                "the settings",
            ],
            "bounds": {name: list(bounds) for name, bounds in self._bounds.items()},
            "bounds_from_rows": from_rows,
        }
        return {"privacy": privacy, "warnings": [_warning(from_rows)] if from_rows else []}

    def _who_adds_noise(self) -> str:
        if role_of(self.settings.algorithm).is_pooled:
            return "the server, which sees all rows"
        return "all clients together" if self._clients.is_masked else "each client in full"

    def _find_ranges(self) -> np.ndarray:
        """Those of the undeclared columns over all clients; 0 to 0 for a column of gaps."""
        if not self._from_rows:
            return np.empty((0, 2))
        lows, highs = np.array(self._clients.gather("undeclared_ranges")).T
        ends = np.fmin.reduce(lows, axis=1), np.fmax.reduce(highs, axis=1)
        return np.nan_to_num(np.column_stack(ends))

    def grow_trees(self, number: int, outputs: range) -> list[Tree]:
        settings = self.settings
        if "histograms" in self._plan:
            tree = self._noisy_grower.grow_splits(self._deviation("histograms"))
        else:
            tree = random_tree(self.source, settings.depth, self._shapes)
        sums = self._clients.sum("sum_leaves") / UNIT
        l2 = settings.l2 + _LEAF_DAMPING * self._deviation("leaves")
        steps = (sums[:, :1] / (np.maximum(sums[:, 1:], 0) + l2)).clip(
            -_LARGEST_STEP, _LARGEST_STEP
        )
        with np.errstate(over="ignore"):
            values = (settings.learning_rate * steps).astype(np.float32)
        return [replace(tree, values=values, gain=None)]

    def _deviation(self, kind: str) -> float:
        return self._plan[kind].noise.deviation * self._draws_in_sum**0.5


def _warning(names: list[str]) -> str:
    shown = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
    return (
        f"The bounds of {shown} were taken from the training rows, which epsilon does not cover. "
        "Declare them in `bounds`."
    )


def start(federation: Federation, settings: BoostingSettings) -> PrivateLearner:
    return PrivateLearner(federation, settings)
