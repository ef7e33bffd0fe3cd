"""Client code: what a model's columns do for it on the validation rows.

A personal model's values are swapped within its client, since it has never seen another's. A global
model's are swapped among all rows, or, where no cohort has them all, for quantiles of all rows.
"""

from functools import cached_property
from importlib import import_module
from typing import ClassVar

import numpy as np

from fedtab.data.schema import Rows
from fedtab.explain.permutation import MOST_SWAPS, Swaps, sort_keys
from fedtab.federation.client import Client, Cohort, Operations, Terms, moments
from fedtab.federation.learner import PersonalModels
from fedtab.randomness import stream
from fedtab.registry import MASKS_MODULE
from fedtab.runs.client.serving import Serving, serving_parts
from fedtab.runs.client.site import Assignment, Site
from fedtab.runs.serving import is_served
from fedtab.settings.models import stored_settings


class ImportanceClient(Client):
    """Answers `fedtab.explain.server`."""

    operations: ClassVar[Operations] = {
        "choose_rows": "nothing",
        "count_valid_rows": "sum",
        "count_valid_classes": "sum",
        "sum_valid_targets": "sum",
        "count_up_to": "sum",
        "draw_swaps": "nothing",
        "stage_swaps": "sum",
        "sum_rises": "sum",
        "sum_masks": "sum",
    }

    def __init__(self, serving: Serving) -> None:
        super().__init__(serving.cohort)
        self._serving = serving
        parts = [shard.valid for shard in self.cohort.shards]
        self._rows = Rows.joined(parts)
        self._owner = np.repeat(self.cohort.numbers[: len(parts)], [len(part) for part in parts])
        self._swaps: Swaps | None = None

    def choose_rows(self, uses_quantiles: bool) -> None:
        """Those with a model, and with another value to take."""
        model, owner = self._serving.model, self._owner
        group = self._group = owner if isinstance(model, PersonalModels) else np.zeros_like(owner)
        has_other = (np.bincount(group)[group] > 1) | uses_quantiles
        self._usable = np.flatnonzero(is_served(model, owner) & has_other)

    def count_valid_rows(self) -> Terms:
        return np.array([len(self._rows), len(self._usable)])

    def count_valid_classes(self) -> Terms:
        return np.bincount(self._rows.target[self._usable], minlength=len(self.schema.classes))

    def sum_valid_targets(self, centre: float) -> Terms:
        return moments(self._rows.target[self._usable], centre)

    def count_up_to(self, keys: np.ndarray) -> Terms:
        pairs = zip(self._sorted_keys, keys, strict=True)
        return np.stack([np.searchsorted(own, asked, side="right") for own, asked in pairs])

    @cached_property
    def _sorted_keys(self) -> np.ndarray:
        return np.sort(sort_keys(self._rows.features.T.copy()))

    def draw_swaps(
        self, all_usable: int, is_used: np.ndarray, quantiles: np.ndarray | None
    ) -> None:
        self._share, self._is_staged = len(self._usable) / all_usable, False
        if self._share:
            drawn = self._group, self._usable, self._share, self.cohort.seed
            self._swaps = Swaps(
                self._rows, *drawn, is_used, quantiles, sees_all=not self._serving.joint
            )
            self._blocks = self._swaps.blocks()

    def stage_swaps(self) -> Terms:
        """Take in the last block's predictions, and stage the next. Count 1 if there is one."""
        if self._swaps is None:
            return np.array([0])
        if self._is_staged and self._serving.has_labels:
            with np.errstate(all="ignore"):
                self._swaps.take(self._serving.predicted())
        if block := next(self._blocks, None):
            self._serving.stage(block[0], self._owner[block[1]])
        self._is_staged = bool(block)
        return np.array([int(self._is_staged)])

    def sum_rises(self) -> Terms:
        """Its share of each column's rise in the error, and then its number of swaps."""
        if self._swaps is None:
            return np.zeros(len(self.schema.columns) + 1)
        return np.append(self._swaps.rise * self._share, self._swaps.count)

    def sum_masks(self, all_rows: int) -> Terms:
        """TabNet's masks, on about as many rows as there are swaps."""
        # By name, to keep the networks out of the trees' job and its code digest.
        mask_weights, model = import_module(MASKS_MODULE).mask_weights, self._serving.model
        rng, total = stream(self.cohort.seed, "masks"), np.zeros(len(self.schema.columns))
        members = model.models if isinstance(model, PersonalModels) else [model]
        for group, member in enumerate(members):
            if member:
                features = self._rows.features[self._group == group]
                is_drawn = rng.random(len(features)) < MOST_SWAPS / max(all_rows, 1)
                total += mask_weights(member, features[is_drawn])
        return total


def parts(site: Site, cohort: Cohort, assignment: Assignment) -> list[Client]:
    settings = stored_settings(assignment["type"], assignment["settings"])
    serving, *joint = serving_parts(cohort, settings)
    return [ImportanceClient(serving), serving, *joint]
