"""Local training: one batched step advances a whole stack of clients."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fedtab.federation.client import Cohort
from fedtab.federation.rounds import Participation
from fedtab.nets.network import StackedNetwork
from fedtab.nets.stack.backward import FusedPass, can_fuse
from fedtab.nets.stack.dropout import Masks
from fedtab.nets.stack.examples import Examples
from fedtab.nets.stack.graphs import Step, replayed_if_it_pays
from fedtab.nets.stack.loss import loss_for, task_loss
from fedtab.nets.stack.optimizers import Adam, Sgd, optimizer_for
from fedtab.nets.stack.stacks import Stack, batches, form_stacks
from fedtab.randomness import stream
from fedtab.settings.nets import NetSettings

_STEPS_PER_TRANSFER = 512
_FEW_STEPS = 16
_ALL = slice(None)

# Given the weights and gradients [clients, numbers] of a stack's leading clients, those that
# still have a batch, it changes the gradients in place.
Correction = Callable[[Tensor, Tensor], object]

# Given a batch's representations and row numbers, it returns a mean over the rows to add to the
# loss.
Penalty = Callable[[Tensor, Tensor], Tensor]


class LocalTrainer:
    """stacks: of all the cohort's clients. clients: the number in the whole federation."""

    def __init__(
        self,
        stacked: StackedNetwork,
        examples: Examples,
        settings: NetSettings,
        batch_sizes: Sequence[int],
        cohort: Cohort,
    ) -> None:
        self.stacked, self.examples, self.settings = stacked, examples, settings
        self.batch_sizes, self.clients, self.seed = batch_sizes, cohort.clients, cohort.seed
        self._numbers = cohort.numbers
        self.loss = loss_for(settings)
        self._participation = Participation(self.clients, settings.participation, self.seed)
        self.stacks = self._stacks_of(np.arange(len(self._numbers)))
        self._spare: LocalModels | None = None

    def drawn(self, round_number: int) -> np.ndarray:
        return self._participation.drawn(round_number)

    def participants(self, round_number: int) -> list[Stack]:
        """The cohort's clients that train in this round."""
        if self._participation.count == self.clients:
            return self.stacks
        return self._stacks_of(np.flatnonzero(np.isin(self._numbers, self.drawn(round_number))))

    def for_each_client(self, start: Tensor) -> Tensor:
        """A copy of `start` [numbers] for each client of the cohort, to index by `stack.places`."""
        return start.tile(len(self._numbers), 1)

    def train(
        self,
        stack: Stack,
        models: Tensor,
        round_number: int,
        correct: Correction | None = None,
        *,
        penalty: Penalty | None = None,
        only: slice = _ALL,
        purpose: str = "batches",
    ) -> Tensor:
        """Return the models [clients, numbers] after the stack's epochs.

        models: one per client, or one [numbers] for all.
        only: the weight tensors to train. purpose: names a separate order of batches.
        """
        is_plain = correct is None and penalty is None and only == _ALL and models.is_cpu
        is_plain &= len(self.stacks) == 1 and stack is self.stacks[0]
        if is_plain and self._spare:
            local = self._spare.restarted(models)
        else:
            local = LocalModels(self, stack, models, round_number, purpose, only, is_plain)
        optimizer = self.optimizer(local.weights)
        optimizer.decayed = self.stacked.columns(only)
        for rows in self.batches(stack, round_number, purpose):
            gradients = local.gradients(rows, penalty)
            if correct is not None:
                correct(local.weights[: len(gradients)], gradients)
            optimizer.step(gradients)
        if local.can_restart:
            self._spare = local
        return local.models()

    def optimizer(self, weights: Tensor) -> Adam | Sgd:
        return optimizer_for(weights, self.settings)

    def batches(self, stack: Stack, round_number: int, purpose: str) -> Iterator[Tensor]:
        """Yield each step's row numbers, for the leading clients that still have a batch."""
        size, epochs = stack.batch_size, stack.epochs
        sources = [
            batches(self.seed, round_number, client, rows, size, epochs, purpose)
            for client, rows in zip(stack.clients, stack.sizes, strict=True)
        ]
        starts = self.examples.starts[stack.places]
        done, all_steps = 0, stack.steps
        for active in range(len(stack), 0, -1):
            while done < all_steps[active - 1]:
                steps = min(all_steps[active - 1] - done, _STEPS_PER_TRANSFER)
                own_rows = np.array([list(islice(source, steps)) for source in sources[:active]])
                rows = (own_rows.transpose(1, 2, 0) + starts[:active]).reshape(steps, -1)
                yield from torch.from_numpy(rows).to(self.examples.inputs.device)
                done += steps

    def _stacks_of(self, places: np.ndarray) -> list[Stack]:
        epochs = np.broadcast_to(self.settings.local_epochs, self.clients)[self._numbers]
        return form_stacks(
            places, self._numbers, epochs, self.batch_sizes, self.examples, self.stacked
        )


