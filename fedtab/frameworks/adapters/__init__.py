"""What each framework needs to be told, one module for each. Each binds the name `ADAPTER`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fedtab.settings.nets import NetSettings
from fedtab.settings.trees import BoostedSettings
from fedtab.trees.objective import Objective

Options = dict[str, Any]


@dataclass(frozen=True)
class Boosting:
    """A boosted model to train. Its inputs are the agreed bins, counted from 0, with NaN for gaps.

    rows: each client's training rows. A regression's target is standardised.
    is_categorical: for each input. Under a vertical partition, the clients' inputs are end to end.
    """

    settings: BoostedSettings
    objective: Objective
    rows: list[int]
    is_categorical: list[bool]
    is_vertical: bool
    threads: int


@dataclass(frozen=True)
class Adapter:
    """for_networks, for_trees: translate settings into a project's `options`.

    They raise `ImpossibleError` if the framework cannot train on this data.
    """

    for_networks: Callable[[NetSettings], Options] | None = None
    for_trees: Callable[[Boosting], Options] | None = None
