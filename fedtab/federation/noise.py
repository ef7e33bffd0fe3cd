"""Noise for differential privacy: how much a budget demands, and how clients draw it."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Literal

import numpy as np

Distribution = Literal["gaussian", "laplace"]


@dataclass(frozen=True)
class Noise:
    """scale: a Gaussian's standard deviation, or the Laplace distribution's b."""

    distribution: Distribution
    scale: float

    @property
    def deviation(self) -> float:
        return self.scale * (1 if self.distribution == "gaussian" else math.sqrt(2))

    def draw(
        self, random: np.random.Generator, copies: float, unit: float, shape: tuple[int, ...]
    ) -> np.ndarray:
        """The sum of `copies` independent draws, as int64 with `unit` standing for 1.

        Both distributions divide without end: n clients that each draw 1/n add up to one draw.
        """
        if self.distribution == "gaussian":
            standard = random.normal(0, math.sqrt(copies), shape)
        else:
            standard = random.gamma(copies, 1, shape) - random.gamma(copies, 1, shape)
        return self._as_integers(standard, unit)

    def draw_parts(
        self, random: np.random.Generator, parts: int, unit: float, shape: tuple[int, ...]
    ) -> np.ndarray:
        """`parts` independent draws [parts, *shape] that add up to what `draw` gives for as many.

        The total is drawn first, as `draw` does it, and then the parts given the total. Their own
        randomness is a child stream, which leaves `random` where `draw` would have left it.
        """
        total, own = self.draw(deepcopy(random), parts, unit, shape), random.spawn(1)[0]
        if self.distribution == "gaussian":
            standard = own.normal(size=(parts, *shape))
            standard += random.normal(0, math.sqrt(parts), shape) / parts - standard.mean(axis=0)
        else:
            # Exponentials with a given sum have uniform shares of it.
            shares = own.exponential(size=(2, parts, *shape))
            shares /= shares.sum(axis=1, keepdims=True)
            plus, minus = (share * random.gamma(parts, 1, shape) for share in shares)
            standard = plus - minus
        draws = self._as_integers(standard, unit)
        draws[-1] += total - draws.sum(axis=0)  # the rounding errors
        return draws

    def _as_integers(self, standard: np.ndarray, unit: float) -> np.ndarray:
        noise = np.rint(standard * (self.scale * unit))
        # Sums wrap around at 2**64. Clipping a huge draw instead would leave the data uncovered.
        noise -= np.rint(noise / 2.0**64) * 2.0**64
        return np.where(noise == 2.0**63, -noise, noise).astype(np.int64)


@dataclass(frozen=True)
class ClientNoise:
    """Client code: the noise that the clients in `own` add to their terms, out of `clients` in all.

    All clients of a simulation draw from one seeded stream, so a sum gets the same noise however
    they are divided among processes.
    """

    random: np.random.Generator
    own: Sequence[int]
    clients: int
    unit: float

    def in_full(self, noise: Noise, shape: tuple[int, ...]) -> np.ndarray:
        """The total of a whole draw for each own client, which a term needs if it is not masked."""
        if len(self.own) == self.clients:
            return noise.draw(self.random, self.clients, self.unit, shape)
        return noise.draw_parts(self.random, self.clients, self.unit, shape)[self.own].sum(axis=0)

    def shares(self, noise: Noise, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
        """Each own client's share of one draw, which is enough if masks hide its term."""
        own = set(self.own)
        for client in range(self.clients):
            share = noise.draw(self.random, 1 / self.clients, self.unit, shape)
            if client in own:
                yield share


def laplace_noise(epsilon: float, releases: float, l1_sensitivity: float) -> Noise:
    """For this many releases together: their epsilons add up."""
    return Noise("laplace", releases * l1_sensitivity / epsilon)


def gaussian_noise(epsilon: float, delta: float, releases: float, l2_sensitivity: float) -> Noise:
    """For this many releases together, which are one Gaussian mechanism of a longer vector.

    The least noise that meets the exact condition of Balle and Wang 2018 (the analytic Gaussian
    mechanism), found by bisection.
    """
    enough, too_little = 1e-40, 1e6  # sensitivities, in standard deviations
    for _ in range(80):
        middle = math.sqrt(enough * too_little)
        if _delta(epsilon, middle) <= delta:
            enough = middle
        else:
            too_little = middle
    return Noise("gaussian", math.sqrt(releases) * l2_sensitivity / enough)


def _delta(epsilon: float, shift: float) -> float:
    """Phi(shift / 2 - epsilon / shift) - exp(epsilon) Phi(-shift / 2 - epsilon / shift)."""
    near, far = ((epsilon / shift + sign * shift / 2) / math.sqrt(2) for sign in (-1, 1))
    return (math.erfc(near) - math.exp(-near * near) * _scaled_erfc(far)) / 2


def _scaled_erfc(x: float) -> float:
    """exp(x**2) erfc(x). Where that would overflow, a close lower bound: it errs on more noise."""
    if x < 25:
        return math.exp(x * x) * math.erfc(x)
    return 2 / math.sqrt(math.pi) / (x + math.hypot(x, math.sqrt(2)))
