"""What an architecture defines, and the wrapper that runs it for many clients at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from fedtab.federation.learner import Arrays
from fedtab.nets.encoding import Encoding
from fedtab.nets.layers import stack_layers
from fedtab.randomness import stream

_EVALUATION_CELLS = 2**19


class Network(nn.Module):
    """An ordinary module. Only its `Linear` and `BatchNorm1d` layers may have weights."""

    max_gradient_norm: float | None = None  # per client and step

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return the outputs, and any penalty to add to the loss as a mean over the rows."""
        raise NotImplementedError


# Called with the encoding, the number of outputs and the model's settings.
Architecture = Callable[[Encoding, int, Any], Network]


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make the initial weights drawn inside depend on the run's seed alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(stream(seed, "weights").integers(2**63)))
        yield


class StackedNetwork:
    """A network whose model is one flat vector: the weights, then the running statistics."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.layers = stack_layers(network)
        weights: dict[str, Tensor] = {}
        statistics: dict[str, Tensor] = {}
        for path, layer in self.layers.items():
            weights |= {f"{path}.{name}": part for name, part in layer.weights.items()}
            statistics |= {f"{path}.{name}": part for name, part in layer.statistics.items()}
        self.shapes = {name: part.shape for name, part in (weights | statistics).items()}
        self.initial = torch.cat([part.flatten() for part in (weights | statistics).values()])
        self._weight_sizes = [part.numel() for part in weights.values()]
        self._statistic_sizes = [part.numel() for part in statistics.values()]
        self.weight_count = sum(self._weight_sizes)

    def unpack(self, models: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Copy models [clients, numbers] into the weights and statistics that `use` takes."""
        weights, *statistics = (
            part.clone(memory_format=torch.contiguous_format)
            for part in models.split([self.weight_count, *self._statistic_sizes], dim=1)
        )
        return weights, statistics

    def use(self, weights: Tensor, statistics: list[Tensor]) -> list[Tensor]:
        """Lend the layers these clients' tensors. Return the weights to differentiate by."""
        weight_parts = (part.detach() for part in weights.split(self._weight_sizes, dim=1))
        statistic_parts = iter(statistics)
        leaves = []
        for layer in self.layers.values():
            leaves += layer.use(
                [next(weight_parts) for _ in layer.weights],
                [next(statistic_parts) for _ in layer.statistics],
            )
        return leaves

    @torch.no_grad()
    def evaluate(self, model: Tensor, inputs: Tensor) -> Tensor:
        """One model's outputs, computed a bounded number of rows at a time."""
        self.use(*self.unpack(model[None]))
        self.network.eval()
        rows = max(16, _EVALUATION_CELLS // max(layer.width for layer in self.layers.values()))
        return torch.cat([self.network(block)[0] for block in inputs.split(rows)])

    def to_arrays(self, model: Tensor) -> Arrays:
        """Name and shape a model's parts as the stock network's `state_dict` does."""
        parts = model.cpu().split([shape.numel() for shape in self.shapes.values()])
        return {
            name: part.view(shape).numpy().T.copy()
            for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }

    def from_arrays(self, arrays: Arrays) -> Tensor:
        return torch.cat([torch.from_numpy(arrays[name].T.flatten()) for name in self.shapes])
