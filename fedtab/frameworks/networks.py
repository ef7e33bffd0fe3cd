"""A network on another framework: the same inputs, first weights and batches as in fedtab.

The framework stores the global model of each round, which fedtab then validates like its own.
"""

import zlib
from pathlib import Path
from typing import Any

import numpy as np

from fedtab.features.encoding import Encoding, output_width
from fedtab.federation.client import Cohort, in_process
from fedtab.federation.learner import Federation
from fedtab.federation.rounds import run_rounds
from fedtab.frameworks.processes import Meter
from fedtab.frameworks.projects import Project
from fedtab.nets.client import NetClient
from fedtab.nets.network import require_finite
from fedtab.nets.server import NetLearner
from fedtab.runs.arrays import read_arrays, write_arrays
from fedtab.runs.server.fitting import Fit
from fedtab.settings.learners import type_of
from fedtab.settings.nets import NetSettings

_SHAPE = {"hidden", "width", "norm", "dropout", "n_d", "n_a", "n_steps", "gamma", "norm_momentum"}
_OPTIMISER = ("optimizer", "learning_rate", "momentum", "weight_decay")


def describe_network(encoding: Encoding, outputs: int, settings: NetSettings) -> dict[str, Any]:
    """As `app.network.build` takes it."""
    own = settings.model_dump(mode="json", include=_SHAPE)
    sources = encoding.sources.tolist()
    return {"type": type_of(settings), **own, "outputs": outputs, "sources": sources}


class NetworkRun(NetLearner):
    """Making it writes the project. Its rounds replay the framework's."""

    def __init__(self, cohort: Cohort, settings: NetSettings, folder: Path) -> None:
        self._client = NetClient(cohort, settings.model_copy(update={"device": "cpu"}))
        clients = in_process(self._client)
        super().__init__(Federation(cohort.schema, clients, cohort.seed, cohort.threads), settings)
        self.project = Project(str(settings.framework), folder, cohort, settings.rounds)
        rows, translate = self._client.rows, self.project.adapter.for_networks
        assert translate is not None
        numbers = np.flatnonzero(rows.sizes)  # a client without rows has nothing to add
        arrays = {"inputs": rows.inputs.numpy(), "targets": rows.targets.numpy()}
        parts = [
            {name: array[rows.owners == client] for name, array in arrays.items()}
            for client in numbers
        ]
        network = self.stacked.network
        training = {
            **{name: getattr(settings, name) for name in _OPTIMISER},
            "batch_size": self.batch_size,
            "epochs": np.broadcast_to(settings.local_epochs, cohort.clients)[numbers].tolist(),
            "max_gradient_norm": network.max_gradient_norm,
            "sparsity_weight": getattr(network, "sparsity_weight", 0),
            # With these, `Examples.shuffled` draws as `fedtab.nets.stack.stacks.batches` does.
            "numbers": numbers.tolist(),
            "shuffle_key": zlib.crc32(b"batches"),
        }
        shape = describe_network(self.encoding, output_width(self.schema), settings)
        config = {"options": translate(settings), "training": training, "network": shape}
        self.project.write(parts, config)
        write_arrays(folder / "first.npz", self.stacked.to_arrays(self.current))

    def train(self, number: int) -> None:
        self.current = self.stacked.from_arrays(read_arrays(self._round(number))).float()
        require_finite(self.current, "weights")
        self.clients.tell("use_model", self.current.numpy())

    def replay(self, meter: Meter) -> Fit:
        progress = run_rounds(self, self.clients, self.settings.schedule())
        for number in set(range(1, self.settings.rounds + 1)) - {progress.best_round}:
            self._round(number).unlink()
        model: Any = self.model() if progress.best_round else None
        return self.project.fit(model, progress, self._client.details(), meter)

    def _round(self, number: int) -> Path:
        return self.project.output / f"round-{number}.npz"


RUN = NetworkRun
