"""Which clients train together, and which of their rows are in each batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fedtab.nets.network import StackedNetwork
from fedtab.nets.stack.examples import Examples
from fedtab.randomness import stream

# Numbers that one stack may hold. A CPU is fastest while they fit its cache.
CPU_STACK_CELLS = 2**22
GPU_STACK_CELLS = 2**28
_FEW_ROWS = 256


@dataclass(frozen=True)
class Stack:
    """Clients that train together, in falling order of size."""

    clients: list[int]  # their numbers in the federation
    places: list[int]  # their places in the cohort, by which per-client tensors are indexed
    sizes: list[int]  # training rows
    rows: Tensor  # the same as [clients, 1], on the device
    weights: Tensor  # the sums of their rows' weights, likewise; `rows` if rows have none
    batch_size: int
    epochs: int

    def __len__(self) -> int:
        return len(self.clients)

    @property
    def steps(self) -> list[int]:
        """Over all epochs; 0 for a client without training rows."""
        return [self.epochs * steps_per_epoch(size, self.batch_size) for size in self.sizes]


def form_stacks(
    places: np.ndarray,
    numbers: Sequence[int],
    epochs: np.ndarray,
    batch_sizes: Sequence[int],
    examples: Examples,
    stacked: StackedNetwork,
) -> list[Stack]:
    """Divide the clients at these `places`. The next three arguments have an entry per place."""
    sizes, inputs = examples.sizes, examples.inputs
    width = sum(layer.width for layer in stacked.layers.values())
    cells = CPU_STACK_CELLS if inputs.is_cpu else GPU_STACK_CELLS

    def kind(place: int) -> tuple[bool, int, int]:
        # Clients without batch statistics cannot share a stack with the others.
        return bool(sizes[place] <= 1), int(batch_sizes[place]), int(epochs[place])

    stacks = []
    ordered = sorted(places, key=lambda place: (kind(place), -sizes[place]))
    for (_, batch_size, own_epochs), group in groupby(ordered, kind):
        alike = np.array(list(group))
        # Weights, gradients twice over and Adam's two moments.
        most = max(1, cells // (5 * len(stacked.initial) + batch_size * width))
        for part in np.array_split(alike, -(-len(alike) // most)):
            rows, weights = (
                torch.from_numpy(each[part, None]).to(inputs)
                for each in (sizes, examples.total_weights)
            )
            clients, own_sizes = [numbers[place] for place in part], sizes[part].tolist()
            stacks.append(
                Stack(clients, part.tolist(), own_sizes, rows, weights, batch_size, own_epochs)
            )
    return stacks


def steps_per_epoch(rows: int, batch_size: int) -> int:
    return -(-rows // batch_size)


def batches(
    seed: int,
    round_number: int,
    client: int,
    rows: int,
    batch_size: int,
    epochs: int,
    purpose: str = "batches",
) -> Iterator[np.ndarray]:
    """Yield the row numbers of each of a client's batches in a round.

    Every batch is full: an epoch's last one is filled up from the start of the same shuffle.
    """
    shuffles = _few_shuffles if rows * epochs <= _FEW_ROWS else _shuffles
    places = np.arange(steps_per_epoch(rows, batch_size) * batch_size).reshape(-1, batch_size)
    for order in shuffles(seed, purpose, round_number, client, rows, epochs):
        yield from order.take(places, mode="wrap")


def _shuffles(
    seed: int, purpose: str, round_number: int, client: int, rows: int, epochs: int
) -> Iterator[np.ndarray]:
    random = stream(seed, purpose, round_number, client)
    return (random.permutation(rows) for _ in range(epochs))


@lru_cache(maxsize=2**13)
def _few_shuffles(*key: Any) -> list[np.ndarray]:
    """Seeding takes longer than a small client's step, and a search's trials draw the same."""
    return list(_shuffles(*key))
