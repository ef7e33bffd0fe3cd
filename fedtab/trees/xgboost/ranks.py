"""XGBoost's ranks, one thread each. A rank holds the rows of one or more clients.

The first use of a booster and the making of a matrix are collective calls: all ranks must make
them together, each on its own thread.
"""

import json
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, TypeVar

import numpy as np
import xgboost
from xgboost.tracker import RabitTracker

from fedtab.federation.messages import Message
from fedtab.trees.xgboost.matrix import as_matrix

Result = TypeVar("Result")


class Ranks:
    """The public methods are the requests that the worker process answers."""

    def __init__(self, count: int) -> None:
        # XGBoost's communicator belongs to a thread, so each rank keeps its own throughout.
        self._threads = [ThreadPoolExecutor(1) for _ in range(count)]
        if count > 1:
            self._tracker = RabitTracker(count, host_ip="127.0.0.1", sortby="task")
            self._tracker.start()
            address = self._tracker.worker_args()
            self._on_all(lambda rank: xgboost.collective.init(**address, dmlc_task_id=f"{rank:09}"))

    def load(
        self,
        parameters: dict[str, Any],
        is_categorical: np.ndarray,
        bins: np.ndarray,
        target: np.ndarray,
        bounds: list[int],
        valid_bins: np.ndarray,
        valid_bounds: list[int],
        weight: np.ndarray | None = None,
    ) -> Message:
        """Give rank r the rows from `bounds[r]` to `bounds[r + 1]`, and start without trees."""

        def load_rank(rank: int) -> tuple[xgboost.DMatrix, xgboost.DMatrix]:
            rows = slice(bounds[rank], bounds[rank + 1])
            valid = valid_bins[valid_bounds[rank] : valid_bounds[rank + 1]]
            train = as_matrix(
                xgboost.QuantileDMatrix,
                bins[rows],
                is_categorical,
                label=target[rows],
                weight=None if weight is None else weight[rows],
                max_bin=parameters["max_bin"],
                nthread=threads,
            )
            return train, as_matrix(xgboost.DMatrix, valid, is_categorical, nthread=threads)

        self._parameters, threads = parameters, parameters["nthread"]
        self._matrices = self._on_all(load_rank)
        return self.resume(None)

    def resume(self, model: np.ndarray | None) -> Message:
        def open_booster(rank: int) -> xgboost.Booster:
            saved = None if model is None else bytearray(model)
            booster = xgboost.Booster(self._parameters, self._matrices[rank], saved)
            booster.num_boosted_rounds()  # the first use
            return booster

        self._boosters = self._on_all(open_booster)
        return {}

    def boost(self, done: int) -> Message:
        """Add a round. Report the validation rows' margins and each level's summed histograms."""

        def boost_rank(rank: int) -> np.ndarray:
            booster, (train, valid) = self._boosters[rank], self._matrices[rank]
            booster.update(train, done)
            return booster.predict(valid, output_margin=True).ravel()

        margins = np.concatenate(self._on_all(boost_rank))
        added = json.loads(self._boosters[0][done:].save_raw("json"))
        trees = added["learner"]["gradient_booster"]["model"]["trees"]
        depth = self._parameters["max_depth"]
        return {
            "margins": margins.reshape(-1, len(trees)),
            "histograms": [n for tree in trees for n in _histograms(tree, depth)],
            # A leaf's value is stored as its split condition.
            "is_finite": all(
                math.isfinite(value)
                for tree in trees
                for value, child in zip(
                    tree["split_conditions"], tree["left_children"], strict=True
                )
                if child < 0
            ),
        }

    def save(self, rounds: int) -> Message:
        return {"model": np.frombuffer(self._boosters[0][:rounds].save_raw("ubj"), np.uint8)}

    def _on_all(self, work: Callable[[int], Result]) -> list[Result]:
        futures = [thread.submit(work, rank) for rank, thread in enumerate(self._threads)]
        for future in as_completed(futures):
            future.result()  # raises the first error at once, while other ranks are blocked
        return [future.result() for future in futures]


def _histograms(tree: dict[str, Any], depth: int) -> list[int]:
    """By level: the root's, then one for each split above; the sibling's is a difference."""
    left, right = tree["left_children"], tree["right_children"]
    counts, level = [1], [0]
    while len(counts) < depth and (splits := [node for node in level if left[node] >= 0]):
        counts.append(len(splits))
        level = [side[node] for node in splits for side in (left, right)]
    return counts
