"""What pfl and Flower share: the MLP with fedtab's initial weights, its rows and its optimiser."""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
from torch import Tensor, nn


class Mlp(nn.Sequential):
    def __init__(self, task: Mapping[str, np.ndarray]) -> None:
        layers: list[nn.Module] = []
        for before, after in zip(task["widths"][:-1], task["widths"][1:], strict=True):
            layers += [nn.Linear(before, after), nn.ReLU()]
        super().__init__(*layers[:-1])
        nn.utils.vector_to_parameters(torch.tensor(task["weights"]), self.parameters())

    def loss(self, inputs: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self(inputs), targets)

    @torch.no_grad()
    def accuracy(self, task: Mapping[str, np.ndarray]) -> float:
        predicted = self(torch.from_numpy(task["test_inputs"])).argmax(1).numpy()
        return float(np.mean(predicted == task["test_targets"]))


def adam(parameters: Iterable[Tensor], lr: float) -> torch.optim.Adam:
    """Fused, which is torch's fastest on a CPU and what fedtab uses."""
    return torch.optim.Adam(parameters, lr=lr, fused=True)


def shuffled_rows(task: Mapping[str, np.ndarray], client: int) -> tuple[Tensor, Tensor]:
    first, stop = task["bounds"][client : client + 2].tolist()
    order = first + torch.randperm(stop - first)
    return torch.from_numpy(task["inputs"])[order], torch.from_numpy(task["targets"])[order]
