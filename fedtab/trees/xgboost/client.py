"""F-XGB's clients. XGBoost's ranks sum their histograms among themselves, over its own collective.

So this exists in a simulation only, unless there is just one client: see `fedtab.runs.server.solo`.
"""

import time
from typing import Any, ClassVar

import numpy as np

from fedtab.errors import DivergedError
from fedtab.federation.client import Cohort, Operations, Terms
from fedtab.federation.learner import Arrays, Details
from fedtab.federation.messages import Message
from fedtab.federation.processes import ChildProcess
from fedtab.settings.trees import XgbSettings
from fedtab.trees.binning import Binning
from fedtab.trees.client import Targets, TreeClient, bin_rows
from fedtab.trees.objective import Objective
from fedtab.trees.xgboost import worker
from fedtab.trees.xgboost.parameters import parameters


class XgbClient(TreeClient):
    """The ranks are threads of a child process. Each takes the rows of a run of whole clients."""

    operations: ClassVar[Operations] = {
        **TreeClient.operations,
        "boost": "rows",
        "booster": "rows",
        "sum_validation": "sum",
    }

    def __init__(self, cohort: Cohort, settings: XgbSettings) -> None:
        super().__init__(cohort)
        self._settings, self._rounds, self._peak_mb = settings, 0, 0.0
        self._process: Any = None

    def prepare(self, binning: Binning, objective: Objective) -> None:
        shards, settings = self.cohort.shards, self._settings
        self._targets = Targets(shards, objective)
        bins, valid_bins = bin_rows(shards, binning)
        # XGBoost cannot merge the ranks' sketches if every value is missing.
        wanted = min(settings.max_ranks, len(shards) if bins.any() else 1)
        started = time.perf_counter()
        self._process = ChildProcess("XGBoost's process", worker.__name__, str(wanted))
        ranks, self._refusal = self._process.receive()
        self._ranks, self._untimed_seconds = ranks, time.perf_counter() - started
        first_clients = np.arange(ranks + 1) * len(shards) // ranks
        sizes = [(0, 0), *((len(shard.train), len(shard.valid)) for shard in shards)]
        bounds, valid_bounds = np.cumsum(sizes, axis=0)[first_clients].T.tolist()
        self._call(
            "load",
            parameters=parameters(settings, objective, max(self.cohort.threads // ranks, 1)),
            is_categorical=binning.is_categorical,
            bins=bins,
            target=self._targets.train,
            weight=self._targets.weight,
            bounds=bounds,
            valid_bins=valid_bins,
            valid_bounds=valid_bounds,
        )

    def boost(self) -> list[int]:
        """Add a round. Return the number of histograms in each sum that the ranks made."""
        reply = self._call("boost", done=self._rounds)
        if not (reply["is_finite"] and np.isfinite(reply["margins"]).all()):
            raise DivergedError("a leaf's value is not finite")
        self._rounds += 1
        self._valid_margins = reply["margins"].T.astype(np.float64, order="C")
        return reply["histograms"]

    def booster(self, rounds: int) -> np.ndarray:
        """The first rounds, as the bytes of XGBoost's own model file."""
        return self._call("save", rounds=rounds)["model"] if rounds else np.empty(0, np.uint8)

    def sum_validation(self) -> Terms:
        return self._targets.sum_validation(self._valid_margins)

    def state(self) -> Arrays:
        return {"booster": self.booster(self._rounds), "rounds": np.array(self._rounds)}

    def resume(self, state: Arrays) -> None:
        self._rounds = int(state["rounds"])
        self._call("resume", model=state["booster"] if self._rounds else None)

    def details(self) -> Details:
        warning = (
            f"The system refused a private network namespace ({self._refusal}), so F-XGB ran on "
            "one rank and opened no port. Its predictions are the same; its time is that of "
            "pooled training."
        )
        return {
            "ranks": self._ranks,
            "warnings": [] if self._refusal is None else [warning],
            "worker_peak_mb": self._peak_mb,
            "untimed_seconds": self._untimed_seconds,
        }

    def close(self) -> None:
        if self._process is not None:
            self._process.close()

    def _call(self, method: str, **arguments: Message) -> Message:
        """Call a method of `Ranks` in the child process."""
        self._process.send([method, arguments])
        reply, self._peak_mb = self._process.receive()
        return reply


def start(cohort: Cohort, settings: XgbSettings) -> XgbClient:
    return XgbClient(cohort, settings)
