"""Naming runs, one at a time and as cross products."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, NotRequired, Self, TypedDict

from fedtab.settings.base import Transport


class RunKey(NamedTuple):
    dataset: str
    partition: str
    clients: int | str  # a number, or "sites"
    model: str
    seed: int

    @property
    def folder(self) -> str:
        """The run's folder, relative to the study's results."""
        return f"runs/{self.dataset}/{self.partition}/{self.clients}/{self.model}/{self.seed}"

    @property
    def shards(self) -> str:
        return f"shards/{self.dataset}/{self.partition}/{self.clients}/{self.seed}"


class RunSpec(TypedDict):
    """All that shapes a run, apart from its shards."""

    run: dict[str, Any]  # a `RunKey`
    type: str
    settings: dict[str, Any]
    own_code: NotRequired[str]  # a digest of the user's algorithm file
    transport: NotRequired[Transport]  # absent for a simulation
    recalibrate: NotRequired[bool]


@dataclass(frozen=True)
class Grid:
    """A cross product of runs. It keeps a spec short where a list of them would not."""

    datasets: tuple[str, ...]
    partitions: tuple[str, ...]
    clients: tuple[int | str, ...]
    models: tuple[str, ...]
    seeds: tuple[int, ...]
    # (data set, partition, clients), and then a model if only that one is left out.
    left_out: tuple[tuple[str, str, int | str] | tuple[str, str, int | str, str], ...] = ()

    def __iter__(self) -> Iterator[RunKey]:
        left_out = set(self.left_out)
        for division in product(self.datasets, self.partitions, self.clients):
            if division not in left_out:
                for model, seed in product(self.models, self.seeds):
                    if (*division, model) not in left_out:
                        yield RunKey(*division, model, seed)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        axes = {name: tuple(values) for name, values in content.items() if name != "left_out"}
        return cls(**axes, left_out=tuple(tuple(entry) for entry in content["left_out"]))


def runs_of(grids: Iterable[Grid]) -> list[RunKey]:
    """Every run once, in the order in which the study names them."""
    return list(dict.fromkeys(key for grid in grids for key in grid))
