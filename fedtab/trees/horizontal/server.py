"""The server's source of histograms when clients hold different rows: it asks for their sums."""

import numpy as np

from fedtab.federation.clients import Clients
from fedtab.federation.learner import Federation
from fedtab.federation.validation import Validation
from fedtab.settings.trees import JointSettings
from fedtab.trees.binning import Binning
from fedtab.trees.histograms import Layout
from fedtab.trees.objective import Objective
from fedtab.trees.server import agree, validate


class HorizontalSource:
    """See `fedtab.trees.ensemble.TreeSource`."""

    def __init__(self, clients: Clients, binning: Binning, objective: Objective) -> None:
        self._clients, self._binning, self.objective = clients, binning, objective
        self.widths, self.is_categorical = binning.widths, binning.is_categorical

    def start_tree(self, number: int, output: int) -> None:
        self._clients.tell("start_tree", number, output)

    def add_histograms(self, nodes: np.ndarray, layout: Layout, cells: np.ndarray) -> None:
        self._clients.sum("sum_histograms", nodes, layout.sampled(len(self.widths)), out=cells)
        self._clients.traffic.add_batch(len(nodes), self._clients.count)

    def split(self, nodes: np.ndarray, columns: np.ndarray, masks: np.ndarray) -> None:
        self._clients.tell("split", nodes, columns, masks)

    def finish_tree(self, values: np.ndarray) -> None:
        self._clients.tell("finish_tree", values)  # the clients already have the splits

    def validate(self) -> Validation | None:
        return validate(self._clients, self.objective)

    def binning(self) -> Binning:
        return self._binning


def connect(federation: Federation, settings: JointSettings) -> HorizontalSource:
    if settings.secure_aggregation:
        federation.clients.mask_sums()
    return HorizontalSource(federation.clients, *agree(federation, settings.bins))
