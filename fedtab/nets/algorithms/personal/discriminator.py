"""The server's network in ADCOL, which guesses the client behind a representation."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fedtab.nets.stack.optimizers import Adam
from fedtab.nets.stack.stacks import batches
from fedtab.randomness import stream

RATE = 0.001
SMALLEST_BATCH = 32
MOST_STEPS = 100  # per round


class Discriminator:
    """Linear and ReLU layers. Its weights are one flat vector: each layer's matrix, then bias."""

    def __init__(self, widths: Sequence[int], seed: int) -> None:
        self.shapes, self.seed = list(pairwise(widths)), seed
        self.sizes = [(inputs + 1) * outputs for inputs, outputs in self.shapes]

    def initial(self) -> Tensor:
        """Drawn as torch's Linear draws them."""
        bounds = np.repeat([inputs**-0.5 for inputs, _ in self.shapes], self.sizes)
        return torch.from_numpy(stream(self.seed, "discriminator").uniform(-bounds, bounds))

    def with_weights(self, weights: Tensor) -> Callable[[Tensor], Tensor]:
        """Return the map from representations to one logit per client."""
        parts = zip(weights.split(self.sizes), self.shapes, strict=True)
        layers = [part.view(-1, outputs).split([inputs, 1]) for part, (inputs, outputs) in parts]

        def logits(x: Tensor) -> Tensor:
            for index, (matrix, bias) in enumerate(layers):
                x = torch.addmm(bias, x.relu() if index else x, matrix)
            return x

        return logits

    def train(self, weights: Tensor, inputs: Tensor, clients: Tensor, number: int) -> Tensor:
        """Change `weights` in place by an epoch of a fresh Adam. Return the mean loss."""
        size = max(SMALLEST_BATCH, -(-len(inputs) // MOST_STEPS))
        order = np.array(list(batches(self.seed, number, 0, len(inputs), size, 1, "server")))
        optimizer, losses = Adam(weights[None], RATE), []
        for rows in torch.from_numpy(order).to(inputs.device):
            leaf = weights.detach().requires_grad_()
            loss = functional.cross_entropy(self.with_weights(leaf)(inputs[rows]), clients[rows])
            optimizer.step(torch.autograd.grad(loss, leaf)[0][None])
            losses.append(loss.detach())
        return torch.stack(losses).mean()
