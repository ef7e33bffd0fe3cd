"""Dropout whose masks come from each client's own random stream, whatever stack it trains in."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor, nn

from fedtab.nets.stack.layers import interleaved
from fedtab.randomness import hashes

_LEVELS = 2**16  # each cell gets 16 random bits


class Dropout(nn.Module):
    """One use of dropout in a forward pass.

    mask: [clients, *shape(rows)], lent by `Masks`. It holds 0, or the factor that keeps the mean.
    """

    mask: Tensor
    members = 1  # of an ensemble, whose rows come one member after another

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def shape(self, rows: int) -> tuple[int, ...]:
        """That of the values of one client's batch."""
        raise NotImplementedError

    def take(self, draws: np.ndarray) -> None:
        """Set the mask from uint16 [clients, members, rows, cells]."""
        dropped = round(self.rate * _LEVELS)
        is_kept = np.greater_equal(draws, dropped, order="C").view(np.uint8)
        self.mask.copy_(torch.from_numpy(is_kept).view_as(self.mask))
        self.mask.mul_(_LEVELS / max(1, _LEVELS - dropped))


class DroppedRelu(Dropout):
    """One layer for both, so that dropout changes no weight's name."""

    def __init__(self, rate: float, width: int, members: int) -> None:
        super().__init__(rate)
        self.width, self.members = width, members

    def shape(self, rows: int) -> tuple[int, ...]:
        return self.members * rows, self.width

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x.relu()
        return x.relu() * (interleaved(self.mask) if x.dim() == 2 else self.mask)


def activation(dropout: float, width: int, members: int = 1) -> nn.Module:
    return DroppedRelu(dropout, width, members) if dropout else nn.ReLU()


class Masks:
    """Lends the layers their masks for these clients, and redraws them in place for each step."""

    def __init__(
        self,
        layers: Sequence[Dropout],
        streams: Sequence[np.random.Generator],
        rows: int,
        like: Tensor,
    ) -> None:
        self._layers, self._streams, clients = layers, streams, len(streams)
        for layer in layers:
            layer.mask = like.new_empty(clients, *layer.shape(rows))
        cells = [math.prod(layer.shape(rows)) // rows for layer in layers]  # of one row
        self._words = np.empty((clients, rows, -(-sum(cells) // 4)), np.uint64)
        *parts, _ = np.split(self._words.view(np.uint16), list(accumulate(cells)), axis=2)
        self._draws = [
            part.reshape(clients, rows, layer.members, -1).swapaxes(1, 2)
            for layer, part in zip(layers, parts, strict=True)
        ]

    def draw(self, keys: np.ndarray | None = None) -> None:
        """keys: a uint64 for each row of the stacked batch, which then alone decides its masks."""
        clients, rows, count = self._words.shape
        if keys is None:
            for words, stream in zip(self._words, self._streams, strict=True):
                words[:] = stream.bit_generator.random_raw((rows, count))
        else:
            starts = hashes(np.uint64(0), keys + 1).reshape(rows, clients, 1).swapaxes(0, 1)
            self._words[:] = hashes(np.uint64(0), starts + np.arange(1, count + 1, dtype=np.uint64))
        for layer, draws in zip(self._layers, self._draws, strict=True):
            layer.take(draws)
