"""Local training: one batched step advances a whole stack of clients."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from fedtab.nets.batches import batches, steps_per_epoch
from fedtab.nets.examples import Examples, task_loss
from fedtab.nets.network import StackedNetwork
from fedtab.nets.optimizers import OPTIMIZERS
from fedtab.settings.nets import NetSettings

# Numbers that one stack may hold. A CPU is fastest while they fit its cache.
CPU_STACK_CELLS = 2**23
GPU_STACK_CELLS = 2**28
_STEPS_PER_TRANSFER = 512

# Given the weights and gradients [clients, numbers] of a stack's leading clients, those that
# still have a batch, it changes the gradients in place.
Correction = Callable[[Tensor, Tensor], object]


@dataclass(frozen=True)
class Stack:
    """Clients that train together, in falling order of size."""

    clients: list[int]
    steps: list[int]  # per round; 0 for a client without training rows
    rows: Tensor  # [clients, 1], on the device

    def __len__(self) -> int:
        return len(self.clients)


class LocalTrainer:
    def __init__(
        self,
        stacked: StackedNetwork,
        examples: Examples,
        settings: NetSettings,
        batch_size: int,
        seed: int,
    ) -> None:
        self.stacked, self.examples, self.settings = stacked, examples, settings
        self.batch_size, self.seed = batch_size, seed
        self.stacks = self._form_stacks()

    def train(
        self, stack: Stack, models: Tensor, round_number: int, correct: Correction | None = None
    ) -> Tensor:
        """Return the models [clients, numbers] after a round's local epochs."""
        weights, statistics = self.stacked.unpack(models)
        all_gradients = torch.empty_like(weights)
        optimizer = OPTIMIZERS[self.settings.optimizer](weights, self.settings.learning_rate)
        # Batch statistics would erase a lone row, so its client uses the running ones.
        self.stacked.network.train(bool(self.examples.sizes[stack.clients[0]] > 1))
        for active, steps in self._stretches(stack, round_number):
            leaves = self.stacked.use(weights[:active], [part[:active] for part in statistics])
            gradients = all_gradients[:active]
            for rows in steps:
                self._differentiate(rows, leaves, gradients)
                if correct is not None:
                    correct(weights[:active], gradients)
                optimizer.step(gradients)
        return torch.cat([weights, *statistics], dim=1)

    def _differentiate(self, rows: Tensor, leaves: list[Tensor], gradients: Tensor) -> None:
        network, clients = self.stacked.network, len(gradients)
        outputs, penalty = network(self.examples.inputs.index_select(0, rows))
        loss = task_loss(outputs, self.examples.targets.index_select(0, rows))
        if penalty is not None:
            loss = loss + penalty
        # Batches are equally large, so this is the sum of the clients' own mean losses.
        parts = torch.autograd.grad(loss * clients, leaves)
        torch.cat([part.reshape(clients, -1) for part in parts], dim=1, out=gradients)
        if network.max_gradient_norm is not None:
            norms = torch.linalg.vector_norm(gradients, dim=1, keepdim=True)
            gradients *= (network.max_gradient_norm / (norms + 1e-6)).clamp_(max=1)

    def _stretches(self, stack: Stack, round_number: int) -> Iterator[tuple[int, Tensor]]:
        """Yield how many leading clients train, and their rows [steps, batch size * clients]."""
        sizes, epochs = self.examples.sizes, self.settings.local_epochs
        sources = [
            batches(self.seed, round_number, client, sizes[client], self.batch_size, epochs)
            for client in stack.clients
        ]
        starts = self.examples.starts[stack.clients]
        done = 0
        for active in range(len(stack), 0, -1):
            while done < stack.steps[active - 1]:
                steps = min(stack.steps[active - 1] - done, _STEPS_PER_TRANSFER)
                own_rows = np.array([list(islice(source, steps)) for source in sources[:active]])
                rows = (own_rows.transpose(1, 2, 0) + starts[:active]).reshape(steps, -1)
                yield active, torch.from_numpy(rows).to(self.examples.inputs.device)
                done += steps

    def _form_stacks(self) -> list[Stack]:
        sizes, inputs = self.examples.sizes, self.examples.inputs
        activations = self.batch_size * sum(layer.width for layer in self.stacked.layers.values())
        # Weights, gradients twice over and Adam's two moments.
        cells_per_client = 5 * len(self.stacked.initial) + activations
        most = max(1, (CPU_STACK_CELLS if inputs.is_cpu else GPU_STACK_CELLS) // cells_per_client)
        by_size = np.argsort(-sizes, kind="stable")
        # Clients without batch statistics cannot share a stack with the others.
        kinds = [kind for kind in np.split(by_size, [int(np.sum(sizes > 1))]) if kind.size]
        epochs = self.settings.local_epochs
        return [
            Stack(
                clients.tolist(),
                [epochs * steps_per_epoch(int(size), self.batch_size) for size in sizes[clients]],
                torch.from_numpy(sizes[clients, None]).to(inputs),
            )
            for kind in kinds
            for clients in np.array_split(kind, -(-len(kind) // most))
        ]
