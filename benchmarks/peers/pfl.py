"""Apple's pfl: its simulated backend and `FederatedAveraging`, in one process.

A central SGD step of size 1 on updates weighted by rows is FedAvg. Rows are tensors in memory,
and neither evaluation nor printing of metrics takes place in a timed round.
"""

from typing import Any

import torch
from pfl.aggregate.simulate import SimulatedBackend
from pfl.aggregate.weighting import WeightByDatapoints
from pfl.algorithm import FederatedAveraging, NNAlgorithmParams
from pfl.callback.base import TrainingProcessCallback
from pfl.data.dataset import Dataset
from pfl.data.federated_dataset import FederatedDataset
from pfl.data.sampling import get_user_sampler
from pfl.hyperparam import NNTrainHyperParams
from pfl.metrics import Metrics
from pfl.model.pytorch import PyTorchModel

from benchmarks.clock import Sample, Stopwatch
from benchmarks.peers.isolated import receive_task, report
from benchmarks.peers.mlp import Mlp, adam, shuffled_rows


class MlpWithoutMetrics(Mlp):
    def metrics(self, *batch: torch.Tensor) -> dict[str, Any]:
        return {}


def main() -> None:
    torch.manual_seed(0)
    task, watch = receive_task(), Stopwatch()
    network = MlpWithoutMetrics(task)
    clients, rounds = len(task["bounds"]) - 1, int(task["rounds"])

    class Lap(TrainingProcessCallback):
        def after_central_iteration(self, *_: Any, **__: Any) -> tuple[bool, Metrics]:
            report(Sample(watch.read(), network.accuracy(task)))
            watch.restart()
            return False, Metrics()

    model = PyTorchModel(network, adam, torch.optim.SGD(network.parameters(), lr=1.0))
    data = FederatedDataset(
        lambda client: Dataset(shuffled_rows(task, client)),
        get_user_sampler("minimize_reuse", list(range(clients))),
    )
    FederatedAveraging().run(
        NNAlgorithmParams(
            rounds, evaluation_frequency=rounds, train_cohort_size=clients, val_cohort_size=None
        ),
        SimulatedBackend(data, val_data=None, postprocessors=[WeightByDatapoints()]),
        model,
        NNTrainHyperParams(
            local_num_epochs=1,
            local_learning_rate=float(task["learning_rate"]),
            local_batch_size=int(task["batch_size"]),
        ),
        callbacks=[Lap()],
        send_metrics_to_platform=False,
    )


if __name__ == "__main__":
    main()
