"""A network in plain PyTorch, and a client's local training of it.

config.json describes both under `network` and `training`. first.npz has the first weights.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from . import project

Weights = dict[str, np.ndarray]

_NORMS = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}


def _activation(dropout: float) -> nn.Module:
    return nn.Sequential(nn.ReLU(), nn.Dropout(dropout)) if dropout else nn.ReLU()


class _Residual(nn.Module):
    def __init__(self, width: int, hidden: int, norm: str, dropout: float) -> None:
        super().__init__()
        self.norm = _NORMS[norm](width)
        self.widen = nn.Linear(width, hidden)
        self.activation = _activation(dropout)
        self.narrow = nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.narrow(self.activation(self.widen(self.norm(x))))


def build(shape: Mapping[str, Any], dtype: torch.dtype = torch.float32) -> nn.Module:
    """shape: the `type` and its settings, `outputs`, and in `sources` each input's column."""
    if shape["type"] == "tabnet":
        return _tabnet(shape, dtype)
    body, width = nn.Sequential(), len(shape["sources"])
    norm, dropout = shape.get("norm", "none"), shape.get("dropout", 0)
    if shape["type"] == "mlp":
        for hidden in shape["hidden"]:
            norms = [_NORMS[norm](hidden)] if norm in _NORMS else []
            body.extend([nn.Linear(width, hidden), *norms, _activation(dropout)])
            width = hidden
    elif shape["type"] == "resnet":
        body.append(nn.Linear(width, width := shape["width"]))
        body.extend([_Residual(width, hidden, norm, dropout) for hidden in shape["hidden"]])
        body.extend([_NORMS[norm](width), nn.ReLU()])
    network = nn.Sequential()
    network.add_module("body", body)
    network.add_module("head", nn.Linear(width, shape["outputs"]))
    return network


def _tabnet(shape: Mapping[str, Any], dtype: torch.dtype) -> nn.Module:
    from pytorch_tabnet.tab_network import AttentiveTransformer, GLU_Layer, TabNetNoEmbeddings

    members = torch.tensor(np.unique(shape["sources"])[:, None] == shape["sources"])
    network = TabNetNoEmbeddings(
        len(shape["sources"]),
        shape["outputs"],
        **{name: shape[name] for name in ("n_d", "n_a", "n_steps", "gamma")},
        momentum=(momentum := shape.get("norm_momentum", 0)),
        group_attention_matrix=(members / members.sum(1, keepdim=True)).to(dtype),
    )
    network.encoder.initial_bn.momentum = momentum
    if shape["norm"] == "layer":
        network.encoder.initial_bn = nn.Identity()
        for module in list(network.modules()):
            if isinstance(module, GLU_Layer | AttentiveTransformer):
                module.bn = nn.LayerNorm(module.fc.out_features)
    return network


def first_weights() -> Weights:
    with np.load(project.folder() / "first.npz") as file:
        return dict(file)


def write_round(number: int, weights: Mapping[str, np.ndarray]) -> None:
    """Store the global model after a round."""
    project.end_round(number)
    np.savez(project.output() / f"round-{number}.npz", allow_pickle=False, **weights)


class Model(nn.Module):
    """The project's network with its first weights, its loss and its optimiser."""

    def __init__(self) -> None:
        super().__init__()
        config, first = project.config(), first_weights()
        torch.set_num_threads(config["threads"])
        torch.manual_seed(config["seed"])
        self.network, self.settings = build(config["network"]), config["training"]
        self.names = list(first)
        self.load(first)

    def weights(self) -> Weights:
        state = self.network.state_dict()
        return {name: state[name].numpy().copy() for name in self.names}

    def load(self, weights: Mapping[str, np.ndarray]) -> None:
        state = self.network.state_dict()
        for name in self.names:
            state[name].copy_(torch.tensor(weights[name]))

    def loss(self, inputs: Tensor, targets: Tensor) -> Tensor:
        outputs, penalty = self.network(inputs), 0.0
        if isinstance(outputs, tuple):  # TabNet's, with the negative entropy of its masks
            outputs, penalty = outputs[0], -self.settings["sparsity_weight"] * outputs[1]
        if targets.is_floating_point():
            return nn.functional.mse_loss(outputs[:, 0], targets) + penalty
        return nn.functional.cross_entropy(outputs, targets) + penalty

    def optimizer(
        self, parameters: Iterable[Tensor], rate: float | None = None, mu: float = 0.0
    ) -> torch.optim.Optimizer:
        """A fresh one. mu: FedProx's pull towards the weights as they are now."""
        settings, weights = self.settings, list(parameters)
        rate = rate or settings["learning_rate"]
        anchors = [weight.detach().clone() for weight in weights if mu]

        @torch.no_grad()
        def before_step(*_: object) -> None:
            if longest := settings["max_gradient_norm"]:
                nn.utils.clip_grad_norm_(weights, longest)
            for weight, anchor in zip(weights, anchors, strict=False):
                weight.grad = mu * (weight - anchor) + (0 if weight.grad is None else weight.grad)
            if decay := settings["weight_decay"]:  # decoupled, also under SGD
                torch._foreach_mul_(weights, 1 - rate * decay)

        optimizer = (
            torch.optim.Adam(weights, rate, fused=True)
            if settings["optimizer"] == "adam"
            else torch.optim.SGD(weights, rate, settings["momentum"])
        )
        if mu or settings["max_gradient_norm"] or settings["weight_decay"]:
            optimizer.register_step_pre_hook(before_step)
        return optimizer


class Examples:
    """One client's training rows."""

    def __init__(self, client: int) -> None:
        self.client, own = client, project.rows(client)
        self.inputs, self.targets = torch.tensor(own["inputs"]), torch.tensor(own["targets"])

    def __len__(self) -> int:
        return len(self.targets)

    def shuffled(self, number: int) -> tuple[Tensor, Tensor]:
        """Round `number`'s batches end to end. An epoch's last is filled up from its start."""
        config = project.config()
        settings, size = config["training"], config["training"]["batch_size"]
        key = settings["shuffle_key"], number, settings["numbers"][self.client]
        random = np.random.default_rng(np.random.SeedSequence(config["seed"], spawn_key=key))
        orders = [
            np.resize(random.permutation(len(self)), -(-len(self) // size) * size)
            for _ in range(settings["epochs"][self.client])
        ]
        order = torch.from_numpy(np.concatenate(orders))
        return self.inputs[order], self.targets[order]

    def batches(self, number: int) -> Iterator[tuple[Tensor, ...]]:
        size = project.config()["training"]["batch_size"]
        return zip(*(part.split(size) for part in self.shuffled(number)), strict=True)


def train_locally(model: Model, examples: Examples, number: int, mu: float = 0.0) -> None:
    """A client's part of round `number`, counted from 1."""
    optimizer = model.optimizer(model.parameters(), mu=mu)
    model.train(len(examples) > 1)  # a lone row has no batch statistics
    for batch in examples.batches(number):
        optimizer.zero_grad()
        model.loss(*batch).backward()
        optimizer.step()
