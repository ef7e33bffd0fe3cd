"""What an architecture defines, and the wrapper that runs it for many clients at once."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from fedtab.data.schema import Schema
from fedtab.errors import DivergedError
from fedtab.features.encoding import Encoding, output_width
from fedtab.federation.learner import Arrays, Details
from fedtab.nets.stack.dropout import Dropout
from fedtab.nets.stack.graphs import Step
from fedtab.nets.stack.layers import StackedLayer, StackedLinear, stack_layers
from fedtab.nets.stack.members import pooled
from fedtab.randomness import stream
from fedtab.settings.algorithms import LayerKind, MoonSettings
from fedtab.settings.learners import architecture_module, type_of
from fedtab.settings.nets import NetSettings
from fedtab.settings.weights import check_weights

if TYPE_CHECKING:
    from fedtab.nets.stack.examples import Examples

_EVALUATION_CELLS = 2**19

Layers = list["nn.Module | Layers"]  # an inner list is a branch that is added to its input


class Network(nn.Module):
    """An ordinary module. Only `Linear`, `BatchNorm1d` and `LayerNorm` layers may have weights.

    So may a `StackedLayer`. The last one defined is the head, which gives the outputs.
    """

    max_gradient_norm: float | None = None  # per client and step
    is_projected = False

    def encode(self, inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return the last hidden values, and any penalty to add to the loss as a mean over rows."""
        raise NotImplementedError

    def in_order(self) -> Layers:
        """Optional, for speed: all layers, if they run once each in the order of definition."""
        return []

    def own_pass(
        self, weights: Tensor, gradients: Tensor, examples: "Examples", rows: int
    ) -> Step | None:
        """Optional, for speed: a step like `FusedPass.differentiate`, if there is one for this."""
        return None

    def stack(self) -> dict[str, StackedLayer]:
        """Make the layers with weights ready for a stack. Return them by their paths."""
        return stack_layers(self)

    def dropouts(self) -> list[Dropout]:
        """Those of a forward pass in training."""
        return [module for module in self.modules() if isinstance(module, Dropout)]

    def details(self) -> Details:
        """For the run's record."""
        return {}

    def represent(self, inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return what the head takes, and the penalty."""
        hidden, penalty = self.encode(inputs)
        return (self.projection(hidden) if self.is_projected else hidden), penalty

    def project(self, width: int) -> None:
        """Put MOON's projection, of this output width, before a new head."""
        name, head = cast(tuple[str, nn.Linear], list(self.named_children())[-1])
        hidden = head.in_features
        delattr(self, name)
        self.projection = nn.Sequential(
            nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, width)
        )
        self.add_module(name, nn.Linear(width, head.out_features))
        self.is_projected = True


# Called with the encoding, the number of outputs and the model's settings. The module of each
# architecture binds the name `ARCHITECTURE` to it.
Architecture = Callable[[Encoding, int, Any], Network]


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make the initial weights drawn inside depend on the run's seed alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(stream(seed, "weights").integers(2**63)))
        yield


def full_name(path: str, name: str) -> str:
    """That of a layer's tensor in a `state_dict`."""
    return f"{path}.{name}" if path else name


