"""FedAvg the plain way: client by client, with stock modules and `torch.optim`.

This is the reference that the stacked engine is tested and timed against. The two share the
encoding, the seed of the initial weights and the order of the batches, and nothing else.

    loop = PlainLoop(cohort, MlpSettings())
    validation = loop.train_round(1)
"""

import numpy as np
import torch
from torch import Tensor, nn

from fedtab.data.schema import Rows
from fedtab.features.agreement import agree_on_encoding
from fedtab.features.encoding import Encoding, output_width
from fedtab.features.statistics import ColumnStatistics
from fedtab.federation.client import Cohort, in_process
from fedtab.federation.validation import Validation
from fedtab.frameworks.app.network import build
from fedtab.frameworks.networks import describe_network
from fedtab.nets.agreement import agree_on_batch_size
from fedtab.nets.network import seeded
from fedtab.nets.stack.stacks import batches
from fedtab.settings.nets import (
    NetSettings,
    TabNetSettings,
    piecewise_bins,
)


class PlainLoop:
    """The kind of `settings` chooses the network. `network` is the global model."""

    def __init__(
        self, cohort: Cohort, settings: NetSettings, dtype: torch.dtype = torch.float32
    ) -> None:
        if settings.algorithm != "fedavg" or settings.participation < 1:
            raise ValueError("The plain loop is FedAvg with every client in every round.")
        torch.set_num_threads(cohort.threads)
        self.settings, self.seed, self.dtype = settings, cohort.seed, dtype
        self.is_regression = cohort.schema.task == "regression"
        clients = in_process(ColumnStatistics(cohort))
        self.batch_size, rows = agree_on_batch_size(clients, settings.batch_size)
        self.encoding = agree_on_encoding(clients, cohort.schema, rows, piecewise_bins(settings))
        with seeded(cohort.seed):
            network = stock_network(self.encoding, output_width(cohort.schema), settings, dtype)
        self.network = network.to(dtype)
        self.train = [self.tensors(shard.train) for shard in cohort.shards]
        self.valid = [self.tensors(shard.valid) for shard in cohort.shards if len(shard.valid)]

    def tensors(self, rows: Rows) -> tuple[Tensor, Tensor]:
        inputs = torch.tensor(self.encoding.inputs(rows.features), dtype=self.dtype)
        if self.is_regression:
            target = self.encoding.standard_target(rows.target)
            return inputs, torch.tensor(target, dtype=self.dtype)
        return inputs, torch.tensor(rows.target)

    def train_round(self, number: int) -> Validation | None:
        state = {k: v for k, v in self.network.state_dict().items() if v.is_floating_point()}
        start = {name: tensor.clone() for name, tensor in state.items()}
        average = {name: torch.zeros_like(tensor) for name, tensor in state.items()}
        all_rows = sum(len(targets) for _, targets in self.train)
        for client, (_, targets) in enumerate(self.train):
            self.network.load_state_dict(start, strict=False)
            self._train_client(client, number)
            for name, tensor in state.items():
                average[name] += tensor * (len(targets) / all_rows)
        self.network.load_state_dict(average, strict=False)
        return self._validate() if self.valid else None

    def start_client(self, client: int) -> torch.optim.Optimizer:
        settings = self.settings
        self.network.train(len(self.train[client][1]) > 1)  # a lone row has no batch statistics
        weights, rate = self.network.parameters(), settings.learning_rate
        decay = settings.weight_decay
        return (
            torch.optim.Adam(weights, rate, weight_decay=decay, decoupled_weight_decay=True)
            if settings.optimizer == "adam"
            else torch.optim.SGD(weights, rate, settings.momentum, weight_decay=decay)
        )

    def _train_client(self, client: int, number: int) -> None:
        settings, (inputs, targets) = self.settings, self.train[client]
        optimizer = self.start_client(client)
        epochs = int(np.broadcast_to(settings.local_epochs, len(self.train))[client])
        for batch in batches(self.seed, number, client, len(targets), self.batch_size, epochs):
            rows = torch.from_numpy(batch)
            optimizer.zero_grad()
            if isinstance(settings, TabNetSettings):
                outputs, negative_entropy = self.network(inputs[rows])
                (self._loss(outputs, targets[rows]) - 1e-3 * negative_entropy).backward()
                nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            else:
                self._loss(self.network(inputs[rows]), targets[rows]).backward()
            optimizer.step()

    def _loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if self.is_regression:
            return nn.functional.mse_loss(outputs[:, 0], targets)
        return nn.functional.cross_entropy(outputs, targets)

    @torch.no_grad()
    def outputs(self, inputs: Tensor) -> Tensor:
        outputs = self.network.eval()(inputs)
        return outputs[0] if isinstance(self.settings, TabNetSettings) else outputs

    def _validate(self) -> Validation:
        outputs = torch.cat([self.outputs(inputs) for inputs, _ in self.valid])
        targets = torch.cat([targets for _, targets in self.valid])
        loss = float(self._loss(outputs, targets))
        if self.is_regression:
            return Validation(loss, loss * float(self.encoding.target_scale[1]) ** 2)
        return Validation(loss, float((outputs.argmax(1) == targets).double().mean()))


def stock_network(
    encoding: Encoding, outputs: int, settings: NetSettings, dtype: torch.dtype = torch.float32
) -> nn.Module:
    """Build the unmodified network, with the names that fedtab's saved models use."""
    return build(describe_network(encoding, outputs, settings), dtype)
