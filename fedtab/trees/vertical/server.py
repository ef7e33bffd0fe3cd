"""The server's source of histograms when parties hold different columns of the same rows.

The protocol is the vertical one of FedTree (Li et al. 2023). The server runs at the site of the
label holder, client 0, so only messages to the other parties cross a network.

The label holder's gradients go out once per tree. A level then takes two round trips, whatever its
number of nodes: one for the histograms, and one in which the owners of the chosen columns say which
rows go right. Those bits reach the other parties with the next request.
"""

from collections.abc import Sequence
from importlib import import_module

import numpy as np

from fedtab.federation.clients import Clients
from fedtab.federation.learner import Federation, Learner, Model
from fedtab.federation.messages import Message
from fedtab.settings.learners import family_sides
from fedtab.settings.trees import JointSettings
from fedtab.trees.binning import Binning, ColumnBins
from fedtab.trees.ensemble import BoostedTrees
from fedtab.trees.histograms import Layout, ranges
from fedtab.trees.server import find_objective
from fedtab.trees.tree import Tree

HOLDER = [0]


class VerticalSource:
    """See `fedtab.trees.ensemble.TreeSource`. Each party finds its own cuts, and keeps them."""

    grows_together = False

    def __init__(self, federation: Federation, settings: JointSettings) -> None:
        clients, schema = federation.clients, federation.schema
        self._clients, self._is_encrypted = clients, bool(settings.encryption)
        self.objective = find_objective(clients, schema, to=HOLDER)
        if self._is_encrypted:
            (modulus,) = clients.gather("public_modulus", to=HOLDER)
            clients.tell("use_modulus", modulus, to=range(1, clients.count))
        replies = clients.gather("find_bins", None)
        if not any(columns for columns, _ in replies):
            # With nothing to split on, one constant column still carries the root's sums.
            replies = clients.gather("find_bins", len(schema.columns) - 1)
        widths = {c: width for own in replies for c, width in zip(*own, strict=True)}
        self._columns = sorted(widths)
        self.widths = np.array([widths[column] for column in self._columns])
        self.is_categorical = np.array([schema.columns[c].is_categorical for c in self._columns])
        self._owner = owners_of(self._columns, federation.holdings)
        self._others = sorted(set(self._owner.tolist()) - {0})
        clients.tell("use_columns", self._columns, to=[0, *self._others])
        clients.tell("use_objective", self.objective.arrays(), to=HOLDER)
        self._unsent: list[Message] = []

    def start_trees(self, number: int, first: int, count: int) -> None:
        self._unsent = []  # nobody else needs the leaves of the last tree
        self._clients.tell("start_trees", number, first, count, to=HOLDER)
        if self._others:
            (gradients,) = self._clients.gather("gradients", to=HOLDER)
            self._clients.tell("use_gradients", *gradients, to=self._others)

    def add_histograms(
        self, nodes: np.ndarray, weights: np.ndarray, layout: Layout, cells: np.ndarray
    ) -> None:
        clients, owner, outputs = self._clients, self._owner[layout.columns], cells.shape[1] - 1
        for sides in self._unsent:
            clients.tell("follow", *sides, to=self._others)
        self._unsent, asked = [], np.unique(owner).tolist()
        request = nodes, layout.sampled(len(self.widths)), outputs
        for party, own in zip(asked, clients.gather("histograms", *request, to=asked), strict=True):
            is_own = owner == party
            widths = self.widths[layout.columns[is_own]]
            if self._is_encrypted and party:
                entries = nodes.repeat(is_own.sum(axis=1))
                (own,) = clients.gather("decrypt", entries, widths, *own, to=HOLDER)
            cells[ranges(layout.offsets[is_own], widths)] += own
        clients.traffic.add_batch(len(nodes), len(set(asked) - {0}))

    def split(self, nodes: np.ndarray, columns: np.ndarray, masks: np.ndarray) -> None:
        owner = self._owner[columns]
        sides = ask_sides(self._clients, "sides", owner, nodes, columns, masks)
        self._clients.tell("route", *sides, to=HOLDER)
        self._unsent.append(sides)
        if splits := int(np.count_nonzero(owner)):
            # Node by node, each split would be a round trip to its owner alone.
            self._clients.traffic.saved_round_trips += splits - 1
            self._clients.traffic.saved_messages += 2 * (splits - len(np.unique(owner[owner > 0])))

    def finish_trees(self, trees: Sequence[Tree]) -> None:
        self._clients.tell("finish_trees", [tree.values for tree in trees], to=HOLDER)

    def binning(self) -> Binning:
        """The stored model predicts whole rows, so it needs every party's cuts."""
        with self._clients.uncounted():
            replies = self._clients.gather("cuts", to=[0, *self._others])
        tables = {column: table for own in replies for column, table in own}
        kinds = zip(self._columns, self.is_categorical.tolist(), strict=True)
        return Binning(tuple(ColumnBins(column, kind, tables[column]) for column, kind in kinds))


def owners_of(columns: Sequence[int], holdings: Sequence[Sequence[int]]) -> np.ndarray:
    owner = {column: party for party, own in enumerate(holdings) for column in own}
    return np.array([owner[column] for column in columns])


def ask_sides(
    clients: Clients, operation: str, owner: np.ndarray, *splits: np.ndarray
) -> list[Message]:
    """Tell each party only the splits (nodes, columns, masks) on its own columns.

    Return the arguments of `Router.route`.
    """
    own = {party: [part[owner == party] for part in splits] for party in np.unique(owner).tolist()}
    return [splits[0], owner.tolist(), clients.gather(operation, to=own)]


def predict_jointly(federation: Federation, stored: Model) -> None:
    """Have the parties send their staged rows down the trees: see `JointPrediction`."""
    # Any kind of ensemble will do here: only the label holder adds up the leaves.
    model = BoostedTrees.from_arrays(stored.arrays(), federation.schema)
    clients, columns = federation.clients, model.binning.columns
    owners = owners_of([column.index for column in columns], federation.holdings)
    own_bins = {
        party: [[(int(p), columns[p].index, columns[p].table) for p in np.flatnonzero(is_own)]]
        for party, is_own in enumerate(owners == np.arange(clients.count)[:, None])
    }
    clients.gather("bin_staged_rows", len(columns), to=own_bins)
    clients.tell("use_trees", model.arrays(), to=HOLDER)
    for number, tree in enumerate(model.trees):
        clients.tell("start_descent")
        # Children take the next free numbers, so nodes must split in the order that they did.
        waiting, size = np.flatnonzero(~tree.is_leaf), 1
        waiting = waiting[np.argsort(tree.child[waiting])]
        while len(waiting):
            nodes, waiting = np.split(waiting, [np.argmax(np.append(waiting, size) >= size)])
            splits = nodes, tree.column[nodes], tree.mask[nodes]
            clients.tell("descend", *ask_sides(clients, "staged_sides", owners[splits[1]], *splits))
            size += 2 * len(nodes)
        clients.tell("finish_descent", number, to=HOLDER)


def start(federation: Federation, settings: JointSettings) -> Learner:
    learner = import_module(family_sides(settings).server).LEARNER
    return learner(federation, settings, VerticalSource(federation, settings))
