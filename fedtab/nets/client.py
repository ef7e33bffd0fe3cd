"""A network's client: it trains and validates on its rows, and keeps what is personal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from fedtab.errors import FedtabError
from fedtab.features.encoding import Encoding, output_width
from fedtab.features.statistics import ColumnStatistics
from fedtab.federation.client import Cohort, Operations, Terms
from fedtab.federation.learner import Arrays, Details
from fedtab.federation.prepared import key_of
from fedtab.federation.validation import is_right, row_losses
from fedtab.nets.algorithms.fedavg import algorithm_class
from fedtab.nets.device import choose_device
from fedtab.nets.model import NetModel
from fedtab.nets.network import StackedNetwork, build_network, require_finite, to_arrays
from fedtab.nets.quantising import block_sizes
from fedtab.nets.sent import as_figures, as_terms, require_messages, require_models
from fedtab.nets.stack.examples import Examples, on_own_rows
from fedtab.nets.stack.stacks import Stack
from fedtab.nets.stack.trainer import LocalTrainer
from fedtab.settings.nets import NetSettings, added, role_in, uses_masks


class NetClient(ColumnStatistics):
    """model: the global one, as far as the server has sent it. encodings: one for each client."""

    operations: ClassVar[Operations] = {
        **ColumnStatistics.operations,
        "build": "nothing",
        "use_model": "nothing",
        "use_change": "nothing",
        "use_published": "nothing",
        "validate": "sum",
        "own_algorithm": "rows",
    }
    # How a round's result leaves, by what the algorithm's role `sends`.
    summing: ClassVar[Operations] = {"train_and_sum": "rounded sum"}
    showing: ClassVar[Operations] = {"train": "nothing", "own_message": "each"}
    # Under `update_bits`. Only a client without masks shows its own update.
    quantising: ClassVar[Operations] = {
        "train_and_hold": "nothing",
        "update_sizes": "rounded sum",
        "update_levels": "sum",
    }

    def __init__(self, cohort: Cohort, settings: NetSettings) -> None:
        super().__init__(cohort)
        torch.set_num_threads(cohort.threads)
        self.settings, self.is_masked = settings, uses_masks(settings)
        self.device, self._warnings = choose_device(settings.device)
        sending = self.showing if role_in(settings).shows_each_message else self.summing
        if added(settings, "update_bits"):
            sending = {
                **self.quantising,
                **({} if self.is_masked else {"quantised_update": "each"}),
            }
        self.operations = {**self.operations, **sending}  # type: ignore[misc]

    def build(
        self, encoding: Arrays, batch_size: np.ndarray, initial: np.ndarray, totals: np.ndarray
    ) -> None:
        """totals: all clients' training rows, and the sum of their weights."""
        rows, weight = totals.tolist()
        count, model = len(self.cohort.shards), torch.tensor(initial)
        self.set_up(
            [Encoding.from_arrays(encoding)] * count,
            [int(batch_size)] * count,
            model.dtype,
            weight / rows,
        )
        self.model = model.to(self.device)
        cohort, kind = self.cohort, algorithm_class(self.settings)
        self.algorithm: Any = kind(self.stacked, self.settings, cohort.clients, cohort.seed)
        row_ids = np.concatenate([shard.train.row_id for shard in cohort.shards])
        self.algorithm.join_client(self.trainer, self.model, int(rows), row_ids)
        self._figures = np.zeros((count, len(kind.client_logs), 2))

    def set_up(
        self,
        encodings: Sequence[Encoding],
        batch_sizes: Sequence[int],
        dtype: torch.dtype,
        mean_weight: float = 1.0,
    ) -> None:
        """Build the network, and put the encoded rows on the device."""
        cohort, task = self.cohort, self.schema.task
        self.encodings, self.batch_size = encodings, max(batch_sizes)
        self.stacked = build_network(encodings[0], self.schema, self.settings, cohort.seed)
        self.stacked.network.to(self.device, dtype)
        self.model = self.stacked.initial.to(self.device, dtype)
        train = [shard.train for shard in cohort.shards]
        if self.schema.weight:  # near 1, they suit float32 and the fixed point of masks
            train = [replace(rows, weight=rows.weights / mean_weight) for rows in train]
        self._valid_weights = np.concatenate([shard.valid.weights for shard in cohort.shards])
        parts = train, [shard.valid for shard in cohort.shards]
        key = *(key_of(e.arrays()) for e in {id(e): e for e in encodings}.values()), dtype
        self.rows, self.valid = cohort.shards[0].prepared.once(
            "examples", key, lambda: [Examples(part, encodings, task, self.model) for part in parts]
        )
        self.trainer = LocalTrainer(self.stacked, self.rows, self.settings, batch_sizes, cohort)

    def use_model(self, shared: np.ndarray) -> None:
        self.model = self.model.clone()
        self.model[self.algorithm.shared] = torch.from_numpy(shared).to(self.device)

    def use_change(self, *message: np.ndarray) -> None:
        self.use_model(self.algorithm.changed(self.model, *message).numpy(force=True))

    def use_published(self, arrays: Arrays) -> None:
        for name, array in arrays.items():
            self.algorithm.memory[name] = torch.tensor(array, device=self.device)

    def train_and_sum(self, number: int) -> Terms:
        if self.is_masked:
            return self._own_messages(number)
        stacks = self.trainer.participants(number)
        if (total := self.algorithm.sum_at_once(stacks, self.model, number)) is not None:
            return total.numpy(force=True)
        return sum(sent.sum(0) for _, sent in self._train_stacks(number)).numpy(force=True)  # type: ignore[union-attr]

    def train(self, number: int) -> None:
        self._unsent = dict(self._own_messages(number))

    def own_message(self, client: int) -> np.ndarray:
        return self._unsent.pop(client)

    def train_and_hold(self, number: int) -> None:
        """Keep each client's update: the part to be quantised, and the rest."""
        origin = self.algorithm.origin(self.model).numpy(force=True)
        self._held = {
            client: (sent[: len(origin)] - sent[-1] * origin, sent[len(origin) :].copy())
            for client, sent in self._own_messages(number)
        }

    def quantised_update(self, client: int, number: int) -> list[np.ndarray]:
        return self.algorithm.quantiser.pack(*self._held.pop(client), number, client)

    def update_sizes(self) -> Iterator[tuple[int, np.ndarray]]:
        for client, (change, rest) in self._held.items():
            yield client, np.concatenate([block_sizes(change), rest])

    def update_levels(self, steps: np.ndarray, number: int) -> Iterator[tuple[int, np.ndarray]]:
        held, self._held = self._held, {}
        for client, (change, _) in held.items():
            yield client, self.algorithm.quantiser.levels(change, steps, number, client)

    def validate(self, number: int) -> Terms:
        """The total loss, score and weight of the validation rows. Then see `summed`."""
        inputs = self.valid.inputs
        if not len(inputs) and len(sample := self.rows.inputs[: self.batch_size]):
            # Finite weights can still overflow, and there is no validation loss to show it.
            require_finite(self.stacked.evaluate(self.model, sample), "outputs")
        outputs = self.stacked.evaluate(self.model, inputs) if len(inputs) else None
        return self.summed(self.validation_sums(outputs))

    def own_algorithm(self) -> Any:
        return self.algorithm

    def validation_sums(self, outputs: Tensor | None) -> np.ndarray:
        """For each client, the first three numbers of `validate`: [clients, 3]."""
        sizes, task = self.valid.sizes, self.schema.task
        if outputs is None:
            return np.zeros((len(sizes), 3))
        raw, targets = outputs.numpy(force=True), self.valid.targets.numpy(force=True)
        margins, owners = raw.T.astype(np.float64, order="C"), self.valid.owners
        with np.errstate(all="ignore"):
            # A loss beyond the network's own precision counts as a divergence.
            losses = row_losses(task, margins, targets).astype(raw.dtype)
        if task == "regression":
            scores = losses * np.array([e.target_scale[1] ** 2 for e in self.encodings])[owners]
        else:
            scores = is_right(margins, targets)
        terms = (values * self._valid_weights for values in (losses, scores, 1))
        sums = [np.bincount(owners, values, len(sizes)) for values in terms]
        return np.column_stack(sums).astype(np.float64)  # no rows would give integers

    def summed(self, sums: np.ndarray) -> Terms:
        """Append, for each of the algorithm's `client_logs`, its weighted value and the weight."""
        terms = np.column_stack([sums, self._figures.reshape(len(sums), -1)])
        self._figures.fill(0)
        return self.by_client(terms) if self.is_masked else terms.sum(0)

    def state(self) -> Arrays:
        return self.algorithm.state()

    def resume(self, state: Arrays) -> None:
        self.algorithm.resume(state, self.device)

    def details(self) -> Details:
        return {
            "device": self.device.type,
            "parameters": self.stacked.weight_count,
            "inputs": self.encodings[0].width,
            "batch_size": self.batch_size,
            "warnings": self._warnings,
            **self.stacked.network.details(),
        }

    def _train_stacks(self, number: int) -> Iterator[tuple[Stack, Any]]:
        """Yield each stack and what it sends. The terms of a sum come as one tensor."""
        name, shapes = self.settings.algorithm, set[torch.Size]()
        is_summed = not role_in(self.settings).shows_each_message
        for stack in self.trainer.participants(number):
            model = self.model.clone()  # a user's algorithm may change it in place
            trained = self.algorithm.train_locally(stack, model, number)
            if not isinstance(trained, Tensor):
                raise FedtabError(
                    f"{name}: `train_locally` should return the stack's models, a tensor of shape "
                    f"{[len(stack), len(model)]}."
                )
            sent = self.algorithm.send(stack, model, trained)
            require_messages(sent, len(stack), name)
            self._take_log(stack)
            yield stack, as_terms(sent, shapes, name) if is_summed else sent

    def _take_log(self, stack: Stack) -> None:
        names, log = self.algorithm.client_logs, self.algorithm.log
        while log:
            name, logged = log.popitem()
            values = as_figures(name, logged, names, len(stack), self.settings.algorithm)
            weights = stack.weights.numpy(force=True)[:, 0] * np.isfinite(values)
            weighted = np.where(weights > 0, values, 0) * weights
            self._figures[stack.places, names.index(name)] = np.column_stack([weighted, weights])

    def _own_messages(self, number: int) -> Iterator[tuple[int, np.ndarray]]:
        for stack, sent in self._train_stacks(number):
            for client, own in zip(stack.clients, sent, strict=True):
                # A copy, as a transport would make: either side may change its own in place.
                yield client, own.detach().to("cpu", copy=True).numpy()


