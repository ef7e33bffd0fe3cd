"""Apple's pfl: its simulated backend and `FederatedAveraging`, in one process."""

from typing import Any

import torch
from pfl.aggregate.simulate import SimulatedBackend
from pfl.aggregate.weighting import WeightingStrategy
from pfl.algorithm import FederatedAveraging, NNAlgorithmParams
from pfl.callback.base import TrainingProcessCallback
from pfl.data.dataset import Dataset
from pfl.data.federated_dataset import FederatedDataset
from pfl.data.sampling import get_user_sampler
from pfl.hyperparam import NNTrainHyperParams
from pfl.metrics import Metrics
from pfl.model.pytorch import PyTorchModel

from . import network, project


class Model(network.Model):
    def metrics(self, *batch: torch.Tensor) -> dict[str, Any]:
        return {}


class WeightByRows(WeightingStrategy):
    """`WeightByDatapoints` would count a row once for each batch that it is in."""

    def __init__(self, rows: list[int]) -> None:
        self.rows = rows

    def postprocess_one_user(self, *, stats: Any, user_context: Any) -> tuple[Any, Metrics]:
        stats.reweight(self.rows[int(user_context.user_id)])
        return stats, Metrics()

    def postprocess_server(self, *, stats: Any, **_: Any) -> tuple[Any, Metrics]:
        stats.average()
        return stats, Metrics()


class Rounds(TrainingProcessCallback):
    def __init__(self, model: Model) -> None:
        self.model, self.number = model, 1

    def after_central_iteration(self, *_: Any, **__: Any) -> tuple[bool, Metrics]:
        network.write_round(self.number, self.model.weights())
        self.number += 1
        return False, Metrics()


def main() -> None:
    config, model = project.config(), Model()
    clients, options = range(config["clients"]), config["options"]
    examples, rounds = [network.Examples(client) for client in clients], Rounds(model)
    data = FederatedDataset(
        lambda client: Dataset(examples[client].shuffled(rounds.number), user_id=str(client)),
        get_user_sampler("minimize_reuse", list(clients)),
    )
    central = torch.optim.SGD(model.parameters(), lr=options["central_learning_rate"])
    wrapped = PyTorchModel(model, lambda parameters, lr: model.optimizer(parameters, lr), central)
    project.end_round(0)
    FederatedAveraging().run(
        NNAlgorithmParams(
            config["rounds"],
            evaluation_frequency=config["rounds"],
            train_cohort_size=len(clients),
            val_cohort_size=None,
        ),
        SimulatedBackend(data, None, postprocessors=[WeightByRows([*map(len, examples)])]),
        wrapped,
        NNTrainHyperParams(
            local_num_epochs=1,  # `shuffled` lays a client's epochs end to end
            local_learning_rate=options["local_learning_rate"],
            local_batch_size=config["training"]["batch_size"],
        ),
        callbacks=[rounds],
        send_metrics_to_platform=False,
    )


if __name__ == "__main__":
    main()
