"""The centralised baseline: the clients' rows are pooled. It exists in a simulation only."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from fedtab.data.schema import Rows
from fedtab.federation.client import Client, Cohort, Operations, Shard
from fedtab.runs.client.training import fit_alone
from fedtab.runs.server.fitting import Fit, Fitter
from fedtab.settings.base import ModelSettings


class Pool(Client):
    operations: ClassVar[Operations] = {"fit_pooled": "rows"}

    def fit_pooled(self, fitter: Fitter) -> Fit:
        train = _pooled([shard.train for shard in self.cohort.shards])
        valid = _pooled([shard.valid for shard in self.cohort.shards])
        fit = fit_alone(fitter, self.cohort, Shard(train, valid))
        # The rows are all that would cross a network.
        sent = self._bytes_sent(train) + self._bytes_sent(valid)
        history = [replace(line, bytes_up=sent, bytes_down=0) for line in fit.progress.history]
        progress = replace(fit.progress, history=history)
        details = fit.details | {"bytes_computed": False}
        return replace(fit, progress=progress, details=details, messages={})

    def _bytes_sent(self, rows: Rows) -> int:
        if holdings := self.cohort.holdings:  # the label holder is the server
            return len(rows) * sum(map(len, holdings[1:])) * rows.features.itemsize
        return rows.features.nbytes + rows.target.nbytes


def _pooled(parts: Sequence[Rows]) -> Rows:
    """In the table's order, so that the result is the same for every partition."""
    rows = Rows.joined(parts)
    return rows.take(np.argsort(rows.row_id))


def start(cohort: Cohort, settings: ModelSettings) -> Pool:
    return Pool(cohort)
