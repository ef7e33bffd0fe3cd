"""Layers that apply each client's own weights to that client's rows.

A stacked batch is an ordinary matrix whose rows take turns: with C clients, row r belongs to
client r % C. Whatever treats rows alike (activations, sums, masks) needs no change, and to
BatchNorm the same memory is one batch with C times as many columns.
"""

import torch
from torch import Tensor, nn


def by_client(x: Tensor, clients: int) -> Tensor:
    """View a stacked batch as [clients, rows, columns], which a linear layer also takes."""
    return x.view(-1, clients, x.shape[1]).transpose(0, 1)


def interleaved(x: Tensor) -> Tensor:
    return x.transpose(0, 1).reshape(-1, x.shape[2])


class StackedLayer(nn.Module):
    """Stands in for a stock layer. It owns no weights: `use` lends it those of some clients.

    weights, statistics: the stock layer's initial tensors, by name.
    transposed: those of them that are held transposed.
    """

    transposed: tuple[str, ...] = ()
    is_norm = False
    weights: dict[str, Tensor]
    statistics: dict[str, Tensor]
    width: int  # numbers per row that a backward pass holds on to, roughly

    # It has no parameters or children for `Module` to register, which is slow.
    __setattr__ = object.__setattr__  # type: ignore[assignment]

    def use(self, weights: list[Tensor], statistics: list[Tensor]) -> list[Tensor]:
        """Take [clients, numbers] for each tensor. Return the weights as the layer reads them."""
        raise NotImplementedError


class StackedLinear(StackedLayer):
    transposed = ("weight",)  # [inputs, outputs] is the form in which `bmm` returns the gradient

    def __init__(self, stock: nn.Linear) -> None:
        super().__init__()
        self.weights = {"weight": stock.weight.detach().T}
        if stock.bias is not None:
            self.weights["bias"] = stock.bias.detach()
        self.statistics = {}
        self.inputs, self.outputs = stock.in_features, stock.out_features
        self.width = self.inputs + self.outputs

    def use(self, weights: list[Tensor], statistics: list[Tensor]) -> list[Tensor]:
        self.clients = len(weights[0])
        self.leaves = [w.view(self.clients, -1, self.outputs) for w in weights]
        return self.leaves

    def forward(self, x: Tensor) -> Tensor:
        weight, *bias = self.leaves
        if x.dim() == 2:
            return interleaved(self.forward(by_client(x, self.clients)))
        return torch.baddbmm(bias[0], x, weight) if bias else torch.bmm(x, weight)


class StackedBatchNorm(StackedLayer):
    is_norm = True

    def __init__(self, stock: nn.BatchNorm1d) -> None:
        super().__init__()
        self.weights = {"weight": stock.weight.detach(), "bias": stock.bias.detach()}
        self.statistics = {name: stock.get_buffer(name) for name in ("running_mean", "running_var")}
        self.momentum, self.eps = stock.momentum, stock.eps
        self.columns = stock.num_features
        self.width = 2 * self.columns

    def use(self, weights: list[Tensor], statistics: list[Tensor]) -> list[Tensor]:
        self.clients = len(weights[0])
        self.leaves = weights
        self.running = [statistic.view(-1) for statistic in statistics]  # updated in place
        return self.leaves

    def forward(self, x: Tensor) -> Tensor:
        scale, shift = self.leaves
        mean, variance = self.running
        y = nn.functional.batch_norm(
            x.reshape(-1, self.clients * self.columns),
            mean,
            variance,
            scale.flatten(),
            shift.flatten(),
            self.training,
            self.momentum or 0.0,
            self.eps,
        )
        return y.view(-1, self.columns)

    def confine(self, x: Tensor, deviations: float) -> Tensor:
        """Pull inputs in to this many running deviations from the running mean."""
        mean, variance = self.running
        reach = deviations * (variance + self.eps).sqrt()
        return x.reshape(-1, len(mean)).clamp(mean - reach, mean + reach).view_as(x)


class StackedLayerNorm(StackedLayer):
    is_norm = True

    def __init__(self, stock: nn.LayerNorm) -> None:
        super().__init__()
        self.weights = {"weight": stock.weight.detach(), "bias": stock.bias.detach()}
        self.statistics = {}
        (self.columns,), self.eps = stock.normalized_shape, stock.eps
        self.width = 3 * self.columns

    def use(self, weights: list[Tensor], statistics: list[Tensor]) -> list[Tensor]:
        self.leaves = weights
        return self.leaves

    def forward(self, x: Tensor) -> Tensor:
        scale, shift = self.leaves
        y = nn.functional.layer_norm(x, [self.columns], eps=self.eps)
        return torch.addcmul(shift, y.view(-1, *scale.shape), scale).view(-1, self.columns)


NORMS = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}
_STACKED = {
    nn.Linear: StackedLinear,
    nn.BatchNorm1d: StackedBatchNorm,
    nn.LayerNorm: StackedLayerNorm,
}


def stack_layers(network: nn.Module) -> dict[str, StackedLayer]:
    """Replace, in place, every layer that has weights. A shared layer stays shared."""
    replacements: dict[nn.Module, StackedLayer] = {}
    layers: dict[str, StackedLayer] = {}
    for path, module in list(network.named_modules(remove_duplicate=False)):
        if isinstance(module, StackedLayer):
            layers[path] = module
        if not list(module.parameters(recurse=False)):
            continue
        if module not in replacements:
            replacements[module] = layers[path] = _STACKED[type(module)](module)
        network.set_submodule(path, replacements[module])
    return layers
