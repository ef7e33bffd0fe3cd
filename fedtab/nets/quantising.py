"""`update_bits`: changes of weights as small integers, for both the clients and the server.

A block of numbers shares one step. A number is rounded to a neighbouring multiple of it at random,
so that it is right on average (Alistarh et al. 2017, QSGD).
"""

from dataclasses import dataclass

import numpy as np

from fedtab.errors import DivergedError, FedtabError, ImpossibleError
from fedtab.federation.fixed_point import FRACTION_BITS
from fedtab.randomness import stream

BLOCK = 128


@dataclass(frozen=True)
class Quantiser:
    bits: int
    seed: int

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(f"int{self.bits}")

    @property
    def top(self) -> int:
        return np.iinfo(self.dtype).max

    def levels(self, values: np.ndarray, steps: np.ndarray, *indices: int) -> np.ndarray:
        """The values in units of their blocks' steps. indices: of the round and the sender."""
        each = np.repeat(steps.astype(np.float64), BLOCK)[: len(values)]
        scaled = np.divide(values, each, out=np.zeros(len(values)), where=each > 0)
        scaled += stream(self.seed, "rounding", *indices).random(len(values))
        return np.floor(scaled).clip(-self.top, self.top).astype(self.dtype)

    def pack(self, change: np.ndarray, rest: np.ndarray, *indices: int) -> list[np.ndarray]:
        """A message with steps of its own. rest: numbers that travel as they are."""
        steps = block_sizes(change) / self.top
        return [steps, self.levels(change, steps, *indices), rest]

    def shared_steps(self, sizes: np.ndarray, terms: int) -> np.ndarray:
        """Steps at which no sum of levels overflows. sizes: the sum of the terms' `block_sizes`."""
        # Rounding adds less than one level to each term. Masks have rounded the sizes too.
        return (sizes + terms * 2.0**-FRACTION_BITS) / (self.top - terms)

    def require_room(self, terms: int) -> None:
        if terms > (most := self.top // 2):
            raise ImpossibleError(
                f"with secure_aggregation, `update_bits: {self.bits}` has room for the sum of "
                f"{most:,} clients, and a round has {terms:,}. Use more bits, or `participation`"
            )


def block_sizes(values: np.ndarray) -> np.ndarray:
    """The largest magnitude in each block."""
    sizes = np.maximum.reduceat(np.abs(values), np.arange(0, len(values), BLOCK))
    if not np.isfinite(sizes).all():
        raise DivergedError("the weights are not finite")
    return sizes


def block_count(numbers: int) -> int:
    return -(-numbers // BLOCK)


def unpack(steps: np.ndarray, levels: np.ndarray, rest: np.ndarray) -> np.ndarray:
    return np.concatenate([levels * np.repeat(steps, BLOCK)[: len(levels)], rest])


def require_packed(messages: list[list[np.ndarray]], numbers: int) -> None:
    """Refuse a reply that `pack` cannot have made, before it is added to the others."""
    parts = (message if isinstance(message, list) else [] for message in messages)
    first, *others = ([getattr(part, "shape", ()) for part in own] for own in parts)
    if (
        first[:2] != [(block_count(numbers),), (numbers,)]
        or [len(shape) for shape in first] != [1, 1, 1]
        or any(shapes != first for shapes in others)
    ):
        raise FedtabError("update_bits: a client's update does not have the network's shape.")
