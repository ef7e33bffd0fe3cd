"""Which clients are simulated together."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from fedtab.nets.batches import steps_per_epoch
from fedtab.nets.examples import Examples
from fedtab.nets.network import StackedNetwork

# Numbers that one stack may hold. A CPU is fastest while they fit its cache.
CPU_STACK_CELLS = 2**22
GPU_STACK_CELLS = 2**28


@dataclass(frozen=True)
class Stack:
    """Clients that train together, in falling order of size."""

    clients: list[int]
    sizes: list[int]  # training rows
    rows: Tensor  # the same as [clients, 1], on the device
    batch_size: int
    epochs: int

    def __len__(self) -> int:
        return len(self.clients)

    @property
    def steps(self) -> list[int]:
        """Over all epochs; 0 for a client without training rows."""
        return [self.epochs * steps_per_epoch(size, self.batch_size) for size in self.sizes]


def form_stacks(
    clients: np.ndarray,
    epochs: np.ndarray,
    batch_sizes: np.ndarray,
    examples: Examples,
    stacked: StackedNetwork,
) -> list[Stack]:
    """Divide `clients`. `epochs` and `batch_sizes` have an entry for every client of the run."""
    sizes, inputs = examples.sizes, examples.inputs
    width = sum(layer.width for layer in stacked.layers.values())
    cells = CPU_STACK_CELLS if inputs.is_cpu else GPU_STACK_CELLS

    def kind(client: int) -> tuple[bool, int, int]:
        # Clients without batch statistics cannot share a stack with the others.
        return bool(sizes[client] <= 1), int(batch_sizes[client]), int(epochs[client])

    stacks = []
    ordered = sorted(clients, key=lambda client: (kind(client), -sizes[client]))
    for (_, batch_size, own_epochs), group in groupby(ordered, kind):
        alike = np.array(list(group))
        # Weights, gradients twice over and Adam's two moments.
        most = max(1, cells // (5 * len(stacked.initial) + batch_size * width))
        for part in np.array_split(alike, -(-len(alike) // most)):
            rows = torch.from_numpy(sizes[part, None]).to(inputs)
            stacks.append(Stack(part.tolist(), sizes[part].tolist(), rows, batch_size, own_epochs))
    return stacks
