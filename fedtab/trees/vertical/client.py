"""A party of a vertical federation. Here gradients travel as they are, and give the labels away."""

from dataclasses import dataclass
from importlib import import_module
from typing import ClassVar

import numpy as np

from fedtab.federation.client import Cohort, Operations, Terms, in_process
from fedtab.federation.learner import Arrays
from fedtab.federation.messages import Message
from fedtab.settings.learners import family_sides
from fedtab.settings.trees import BoostingSettings, JointSettings
from fedtab.trees.binning import ColumnBins
from fedtab.trees.client import Targets, TreeClient
from fedtab.trees.compiled import Threads
from fedtab.trees.histograms import Layout
from fedtab.trees.horizontal.client import Tally
from fedtab.trees.node_rows import RowTerms
from fedtab.trees.objective import Objective
from fedtab.trees.server import find_bins
from fedtab.trees.vertical.routing import OwnColumns, Router


@dataclass(frozen=True)
class Share:
    """A party's part of a request, with one entry per histogram, ordered by node and column.

    columns: in the party's own numbering.
    """

    nodes: np.ndarray
    columns: np.ndarray
    widths: np.ndarray


class PartyClient(TreeClient):
    operations: ClassVar[Operations] = {
        "find_bins": "each",
        "use_columns": "nothing",
        "use_gradients": "nothing",
        "histograms": "each",
        "sides": "each",
        "follow": "nothing",
        "cuts": "each",
    }
    of_the_label_holder: ClassVar[Operations] = {
        **dict.fromkeys(("count_rows", "count_classes", "count_exponents", "sum_powers"), "sum"),
        "use_objective": "nothing",
        "start_trees": "nothing",
        "gradients": "each",
        "route": "nothing",
        "finish_trees": "nothing",
        "sum_validation": "sum",
    }

    def __init__(self, cohort: Cohort, settings: JointSettings) -> None:
        super().__init__(cohort)
        (self._shard,), self.settings = cohort.shards, settings
        self.has_labels, self._threads = 0 in cohort.numbers, Threads(cohort.threads)
        if self.has_labels:
            self.operations = {**self.operations, **self.of_the_label_holder}  # type: ignore[misc]
        rows = len(self._shard.train), len(self._shard.valid)
        self._router = Router(rows, self._threads)
        self.train, self._valid = self._router.routings
        self._bins: dict[int, list[ColumnBins]] = {}

    def find_bins(self, client: int, constant: int | None) -> Message:
        """Return the party's columns that vary, or are the `constant` one, and their widths."""
        # A column's owner has all its values, so it asks nobody but itself.
        itself = in_process(TreeClient(self.cohort.alone(self._shard)))
        columns, rows = self.cohort.holdings[client], len(self._shard.train)
        found = find_bins(itself, self.schema, columns, rows, self.settings.bins)
        self._bins[client] = own = [b for b, varies in found if varies or b.index == constant]
        return [bins.index for bins in own], np.array([bins.width for bins in own], np.int64)

    def use_columns(self, columns: list[int]) -> None:
        """columns: those of all parties that trees may split on."""
        position = {column: place for place, column in enumerate(columns)}
        tables = self._shard.train.features, self._shard.valid.features
        self.parties = {
            client: OwnColumns({position[b.index]: b for b in own}, len(columns), *tables)
            for client, own in self._bins.items()
        }

    def use_objective(self, arrays: Arrays) -> None:
        targets = Targets([self._shard], Objective.from_arrays(arrays, self.schema.task))
        kind = import_module(family_sides(self.settings).client).TALLY
        self.tally: Tally = kind(targets, self.settings, self.cohort.seed)

    def start_trees(self, number: int, first: int, count: int) -> None:
        """Parties grow one tree at a time."""
        (response,), (weight,), *output = self.tally.start_trees(number, first, count)
        self._start_with((response, weight, *output))

    def gradients(self, client: int) -> Message:
        """The arguments of `use_gradients`."""
        return self.terms

    def use_gradients(self, *terms: np.ndarray) -> None:
        if not self.has_labels:
            self._start_with(terms)

    def histograms(
        self, client: int, nodes: np.ndarray, sampled: np.ndarray | None, outputs: int
    ) -> Message:
        party, share = self.parties[client], self.share(client, nodes, sampled)
        cells = np.zeros((share.widths.sum(), outputs + 1), np.int64)
        rows = self.train.seen_by(party.tables[0], self.terms)
        offsets = share.widths.cumsum() - share.widths
        # In a forest, nodes draw different numbers of this party's columns; a layout has one.
        counts = np.bincount(share.nodes)[share.nodes]
        for count in np.unique(counts).tolist():
            entries = np.flatnonzero(counts == count).reshape(-1, count)
            layout = Layout(share.columns[entries], offsets[entries], len(cells))
            rows.add_histograms(share.nodes[entries[:, 0]], layout, cells)
        return cells

    def share(self, client: int, nodes: np.ndarray, sampled: np.ndarray | None) -> Share:
        party = self.parties[client]
        if sampled is None:
            sampled = np.tile(np.arange(len(party.owns)), (len(nodes), 1))
        is_own = party.owns[sampled]
        columns = party.own_number[sampled[is_own]]
        return Share(nodes.repeat(is_own.sum(axis=1)), columns, party.widths[columns])

    def sides(self, client: int, *splits: np.ndarray) -> np.ndarray:
        return self._router.sides(self.parties[client], *splits)

    def route(self, *sides: Message) -> None:
        self._router.route(*sides)

    def follow(self, *sides: Message) -> None:
        if not self.has_labels:  # else the cohort's rows were routed for the label holder
            self._router.route(*sides)

    def finish_trees(self, values: list[np.ndarray]) -> None:
        self.tally.finish_trees(values, [self.train], self._valid)

    def sum_validation(self) -> Terms:
        return self.tally.sum_validation()

    def cuts(self, client: int) -> Message:
        return [(bins.index, bins.table) for bins in self._bins[client]]

    def state(self) -> Arrays:
        return self.tally.arrays if self.has_labels else {}

    def resume(self, state: Arrays) -> None:
        for name, saved in state.items():
            self.tally.arrays[name][:] = saved

    def close(self) -> None:
        self._threads.close()

    def start_routing(self, is_in_root: np.ndarray) -> None:
        self.train.start_with(is_in_root[None])
        self._valid.start_with_all()

    def _start_with(self, terms: RowTerms) -> None:
        self.terms = (*terms, np.empty(0, np.int64))[:3]
        # Boosting needs the leaves of all rows, even of those that `row_share` left out.
        self.start_routing((terms[1] != 0) | isinstance(self.settings, BoostingSettings))


def start(cohort: Cohort, settings: JointSettings) -> PartyClient:
    return PartyClient(cohort, settings)