class StackedNetwork:
    """A network whose model is one flat vector: the weights, then the running statistics."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.layers = network.stack()
        weights: dict[str, Tensor] = {}
        statistics: dict[str, Tensor] = {}
        for path, layer in self.layers.items():
            weights |= {full_name(path, name): part for name, part in layer.weights.items()}
            statistics |= {full_name(path, name): part for name, part in layer.statistics.items()}
        self.shapes = {name: part.shape for name, part in (weights | statistics).items()}
        self._transposed = {
            full_name(path, name)
            for path, layer in self.layers.items()
            for name in layer.transposed
        }
        self.initial = torch.cat([part.flatten() for part in (weights | statistics).values()])
        self._weight_sizes = [part.numel() for part in weights.values()]
        self._statistic_sizes = [part.numel() for part in statistics.values()]
        self.weight_count = sum(self._weight_sizes)
        layers = list(self.layers.values())
        self.head = cast(StackedLinear, layers[-1])
        self.block_rows = max(16, _EVALUATION_CELLS // max(layer.width for layer in layers))

    @property
    def layer_of(self) -> Tensor:
        """For each number of a model, the place of its layer in `layers`."""
        places = {path: place for place, path in enumerate(self.layers)}
        owners = torch.tensor([places[name.rpartition(".")[0]] for name in self.shapes])
        return owners.repeat_interleave(torch.tensor(self._weight_sizes + self._statistic_sizes))

    def mask(self, kinds: Collection[LayerKind]) -> Tensor:
        """Which numbers of a model belong to layers of these kinds."""
        is_norm = [layer.is_norm for layer in self.layers.values()]
        chosen = torch.tensor(is_norm) & ("norm" in kinds)
        chosen[np.argmin(is_norm)] |= "input" in kinds
        chosen[-1] |= "head" in kinds
        return chosen[self.layer_of]

    def columns(self, tensors: slice) -> slice:
        """Where a run of weight tensors lies in a model."""
        first, stop, _ = tensors.indices(len(self._weight_sizes))
        return slice(sum(self._weight_sizes[:first]), sum(self._weight_sizes[:stop]))

    def unpack(self, models: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Copy models [clients, numbers] into the weights and statistics that `use` takes."""
        weights, *statistics = (
            part.clone(memory_format=torch.contiguous_format)
            for part in models.split([self.weight_count, *self._statistic_sizes], dim=1)
        )
        return weights, statistics

    def use(self, weights: Tensor, statistics: list[Tensor]) -> list[Tensor]:
        """Lend the layers these clients' tensors. Return the weights as the layers read them."""
        weight_parts = (part.detach() for part in weights.split(self._weight_sizes, dim=1))
        statistic_parts = iter(statistics)
        leaves = []
        for layer in self.layers.values():
            leaves += layer.use(
                [next(weight_parts) for _ in layer.weights],
                [next(statistic_parts) for _ in layer.statistics],
            )
        return leaves

    def margins(self, representation: Tensor) -> Tensor:
        """[rows, outputs], also where the head gives each member's of an ensemble."""
        outputs = self.head(representation)
        return pooled(outputs) if outputs.dim() == 3 else outputs

    @torch.no_grad()
    def evaluate(self, model: Tensor, inputs: Tensor) -> Tensor:
        """One model's outputs, computed a bounded number of rows at a time."""
        self.use(*self.unpack(model[None]))
        self.network.eval()
        blocks = inputs.split(self.block_rows)
        return torch.cat([self.margins(self.network.represent(block)[0]) for block in blocks])

    def alone(self, model: Tensor) -> Self:
        """A copy in evaluation mode that has this model for good."""
        copy = deepcopy(self)
        copy.use(*copy.unpack(model[None]))
        copy.network.eval()
        return copy

    def to_arrays(self, model: Tensor) -> Arrays:
        """Name and shape a model's parts as the stock network's `state_dict` does."""
        parts = model.cpu().split([shape.numel() for shape in self.shapes.values()])
        return {
            name: self._turned(name, part.view(shape).numpy()).copy()
            for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }

    def from_arrays(self, arrays: Arrays) -> Tensor:
        parts = (self._turned(name, arrays[name]).flatten() for name in self.shapes)
        return torch.cat([torch.from_numpy(part) for part in parts])

    def _turned(self, name: str, array: np.ndarray) -> np.ndarray:
        return array.T if name in self._transposed else array


def build_network(
    encoding: Encoding, schema: Schema, settings: NetSettings, seed: int
) -> StackedNetwork:
    check_weights(type_of(settings), dict(settings), encoding.width, output_width(schema))
    architecture: Architecture = import_module(architecture_module(settings)).ARCHITECTURE
    with seeded(seed):
        network = architecture(encoding, output_width(schema), settings)
        if isinstance(settings, MoonSettings) and settings.projection:
            network.project(settings.projection)
    return StackedNetwork(network)


def require_finite(numbers: Tensor, name: str) -> None:
    if not numbers.isfinite().all():
        raise DivergedError(f"the {name} are not finite")


def to_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    """Copies on the CPU, for a message or a checkpoint."""
    return {name: torch.as_tensor(t).numpy(force=True).copy() for name, t in tensors.items()}
