"""A user's ordinary `torch.nn.Module`, run for a stack by `vmap`, or else client by client."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from fedtab.features.encoding import Encoding
from fedtab.federation.learner import Details
from fedtab.nets.network import Network, full_name, seeded
from fedtab.nets.stack.dropout import Dropout
from fedtab.nets.stack.layers import StackedLayer, by_client, interleaved
from fedtab.settings.algorithms import FedBnSettings, FedRepSettings
from fedtab.settings.base import ConflictError
from fedtab.settings.nets import MlpSettings, added
from fedtab.settings.own_code import Reference, reference_of

log = logging.getLogger(__name__)

_NORMS = nn.modules.batchnorm._NormBase | nn.LayerNorm | nn.GroupNorm | nn.RMSNorm
_TRIAL_ROWS = (3, 5)

Tensors = dict[str, Tensor]


class OwnLayer(StackedLayer):
    """One submodule's own tensors. Frozen parameters and buffers count as statistics.

    The whole network runs in `encode`, so as the head this layer only passes the outputs on.
    """

    def __init__(self, tensors: Tensors, is_norm: bool) -> None:
        super().__init__()
        self.weights = {name: t.detach() for name, t in tensors.items() if t.requires_grad}
        self.statistics = {name: t.detach() for name, t in tensors.items() if not t.requires_grad}
        self.is_norm = is_norm or not self.weights
        self.width = 1 + 2 * sum(sum(tensor.shape) for tensor in self.weights.values())

    def use(self, weights: list[Tensor], statistics: list[Tensor]) -> list[Tensor]:
        initial = self.weights | self.statistics
        self.lent = {
            name: part.view(len(part), *tensor.shape)
            for (name, tensor), part in zip(initial.items(), weights + statistics, strict=True)
        }
        return [self.lent[name] for name in self.weights]

    def forward(self, x: Tensor) -> Tensor:
        return x


class _Use(Dropout):
    """One call of an `nn.Dropout`, on values of this shape for each row."""

    def __init__(self, rate: float, per_row: tuple[int, ...]) -> None:
        super().__init__(rate)
        self.per_row = per_row

    def shape(self, rows: int) -> tuple[int, ...]:
        return rows, *self.per_row


class _Seeds(Dropout):
    """For all other randomness: a seed of torch's generator for each client's step."""

    def shape(self, rows: int) -> tuple[int, ...]:
        return rows, 4

    def take(self, draws: np.ndarray) -> None:
        self.seeds = draws[:, 0, 0].copy().view(np.uint64)[:, 0].tolist()


class _Masked(nn.Module):
    """Stands in for `nn.Dropout`. masks: those left for this pass, shared by all stand-ins."""

    def __init__(self, stock: nn.Dropout, masks: list[Tensor]) -> None:
        super().__init__()
        self.p, self.masks = stock.p, masks

    def forward(self, x: Tensor) -> Tensor:
        return x * self.masks.pop(0) if self.training else x


class OwnNetwork(Network):
    """obstacle: why the clients cannot be stacked, if they can't."""

    def __init__(self, encoding: Encoding, outputs: int, settings: MlpSettings) -> None:
        super().__init__()
        self._code = cast(Reference, reference_of(settings, "network"))
        self._widths, self._masks = (encoding.width, outputs), list[Tensor]()
        arguments = added(settings, "network_arguments") or {}
        self._layers = _layers_of(self._build(arguments))
        self._uses: list[Dropout] = []
        # Tensors outside the model, such as indices, must be the same wherever it is rebuilt.
        with seeded(0), torch.enable_grad():
            self.module = self._build(arguments)
            self._check(settings)
            self.obstacle = self._try_stacking()
        with seeded(0):  # afresh, without any tensor that it has kept from the trials
            self.module = self._build(arguments)
        self._masks.clear()
        if self.obstacle:
            log.info("%s trains client by client: %s", self._code.name, self.obstacle)
            self._uses = [_Seeds(0)]
        else:
            self._replace_dropouts()

    def stack(self) -> dict[str, StackedLayer]:
        return dict(self._layers)

    def dropouts(self) -> list[Dropout]:
        return self._uses

    def details(self) -> Details:
        return {"not_stacked": self.obstacle} if self.obstacle else {}

    def encode(self, inputs: Tensor) -> tuple[Tensor, None]:
        tensors = {
            full_name(path, name): tensor
            for path, layer in self._layers.items()
            for name, tensor in layer.lent.items()
        }
        is_masked = self.training and not self.obstacle
        masks = [use.mask for use in self._uses] if is_masked else []
        clients = len(next(iter(tensors.values())))
        own_inputs = by_client(inputs, clients).clone(memory_format=torch.contiguous_format)
        with self._code.blamed():
            if clients > 1 and not self.obstacle:
                return interleaved(vmap(self._run)(tensors, own_inputs, masks)), None
            outputs = []
            for client in range(clients):
                own = {name: tensor[client] for name, tensor in tensors.items()}
                with self._own_generator(client, inputs.device):
                    outputs.append(self._run(own, own_inputs[client], [m[client] for m in masks]))
        return interleaved(torch.stack(outputs)), None

    def _run(self, tensors: Tensors, inputs: Tensor, masks: list[Tensor]) -> Tensor:
        """One client's outputs [rows, outputs]."""
        self._masks[:], after = masks, dict(tensors)
        outputs = functional_call(self.module, after, inputs)
        for name, tensor in tensors.items():
            if after[name] is not tensor:  # the module assigned to a buffer
                tensor.copy_(after[name].detach())
        width = self._widths[1]
        if isinstance(outputs, Tensor) and outputs.dim() < 2:  # as after `squeeze()`
            if width == 1:
                outputs = outputs.reshape(-1, 1)
            elif len(inputs) == 1:
                outputs = outputs[None]
        if not isinstance(outputs, Tensor) or outputs.shape != (inputs.shape[0], width):
            is_tensor = isinstance(outputs, Tensor)
            found = f"shape {list(outputs.shape)}" if is_tensor else f"a {type(outputs).__name__}"
            raise ConflictError(
                f"network: given {len(inputs)} rows, {self._code.name} should return a tensor of "
                f"shape {[len(inputs), width]}, but it returned {found}."
            )
        return outputs

    @contextmanager
    def _own_generator(self, client: int, device: torch.device) -> Iterator[None]:
        if not (self.training and self.obstacle):
            yield
            return
        seed, is_cuda = cast(_Seeds, self._uses[0]).seeds[client], device.type == "cuda"
        with torch.random.fork_rng(devices=[device] if is_cuda else []):
            torch.default_generator.manual_seed(seed)
            if is_cuda:
                torch.cuda.manual_seed(seed)
            yield

    def _build(self, arguments: dict[str, Any]) -> nn.Module:
        kind = self._code.load()
        with self._code.blamed():
            module = kind(*self._widths, **arguments)
            if not isinstance(module, nn.Module):
                raise ConflictError(
                    f"network: {self._code.name} should be a subclass of torch.nn.Module."
                )
            if any(map(nn.parameter.is_lazy, module.parameters())):
                with torch.no_grad():
                    module.eval()(torch.zeros(_TRIAL_ROWS[0], self._widths[0]))
        return module.float()

    def _check(self, settings: MlpSettings) -> None:
        name, trained = self._code.name, [own for own in self._layers.values() if own.weights]
        if not trained:
            raise ConflictError(f"network: {name} has no parameter to train.")
        if any(getattr(own, "momentum", 0) is None for own in self.module.modules()):
            raise ConflictError(
                f"network: {name} has a layer with `momentum=None`, whose count of batches cannot "
                "be averaged over clients. Give it a number."
            )
        if isinstance(settings, FedBnSettings) and not any(
            isinstance(own, _NORMS) for own in self.module.modules()
        ):
            raise ConflictError(f"algorithm: fedbn keeps norm layers local, and {name} has none.")
        if isinstance(settings, FedRepSettings) and len(trained) < 2:
            raise ConflictError(f"algorithm: fedrep needs a body and a head; {name} has one layer.")

    def _try_stacking(self) -> str:
        """Run the module alone, to report its faults, and then stacked. Return what stops that."""
        with self._code.blamed():
            uses, again = map(self._trial_alone, _TRIAL_ROWS)
        if uses != again or any(not has_rows for _, has_rows, _ in uses):
            return "a dropout's values are not a fixed number for each row"
        self._uses = [_Use(rate, per_row) for rate, _, per_row in uses]
        self._replace_dropouts()
        rows = _TRIAL_ROWS[0]
        masks = [torch.ones(2, *use.shape(rows)) for use in self._uses]
        try:
            with warnings.catch_warnings(action="ignore"):
                for is_training in (False, True):
                    self.module.train(is_training)
                    given = self._trial_tensors(2), torch.zeros(2, rows, self._widths[0])
                    vmap(self._run)(*given, masks).sum().backward()
        except Exception as error:  # it has just worked without vmap
            return str(error).partition("\n")[0].partition(". ")[0][:200]
        return ""

    def _replace_dropouts(self) -> None:
        for path, module in list(self.module.named_modules(remove_duplicate=False)):
            if type(module) is nn.Dropout and module.p:
                self.module.set_submodule(path, _Masked(module, self._masks))

    def _trial_alone(self, rows: int) -> list[tuple[float, bool, tuple[int, ...]]]:
        """Return each dropout's rate, whether its first axis is the rows, and its other axes."""
        uses = []

        def note(module: Any, given: tuple[Tensor, ...]) -> None:
            shape = given[0].shape
            uses.append((module.p, shape[:1] == (rows,), tuple(shape[1:])))

        for is_training in (False, True):
            dropouts = (m for m in self.module.modules() if type(m) is nn.Dropout and m.p)
            hooks = [each.register_forward_pre_hook(note) for each in dropouts if is_training]
            self.module.train(is_training)
            self._run(
                self._trial_tensors(), torch.zeros(rows, self._widths[0]), []
            ).sum().backward()
            for hook in hooks:
                hook.remove()
        return uses

    def _trial_tensors(self, *clients: int) -> Tensors:
        return {
            full_name(path, name): t.expand((*clients, *t.shape))
            .clone()
            .requires_grad_(name in layer.weights)
            for path, layer in self._layers.items()
            for name, t in (layer.weights | layer.statistics).items()
        }


def _layers_of(network: nn.Module) -> dict[str, OwnLayer]:
    """In the order of definition, after those without weights. A shared tensor counts once."""
    tensors: dict[str, Tensors] = {}
    for key, tensor in (*network.named_parameters(), *network.named_buffers()):
        if tensor.is_floating_point():
            path, _, name = key.rpartition(".")
            tensors.setdefault(path, {})[name] = tensor
    layers = {
        path: OwnLayer(own, isinstance(network.get_submodule(path), _NORMS))
        for path, own in tensors.items()
    }
    return dict(sorted(layers.items(), key=lambda item: bool(item[1].weights)))


ARCHITECTURE = OwnNetwork
