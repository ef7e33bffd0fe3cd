"""LEAF's Synthetic with one cluster (Caldas et al. 2018), generated.

The order of the draws and the legacy generator are LEAF's, so that a seed gives its numbers.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fedtab.ingest.spec import PreprocessSpec

LARGEST_TASK = 1000


def read(paths: Sequence[Path], spec: PreprocessSpec) -> pd.DataFrame:
    return generate(**spec["options"])


def generate(tasks: int, features: int, classes: int, seed: int) -> pd.DataFrame:
    sizes = np.random.RandomState(seed).lognormal(3, 2, tasks).astype(int)
    sizes = np.minimum(sizes + 5, LARGEST_TASK)
    rng = np.random.RandomState(seed)
    weights = rng.normal(size=(features + 1, classes))  # the first row is the intercept
    cluster_scale = rng.normal(rng.normal())
    spread = np.arange(1, features + 1) ** -0.6
    rows, labels = [], []
    for size in sizes:
        rng.uniform()  # LEAF picks a cluster here
        centre = rng.normal(rng.normal(), size=features)
        x = centre + spread * rng.normal(size=(size, features))
        logits = rng.normal(cluster_scale, 0.1) * (weights[0] + x @ weights[1:])
        rows.append(x)
        labels.append((logits + rng.normal(0, 0.1, logits.shape)).argmax(axis=1))
    table = pd.DataFrame(np.concatenate(rows), columns=[f"x{j}" for j in range(features)])
    return table.assign(label=np.concatenate(labels), task=np.repeat(np.arange(tasks), sizes))
