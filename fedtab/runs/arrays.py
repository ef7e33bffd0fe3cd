"""Named arrays in a file, without pickle."""

from pathlib import Path

import numpy as np

from fedtab.federation.learner import Arrays
from fedtab.files import atomic


def write_arrays(path: Path, arrays: Arrays) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: Path) -> Arrays:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        return dict(stored)
