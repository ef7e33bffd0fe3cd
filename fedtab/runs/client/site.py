"""A place that holds rows: it takes an assignment, and builds the client objects for it.

Run as a module, it is one client's process, and opens no other client's file. Without a client's
number, the process deals out the test rows instead.
"""

import logging
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np

from fedtab.data.schema import Rows
from fedtab.data.shards import Shards
from fedtab.federation.client import Agent, Client, Cohort, Keys, Shard, refusal
from fedtab.federation.clients import ERRORS
from fedtab.federation.learner import Arrays
from fedtab.federation.messages import Message
from fedtab.federation.processes import serve
from fedtab.runs.arrays import read_arrays, write_arrays


class Assignment(TypedDict):
    """What the clients are to do. It is plain JSON, and the same for all of them.

    work: a function of this site, a `Cohort` and this assignment, which returns client objects.
    checkpoint: see `checkpoint_prefix`.
    is_masked: all sums must be masked, whether or not the settings ask for it.
    run: under which a real site keeps the model and its scores. Empty for a search's trial.
    uses_all_rows: the validation and test rows are for training too.
    """

    work: str
    type: str
    settings: dict[str, Any]
    algorithm_file: str | None
    seed: int
    threads: int
    checkpoint: str
    is_masked: bool
    run: str
    uses_all_rows: NotRequired[bool]


def reuses_data(assignment: Assignment) -> bool:
    """A search's trials do, unless a user's algorithm might change the rows that they share."""
    return not assignment["run"] and not assignment["algorithm_file"]


@dataclass
class Site:
    """clients: those that it holds. dealt: its test rows, if the shards' file has everybody's."""

    shards: Shards
    clients: Sequence[int]
    is_simulated: bool
    dealt: Arrays | None = None
    has_secret_noise: bool = False

    def parts(self, assignment: Assignment) -> list[Client]:
        for shard in self._rows:
            shard.prepared.is_kept = reuses_data(assignment)
        cohort = Cohort(
            self.shards.schema,
            self._all_rows() if assignment.get("uses_all_rows") else self._rows,
            self.clients,
            len(self.shards.manifest["clients"]),
            assignment["seed"],
            assignment["threads"],
            self.shards.holdings,
            Path(assignment["checkpoint"]),
            self.has_secret_noise,
        )
        parts = pkgutil.resolve_name(assignment["work"])(self, cohort, assignment)
        return [*parts, Keys(cohort)] if assignment["is_masked"] else parts

    def read_test(self) -> tuple[Rows, np.ndarray]:
        """Its test rows, and each one's client: NaN if no client holds its class."""
        if self.dealt is None:
            return self.shards.read_test(), self.shards.read_test_owners()
        arrays = dict(self.dealt)
        owner = arrays.pop("owner")
        return Rows(**arrays), owner

    def _all_rows(self) -> list[Shard]:
        """A row that no client holds goes to the first, as it does to be scored."""
        test, owner = self.read_test()
        shards, none = [], np.arange(0)
        for client, shard in zip(self.clients, self._rows, strict=False):
            own = test if self.shards.holdings else test.take(np.nan_to_num(owner) == client)
            shards.append(
                Shard(Rows.joined([shard.train, shard.valid, own]), shard.valid.take(none))
            )
        return shards

    @cached_property
    def _rows(self) -> list[Shard]:
        return [Shard(*parts) for parts in self.shards.read_clients(self.clients)]


def deal_test_rows(shards: Shards, folder: Path) -> None:
    """Give each client a file of its own test rows, as a real site would have.

    Rows of a class that no client holds go to the first, so that a global model is scored on all.
    """
    test, owner, holdings = shards.read_test(), shards.read_test_owners(), shards.holdings
    for client in range(len(shards.manifest["clients"])):
        if holdings:
            own, features = np.ones(len(test), bool), np.full_like(test.features, np.nan)
            features[:, holdings[client]] = test.features[:, holdings[client]]
            rows = replace(test, features=features)
            if client:
                rows = Rows(features, np.zeros_like(test.target), test.row_id)
        else:
            rows = test.take(own := np.nan_to_num(owner) == client)
        write_arrays(folder / f"{client}.npz", rows.arrays() | {"owner": owner[own]})


def _answer(requests: Iterator[Message]) -> Iterator[Message]:
    """A request is an `Assignment`, or calls for the client objects of the last one."""
    shards, dealt, *clients = sys.argv[1:]
    site, agent = Site(Shards.open(Path(shards)), [*map(int, clients)], is_simulated=False), None
    for path in (Path(dealt, f"{client}.npz") for client in clients):
        site.dealt = read_arrays(path)
        path.unlink()  # now, since a killed job cleans nothing up
    for request in requests:
        if agent and isinstance(request, list):
            yield agent.answer(request)
            continue
        try:
            if not site.clients:
                deal_test_rows(site.shards, Path(dealt))
            else:
                if agent:
                    agent.close()
                agent = Agent(*site.parts(request))
        except tuple(ERRORS.values()) as error:
            yield refusal(error)
        else:
            yield None, None


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("fedtab").setLevel(logging.INFO)
    serve(_answer)
