"""Networks that train alone, side by side in stacks. It answers `fedtab.runs.server.solo`.

Each client has its own encoding, batch size, best round and patience, from its own rows alone.
"""

import time
from typing import ClassVar

import numpy as np
import torch

from fedtab.data.schema import Schema
from fedtab.errors import DivergedError, ImpossibleError
from fedtab.features.agreement import agree_on_encoding
from fedtab.features.encoding import MOST_CATEGORIES, Encoding
from fedtab.features.statistics import ColumnStatistics
from fedtab.federation.client import Cohort, Operations, Shard, Terms, in_process
from fedtab.federation.learner import Arrays
from fedtab.nets.agreement import agree_on_batch_size
from fedtab.nets.client import PersonalClient
from fedtab.nets.network import to_arrays
from fedtab.settings.nets import SMALLEST_BATCH, NetSettings, piecewise_bins

_NO_VALUE = -2  # neither a category nor a gap


class StackedSolo(PersonalClient):
    """memory: each client's present and best model, and the best one's round and validation."""

    operations: ClassVar[Operations] = {
        "sum_targets": "sum",
        "train_alone": "sum",
        "keep": "nothing",
        "personal_model": "each",
    }
    summing: ClassVar[Operations] = {}

    def __init__(
        self, cohort: Cohort, settings: NetSettings, dtype: torch.dtype = torch.float32
    ) -> None:
        started, epochs = time.perf_counter(), settings.local_epochs
        super().__init__(cohort, settings)
        if isinstance(epochs, tuple) and len(epochs) != cohort.clients:
            raise ImpossibleError(
                f"local_epochs has {len(epochs)} entries for {cohort.clients} clients"
            )
        batch_sizes, encodings = zip(*map(self._agree_with_itself, cohort.shards), strict=True)
        self.set_up(encodings, batch_sizes, dtype)
        first, count = self.model, len(cohort.shards)
        self.memory = {
            "models": first.tile(count, 1),
            "best": first.tile(count, 1),
            "best_rounds": first.new_zeros(count, dtype=torch.int64),
            "best_sums": first.new_full((count, 3), torch.inf, dtype=torch.float64),
        }
        self._setup_seconds = time.perf_counter() - started

    def train_alone(self, number: int) -> Terms:
        started = time.perf_counter() - (self._setup_seconds if number == 1 else 0)
        memory, models = self.memory, self.memory["models"]
        for stack in self.trainer.stacks:
            models[stack.places] = self.trainer.train(stack, models[stack.places], number)
        sums = torch.from_numpy(self.own_validation_sums(models)).to(self.device)
        if not sums[:, 0].isfinite().all():  # the best models would hide it
            raise DivergedError("the validation loss is not finite")
        schedule = self.settings.schedule()
        is_patient = number - memory["best_rounds"] <= (schedule.patience or number)
        better = (is_patient & (sums[:, 0] < memory["best_sums"][:, 0])) | (sums[:, 2] == 0)
        better |= schedule.keep_last
        memory["best_rounds"][better] = number
        memory["best_sums"][better] = sums[better]
        self.latest = memory["best"] = torch.where(better[:, None], models, memory["best"])
        total = memory["best_sums"].sum(0).numpy(force=True)
        return np.append(total, time.perf_counter() - started)

    def has_model(self) -> np.ndarray:
        return self.rows.sizes > 0

    def state(self) -> Arrays:
        return to_arrays(self.memory | ({} if self.kept is None else {"kept": self.kept}))

    def resume(self, state: Arrays) -> None:
        self.memory = {name: torch.tensor(a, device=self.device) for name, a in state.items()}
        self.kept = self.memory.pop("kept", None)

    def _agree_with_itself(self, shard: Shard) -> tuple[int, Encoding]:
        itself, rows = in_process(ColumnStatistics(self.cohort.alone(shard))), len(shard.train)
        size = agree_on_batch_size(itself, self.settings.batch_size)[0] if rows else SMALLEST_BATCH
        bins = piecewise_bins(self.settings)
        own = agree_on_encoding(itself, self.schema, rows, bins)
        return size, in_common_shape(own, self.schema, bins)


def in_common_shape(own: Encoding, schema: Schema, bins: int = 0) -> Encoding:
    """One client's encoding, in a shape that the public schema decides, so that it fits a stack.

    Inputs that the client's own encoding lacks are always 0.
    """
    numeric = np.flatnonzero([not column.is_categorical for column in schema.columns])
    mean, deviation = np.zeros(len(numeric)), np.full(len(numeric), np.inf)
    known = np.searchsorted(numeric, own.number_columns)
    mean[known], deviation[known] = own.mean, own.deviation

    # A flag for each category and for a gap. As in any encoding, numeric columns come first.
    slots = np.array([min(len(c.categories or ()) + 1, MOST_CATEGORIES) for c in schema.columns])
    columns = np.argsort([column.is_categorical for column in schema.columns], kind="stable")
    flag_columns = np.repeat(columns, slots[columns])
    flag_values = np.full(len(flag_columns), _NO_VALUE)
    for column in np.unique(own.flag_columns):
        values = own.flag_values[own.flag_columns == column]
        flag_values[np.flatnonzero(flag_columns == column)[: len(values)]] = values

    # A piece that never ends stays at 0. A column's last piece is special, so its own come last.
    piece_columns = np.repeat(numeric, max(bins - 2, 0))
    knots = np.tile(np.array([[0], [np.inf]], np.float32), len(piece_columns))
    for column in np.unique(own.piece_columns):
        ends = own.piece_knots[:, own.piece_columns == column]
        knots[:, np.flatnonzero(piece_columns == column)[-ends.shape[1] :]] = ends
    parts = numeric, mean, deviation, flag_columns, flag_values
    return Encoding(*parts, own.target_scale, piece_columns, knots)


def start(cohort: Cohort, settings: NetSettings) -> StackedSolo:
    return StackedSolo(cohort, settings)