class LocalModels:
    """A stack's models while they train. Change `weights` [clients, numbers] in place only.

    The network is theirs until the last call of `gradients`: nothing else may run it in between.
    round_number, purpose: with the seed, they decide each client's dropout masks.
    """

    def __init__(
        self,
        trainer: LocalTrainer,
        stack: Stack,
        models: Tensor,
        round_number: int,
        purpose: str = "batches",
        only: slice = _ALL,
        may_restart: bool = False,
    ) -> None:
        self._stacked, self._examples = trainer.stacked, trainer.examples
        self._batch_size, self._only = stack.batch_size, only
        self._loss = trainer.loss
        self.weights, self._statistics = self._stacked.unpack(models.expand(len(stack), -1))
        self._all_gradients = torch.zeros_like(self.weights)
        self._active, self._steps = 0, [*stack.steps, 0]
        # Batch statistics would erase a lone row, so its client uses the running ones.
        network = self._stacked.network.train(stack.sizes[0] > 1)
        self._dropouts = network.dropouts() if network.training else []
        self._streams = [
            stream(trainer.seed, f"dropout of {purpose}", round_number, client)
            for client in (stack.clients if self._dropouts else ())
        ]
        # In a short round, laying out the passes takes as long as some of its steps.
        is_small = len(stack) * stack.batch_size <= self._stacked.block_rows
        is_short = stack.steps[0] <= _FEW_STEPS
        self.can_restart = may_restart and is_small and is_short and not self._dropouts
        self._passes: dict[int, tuple[Tensor, Tensor, Step]] = {}  # by the number of clients

    def restarted(self, models: Tensor) -> Self:
        """For another round of the same steps, without a penalty, in the same memory."""
        parts = self.weights, *self._statistics
        given = models.split([part.shape[1] for part in parts], dim=-1)
        for part, values in zip(parts, given, strict=True):
            part.copy_(values)
        return self

    def gradients(
        self,
        rows: Tensor,
        penalty: Penalty | None = None,
        weights: Tensor | None = None,
        keys: np.ndarray | None = None,
    ) -> Tensor:
        """Those of the leading clients for one of `trainer.batches`, valid until the next call.

        A client's loss is the mean over its batch of each row's loss times its weight.
        weights: one for each of `rows`, in place of the examples' own.
        keys: a uint64 for each of `rows`, to decide its dropout in place of the client's stream.
        """
        clients = rows.shape[0] // self._batch_size
        if clients != self._active:
            self._activate(clients)
        if self._dropouts:
            self._masks.draw(keys)
        if weights is None and self._examples.weights is not None:
            weights = self._examples.weights.index_select(0, rows)
        if penalty is None:
            self._plain_step(rows, weights)
        else:
            self._differentiate(rows, weights, penalty)
        if (longest := self._stacked.network.max_gradient_norm) is not None:
            norms = torch.linalg.vector_norm(self._trained, dim=1, keepdim=True)
            self._trained *= (longest / (norms + 1e-6)).clamp_(max=1)
        return self._gradients

    def models(self) -> Tensor:
        return torch.cat([self.weights, *self._statistics], dim=1)

    def _differentiate(
        self, rows: Tensor, weights: Tensor | None, penalty: Penalty | None = None
    ) -> None:
        network, clients = self._stacked.network, self._active
        representation, own_penalty = network.represent(self._examples.inputs.index_select(0, rows))
        outputs = self._stacked.head(representation)
        loss = self._loss(outputs, self._examples.targets.index_select(0, rows), weights, clients)
        if own_penalty is not None:
            loss = loss + own_penalty
        if penalty is not None:
            loss = loss + penalty(representation, rows)
        # Batches are equally large, so this is the sum of the clients' own mean losses.
        parts = torch.autograd.grad(loss * clients, self._leaves, materialize_grads=True)
        torch.cat([part.reshape(clients, -1) for part in parts], dim=1, out=self._trained)

    def _activate(self, clients: int) -> None:
        if clients in self._passes:
            self._active = clients
            self._gradients, self._trained, self._plain_step = self._passes[clients]
            return
        statistics = [part[:clients] for part in self._statistics]
        leaves = self._stacked.use(self.weights[:clients], statistics)
        self._leaves = [leaf.requires_grad_() for leaf in leaves[self._only]]
        self._gradients = self._all_gradients[:clients]
        self._trained = self._gradients[:, self._stacked.columns(self._only)]
        self._active = clients
        if self._dropouts:
            streams = self._streams[:clients]
            self._masks = Masks(self._dropouts, streams, self._batch_size, self.weights)
        steps = self._steps[clients - 1] - self._steps[clients]
        step = self._pass_without_autograd()
        self.can_restart &= step is not None  # autograd reads whatever the layers hold now
        # A bound method would form a cycle, and keep a stack's tensors until a collection.
        step = step or partial(LocalModels._differentiate, weakref.proxy(self))
        self._plain_step = replayed_if_it_pays(step, self.weights.device, steps)
        if self.can_restart:
            self._passes[clients] = self._gradients, self._trained, self._plain_step

    def _pass_without_autograd(self) -> Step | None:
        network = self._stacked.network
        given = self.weights[: self._active], self._gradients, self._examples, self._batch_size
        if not network.is_projected and self._only == _ALL and self._loss is task_loss:
            if can_fuse(layers := network.in_order()):
                return FusedPass(layers, *given).differentiate
            return network.own_pass(*given)
        return None
