"""What one row can change in a private run, and the noise that hides it.

Neighbouring data sets differ by one row, added or removed. A release is a round's sums of both
derivatives, over the trees of all classes, either by leaf or by the bins of one column at one
level. In each tree a row is in one leaf, and in one bin of a column, so nodes and bins are free.
"""

import math
from dataclasses import dataclass

from fedtab.federation.noise import Noise, gaussian_noise, laplace_noise
from fedtab.settings.trees import BoostingSettings
from fedtab.trees.objective import Objective

UNIT = 2.0**24  # stands for 1 in the sums; fixed, since the number of rows is private
RESIDUAL_CLIP = 4.0  # for regression, in the units of the margins


@dataclass(frozen=True)
class Releases:
    """All of a run's releases of one kind. sensitivity: of each; L1 for Laplace, else L2."""

    count: int
    sensitivity: float
    noise: Noise


def plan_releases(
    settings: BoostingSettings, objective: Objective, columns: int
) -> dict[str, Releases]:
    """Spend the whole budget on the leaves, or half on them and half on the histograms."""
    assert settings.epsilon is not None
    counts = {"leaves": settings.rounds}
    if settings.mechanism != "random-splits":
        counts["histograms"] = settings.rounds * settings.depth * columns
    l1, l2 = sensitivities(objective)
    plan = {}
    for kind, count in counts.items():
        paid_as = count * len(counts)  # half a budget pays for n as the whole does for 2n
        if settings.mechanism == "laplace":
            plan[kind] = Releases(count, l1, laplace_noise(settings.epsilon, paid_as, l1))
        else:
            noise = gaussian_noise(settings.epsilon, settings.delta, paid_as, l2)
            plan[kind] = Releases(count, l2, noise)
    return plan


def sensitivities(objective: Objective) -> tuple[float, float]:
    """Bounds on the L1 and L2 norms of one row's derivatives, over all outputs."""
    if objective.is_regression:
        return RESIDUAL_CLIP + 1, math.hypot(RESIDUAL_CLIP, 1)
    if objective.is_binary:
        return 1 + 1 / 4, math.hypot(1, 1 / 4)
    # The gradient is a difference of two distributions, with norms up to 2 and sqrt(2). The
    # hessians 2p(1 - p) sum to less than 2, and their squares to at most 4 max p(1 - p)**2.
    return 2 + 2, math.sqrt(2 + 16 / 27)
