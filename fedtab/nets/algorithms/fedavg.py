"""FedAvg, which every other algorithm starts from: the mean of the clients' models, by their rows.

McMahan et al., Communication-Efficient Learning of Deep Networks from Decentralized Data.
BatchNorm's running statistics are averaged like the weights.

The module of each algorithm binds the name `ALGORITHM` to its class.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from fedtab.errors import FedtabError
from fedtab.federation.clients import Clients, add_terms
from fedtab.federation.learner import Arrays
from fedtab.nets.network import StackedNetwork, to_arrays
from fedtab.nets.quantising import Quantiser, block_count, require_packed, unpack
from fedtab.settings.algorithms import AlgorithmSettings
from fedtab.settings.learners import algorithm_module
from fedtab.settings.nets import NetSettings, added, role_in

if TYPE_CHECKING:
    from fedtab.nets.stack.stacks import Stack
    from fedtab.nets.stack.trainer import LocalTrainer

_MEMORY = "memory."


class Algorithm:
    """The server has one object of this class, and the clients have their own.

    The two share nothing but messages. A model is a flat vector: `weight_count` trained weights,
    then the running statistics.

    memory: whatever must outlast a round on this side. It is saved in that side's checkpoint.
    log: values of the present round for the history. The clients' have a number for each client
        of the stack at hand, and their names must be in `client_logs`.
    shared: the numbers of the model that the server sends to the clients.
    published: entries of the server's `memory` that a round's participants get in theirs.
    """

    # For an algorithm in a user's file. The registry has the others' settings and roles.
    Settings = AlgorithmSettings
    sends: ClassVar[Literal["sums", "updates"]] = "sums"

    published: ClassVar[tuple[str, ...]] = ()
    client_logs: ClassVar[tuple[str, ...]] = ()
    has_global_model = False  # if it is personal: a whole one, for a client without training rows
    has_joint_batches = False  # `batch_size` counts the rows of all clients together

    rows: int  # all clients' training rows. Row weights are scaled so that they add up to this.
    trainer: "LocalTrainer"  # the clients' side only
    row_ids: np.ndarray  # the clients' side only: those of `trainer.examples`
    round: int  # the server's side only: the present round's number

    def __init__(
        self, stacked: StackedNetwork, settings: NetSettings, clients: int, seed: int
    ) -> None:
        self.stacked, self.settings, self.clients, self.seed = stacked, settings, clients, seed
        self.weight_count = stacked.weight_count
        self.shared: Tensor | slice = slice(None)
        self.memory: dict[str, Tensor] = {}
        self.log: dict[str, Tensor | float] = {}
        bits = added(settings, "update_bits")
        self.quantiser = Quantiser(bits, seed) if bits else None

    # The client half.

    def start_client(self, model: Tensor) -> None:
        """Fill `memory`, given the initial model."""

    def train_locally(self, stack: "Stack", model: Tensor, number: int) -> Tensor:
        """Return the stack's models [clients, numbers] after round `number`."""
        return self.trainer.train(stack, model, number)

    def send(self, stack: "Stack", model: Tensor, trained: Tensor) -> Any:
        """Return what leaves each client: a tensor with a row for each, or a list of tensors."""
        return weighted(trained, stack.weights)

    def sum_at_once(self, stacks: list["Stack"], model: Tensor, number: int) -> Tensor | None:
        """Optional, for speed: the sum of all that these stacks would send."""
        return None

    def origin(self, model: Tensor) -> Tensor:
        """For `update_bits`: the leading numbers of a message per unit of weight, its last number.

        Their differences from these are quantised. Running statistics and counts are not.
        """
        return model[self.shared][: self.shared_weights(model)]

    def shared_weights(self, model: Tensor) -> int:
        places = torch.arange(len(model), device=model.device)
        return int((places[self.shared] < self.weight_count).sum())

    # The server half.

    def start_server(self, model: Tensor) -> None:
        """Fill `memory`, given the initial model."""

    def combine(self, model: Tensor, received: Any) -> Tensor:
        """Return one model from the sum of what was sent, or from each client's by its number."""
        if not isinstance(received, Tensor) or received.shape != (len(model) + 1,):
            raise FedtabError(
                f"{self.settings.algorithm}: the inherited `combine` needs the sum of what the "
                "inherited `send` returns: a client's model times its weight, then that weight. "
                "Override `combine` too."
            )
        return weighted_mean(received, otherwise=model)

    def update(self, model: Tensor, average: Tensor) -> Tensor:
        """Return the next model, given what `combine` returned."""
        return average

    # How fedtab runs the halves.

    def join_client(
        self, trainer: "LocalTrainer", model: Tensor, rows: int, row_ids: np.ndarray
    ) -> None:
        self.trainer, self.rows, self.row_ids = trainer, rows, row_ids
        self.start_client(model)

    def join_server(self, clients: Clients, model: Tensor, rows: int) -> None:
        self._clients, self.rows = clients, rows
        self.start_server(model)

    def lead_round(self, model: Tensor, number: int, drawn: list[int]) -> Tensor:
        clients, self.round = self._clients, number
        received: Any
        to = None if len(drawn) == clients.count else drawn
        if absent := [name for name in self.published if name not in self.memory]:
            raise FedtabError(
                f"{self.settings.algorithm}: `published` names '{absent[0]}', which the server's "
                "`memory` lacks. Set it in `start_server`."
            )
        if self.published:
            arrays = to_arrays({name: self.memory[name] for name in self.published})
            clients.tell("use_published", arrays, to=to)
        if self.quantiser:
            received = self._quantised_sum(self.quantiser, self.origin(model), to)
        elif not role_in(self.settings).shows_each_message:
            received = torch.as_tensor(clients.sum("train_and_sum", number, to=to))
        else:
            clients.tell("train", number, to=to)
            messages = map(torch.from_numpy, clients.gather("own_message", to=to))
            received = dict(zip(drawn, messages, strict=True))
        return self.update(model, self.combine(model, received))

    def _quantised_sum(self, quantiser: Quantiser, origin: Tensor, to: list[int] | None) -> Tensor:
        clients = self._clients
        clients.tell("train_and_hold", self.round, to=to)
        if clients.is_masked:  # masked terms can only be added, so they need the same steps
            quantiser.require_room(terms := len(to or range(clients.count)))
            sizes, rest = np.split(clients.sum("update_sizes", to=to), [block_count(len(origin))])
            steps = quantiser.shared_steps(sizes, terms)
            changes = unpack(steps, clients.sum("update_levels", steps, self.round, to=to), rest)
        else:
            messages = clients.gather("quantised_update", self.round, to=to)
            require_packed(messages, len(origin))
            changes = add_terms(unpack(*message) for message in messages)
        total = torch.from_numpy(changes).to(origin)
        total[: len(origin)] += total[-1] * origin
        return total

    def broadcast_change(self, previous: Tensor, model: Tensor, number: int) -> Tensor:
        """Bring the clients from `previous` to `model`. Return it as they then have it."""
        if not self.quantiser:
            self.broadcast(model)
            return model
        count, shared = self.shared_weights(model), model[self.shared].numpy()
        change = shared[:count] - previous[self.shared][:count].numpy()
        message = self.quantiser.pack(change, shared[count:], number)
        self._clients.tell("use_change", *message)
        model[self.shared] = self.changed(previous, *message)
        return model

    def changed(
        self, previous: Tensor, steps: np.ndarray, levels: np.ndarray, rest: np.ndarray
    ) -> Tensor:
        """The shared numbers after a broadcast change. Both sides get the very same."""
        shared = torch.from_numpy(unpack(steps, levels, rest)).to(previous)
        shared[: len(levels)] += previous[self.shared][: len(levels)]
        return shared

    def broadcast(self, model: Tensor) -> None:
        self._clients.tell("use_model", model[self.shared].numpy())

    def state(self) -> Arrays:
        return to_arrays({_MEMORY + name: tensor for name, tensor in self.memory.items()})

    def resume(self, state: Arrays, device: torch.device) -> None:
        self.memory = {
            name.removeprefix(_MEMORY): torch.tensor(array, device=device)
            for name, array in state.items()
            if name.startswith(_MEMORY)
        }


def weighted(values: Tensor, weights: Tensor) -> Tensor:
    """Terms [clients, numbers + 1] whose sum gives `weighted_mean` all that it needs."""
    return torch.cat([values * weights, weights], dim=1)


def weighted_mean(total: Tensor, otherwise: Tensor) -> Tensor:
    """From a sum of `weighted` terms. otherwise: the result if no client had any weight."""
    return torch.where(total[-1] > 0, total[:-1] / total[-1], otherwise)


def algorithm_class(settings: NetSettings) -> type[Algorithm]:
    own: Any = settings.own_algorithm
    return import_module(name).ALGORITHM if (name := algorithm_module(settings)) else own


ALGORITHM = Algorithm
