"""FedSGD: a round is one step. Clients sum their rows' gradients, and the server has the optimiser.

McMahan et al., Communication-Efficient Learning of Deep Networks from Decentralized Data.
A hash of a row's id decides whether it is in a step's batch, and its dropout. So the step is the
same, to rounding, for every division of the rows.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from fedtab.errors import ImpossibleError
from fedtab.nets.algorithms.fedavg import Algorithm
from fedtab.nets.stack.optimizers import optimizer_for
from fedtab.nets.stack.stacks import Stack
from fedtab.nets.stack.trainer import LocalModels
from fedtab.randomness import hash_keys, hashes


class FedSgd(Algorithm):
    has_joint_batches = True

    def start_client(self, model: Tensor) -> None:
        self.stacked.network.max_gradient_norm = None  # the server clips the whole batch's
        examples = self.trainer.examples
        self._row_weights = examples.weights
        if examples.weights is not None:  # they are relative to each client's own mean
            means = examples.total_weights / np.maximum(examples.sizes, 1)
            self._row_weights = examples.weights * model.new_tensor(means[examples.owners])

    def train_locally(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        return torch.stack([self._term(stack, [place], model, number) for place in stack.places])

    def send(self, stack: Stack, model: Tensor, trained: Tensor) -> Tensor:
        return trained

    def sum_at_once(self, stacks: list[Stack], model: Tensor, number: int) -> Tensor:
        places = [place for stack in stacks for place in stack.places]
        return self._term(stacks[0], sorted(places), model, number)

    def origin(self, model: Tensor) -> Tensor:
        return torch.zeros_like(model)

    def _term(self, like: Stack, places: list[int], model: Tensor, number: int) -> Tensor:
        """The sum of the gradients of these clients' rows in the batch, then their number."""
        trainer, examples = self.trainer, self.trainer.examples
        starts, sizes = examples.starts[places], examples.sizes[places]
        held = np.concatenate([*map(np.arange, starts, starts + sizes)])
        keys = hashes(hash_keys(self.seed, "joint batches", [number])[0], self.row_ids[held])
        is_drawn = (keys >> 11) * 2.0**-53 < trainer.batch_sizes[0] / self.rows
        rows, keys = torch.from_numpy(held[is_drawn]).to(model.device), keys[is_drawn]

        total, most = torch.zeros_like(model), self.stacked.block_rows
        for first in range(0, len(rows), most):
            block = rows[first : first + most]
            # As one client. With a single row it would count as too small for training mode.
            alone = replace(like, clients=[0], sizes=[len(block) + 1], batch_size=len(block))
            weights = None if self._row_weights is None else self._row_weights[block]
            local = LocalModels(trainer, alone, model, number)
            mean = local.gradients(block, weights=weights, keys=keys[first : first + most])
            total.add_(mean[0], alpha=len(block))
        return torch.cat([total, total.new_tensor([len(rows)])])

    def start_server(self, model: Tensor) -> None:
        if len(model) > self.weight_count:
            raise ImpossibleError(
                "fedsgd takes no network with frozen parameters or with buffers, such as "
                "BatchNorm's statistics, which would depend on who holds which rows. Use LayerNorm"
            )
        self._optimizer = optimizer_for(model.clone()[None], self.settings)
        state = vars(self._optimizer).items()
        self.memory = {name: value for name, value in state if isinstance(value, Tensor)}

    def combine(self, model: Tensor, received: Tensor) -> Tensor:
        if not received[-1]:
            return model
        gradient = received[:-1] / received[-1]
        self.log["gradient_norm"] = norm = gradient.norm()
        if (longest := self.stacked.network.max_gradient_norm) is not None:
            gradient *= (longest / (norm + 1e-6)).clamp(max=1)
        vars(self._optimizer).update(self.memory)  # which a checkpoint may have replaced
        self._optimizer.weights.copy_(model)
        self._optimizer.step(gradient[None])
        return self._optimizer.weights[0]


ALGORITHM = FedSgd