class PersonalClient(NetClient):
    """Each client has its own model, and is judged on its own rows. All keep the same round.

    latest, kept: the clients' models, [clients, numbers].
    """

    operations: ClassVar[Operations] = {
        **NetClient.operations,
        "keep": "nothing",
        "personal_model": "each",
    }

    latest: Tensor
    kept: Tensor | None = None
    _on_cpu: StackedNetwork | None = None

    def validate(self, number: int) -> Terms:
        self.latest = self.model.new_empty(len(self.encodings), len(self.model))
        for stack in self.trainer.stacks:
            models = self.algorithm.personalise(stack, self.model.clone(), number)
            require_models(models, [len(stack), len(self.model)], self.settings.algorithm)
            self.latest[stack.places] = models.detach().to(self.latest)
            self._take_log(stack)
        return self.summed(self.own_validation_sums(self.latest))

    def own_validation_sums(self, models: Tensor) -> np.ndarray:
        """`validation_sums` for these models, one for each client."""
        require_finite(models, "weights")
        outputs = self.model.new_empty(len(self.valid.inputs), output_width(self.schema))
        for stack in self.trainer.stacks:
            own = stack.places
            for rows, _, block in on_own_rows(self.stacked, models[own], own, self.valid):
                outputs[rows] = block
            # Finite weights can still overflow, and there is no validation loss to show it.
            if unseen := [place for place in own if not self.valid.sizes[place]]:
                for _, _, block in on_own_rows(self.stacked, models[unseen], unseen, self.rows):
                    require_finite(block, "outputs")
        return np.where(self.has_model()[:, None], self.validation_sums(outputs), 0)

    def has_model(self) -> np.ndarray:
        return (self.rows.sizes > 0) | self.algorithm.has_global_model

    def keep(self) -> None:
        self.kept = self.latest

    def own_model(self, client: int) -> NetModel | None:
        place = self.cohort.numbers.index(client)
        if self.kept is None or not self.has_model()[place]:
            return None
        encoding = self.encodings[place]
        if self._on_cpu is None:  # one network serves all the clients' vectors
            self._on_cpu = build_network(encoding, self.schema, self.settings, seed=0)
        return NetModel(self.schema, encoding, self._on_cpu, self.kept[place].cpu())

    def state(self) -> Arrays:
        return super().state() | ({} if self.kept is None else to_arrays({"kept": self.kept}))

    def resume(self, state: Arrays) -> None:
        super().resume(state)
        if "kept" in state:
            self.kept = self.latest = torch.tensor(state["kept"], device=self.device)


def start(cohort: Cohort, settings: NetSettings) -> NetClient:
    return (PersonalClient if role_in(settings).is_personal else NetClient)(cohort, settings)
