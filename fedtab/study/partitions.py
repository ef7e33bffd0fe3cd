"""Partition names, and leaving out the runs that a partition makes infeasible."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from fedtab.errors import FedtabError, suggest
from fedtab.registry import PARTITIONERS
from fedtab.runs.grid import Grid
from fedtab.settings.base import Transport
from fedtab.settings.datasets import DatasetSettings
from fedtab.settings.learners import training_obstacle
from fedtab.settings.nets import role_in
from fedtab.study.datasets import StudyDataset
from fedtab.study.models import StudyModel

_NUMBERS = {int: r"[0-9]{1,7}", float: r"([0-9]+\.?[0-9]*|\.[0-9]+)(e-?[0-9]{1,2})?"}


class Partition(NamedTuple):
    kind: str
    value: float | None

    @property
    def is_vertical(self) -> bool:
        return self.kind == "vertical"


def parse_partition(name: str) -> Partition:
    kind, dash, number = name.partition("-")
    partitioner = PARTITIONERS.get(kind)
    if partitioner is None or bool(dash) != bool(partitioner.parameter):
        forms = [f"{k}-{p.parameter}".rstrip("-") for k, p in PARTITIONERS.items()]
        raise FedtabError(f"'{name}' is not a partition. {suggest(name, forms)}")
    if not dash:
        return Partition(kind, None)
    is_whole = partitioner.number is int
    smallest, largest = partitioner.bounds
    is_number = len(number) < 20 and re.fullmatch(_NUMBERS[partitioner.number], number)
    if not is_number or not smallest <= float(number) <= largest:
        raise FedtabError(
            f"in '{name}', {partitioner.parameter} should be a {'whole ' * is_whole}number from "
            f"{smallest} to {largest}, as in {kind}-{2 if is_whole else 0.5}."
        )
    return Partition(kind, partitioner.number(number))


def partition_obstacle(
    dataset: DatasetSettings, partition: Partition, clients: int | str
) -> str | None:
    """Why the data set cannot be partitioned this way, whatever its rows hold. None if it can."""
    if dataset.federation:
        own = "vertical" if dataset.id_column else "natural"
        is_own = (partition.kind, clients) == (own, "sites")
        return None if is_own else f"its rows are at real sites, which is {own} with clients: sites"
    if partition.is_vertical:
        lacks_parties = clients == "sites" and not dataset.id_column
        return (
            "the data set does not have one file per party, joined by an id_column"
            if lacks_parties
            else None
        )
    needs = PARTITIONERS[partition.kind].needs
    if needs == "classes" and dataset.task == "regression":
        return "label skew needs classes, and the task is regression"
    if needs == "quantity" and dataset.task != "regression":
        return "target skew needs a numeric target, and the task is classification"
    if (needs == "sites" or clients == "sites") and not dataset.client_column:
        return "the data set has no client_column"
    return None


def _split_obstacle(dataset: StudyDataset, model: StudyModel, is_vertical: bool) -> str | None:
    """A label holder that trains alone has all training sites' rows, and one model for new ones."""
    role = role_in(model.settings)
    if dataset.settings.split == "new-site" and role.is_personal and not is_vertical:
        return f"{dataset.name} is tested on new sites, which have no model of their own"
    return None


def without_infeasible_runs(
    grid: Grid,
    datasets: Mapping[str, StudyDataset],
    partitions: Mapping[str, Partition],
    models: Mapping[str, StudyModel],
    transport: Transport,
) -> tuple[Grid, list[str]]:
    """Return the grid without the runs that cannot be trained, and a notice for each reason."""
    left_out: list[Any] = []
    notices = []
    barred: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)  # names, in order
    running = set()
    for division in product(grid.datasets, grid.partitions, grid.clients):
        dataset, partition, clients = division
        if reason := partition_obstacle(datasets[dataset].settings, partitions[partition], clients):
            left_out.append(division)
            per_site = " with one client per site" if clients == "sites" else ""
            notices.append(f"Left out {partition}{per_site} on {dataset}: {reason}.")
            continue
        for name in grid.models:
            model, is_vertical = models[name].on(dataset), partitions[partition].is_vertical
            where: Any = "sites" if datasets[dataset].federation else transport
            is_weighted = bool(datasets[dataset].settings.weight_column)
            reason = training_obstacle(model.settings, is_vertical, where, is_weighted)
            for member in (models[own.name].on(dataset) for own in model.members):
                if not reason and training_obstacle(
                    member.settings, is_vertical, where, is_weighted
                ):
                    reason = f"its member {member.name} is left out"
            if reason := reason or _split_obstacle(datasets[dataset], model, is_vertical):
                left_out.append((*division, name))
                shown = f"{name} on {dataset}" if models[name].per_dataset else name
                barred[partition, reason][shown] = None
            else:
                running.add(name)
    notices += [
        f"Left out {', '.join(names)} under {partition}: {reason}."
        for (partition, reason), names in barred.items()
    ]
    kept = tuple(name for name in grid.models if name in running)
    return replace(grid, models=kept, left_out=tuple(left_out)), notices
