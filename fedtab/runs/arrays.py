"""Named arrays in a file, without pickle."""

import logging
import zipfile
from pathlib import Path

import numpy as np

from fedtab.federation.learner import Arrays
from fedtab.files import atomic

log = logging.getLogger(__name__)


def write_arrays(path: Path, arrays: Arrays) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: Path) -> Arrays:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        return dict(stored)


def read_if_whole(checkpoint: Path) -> Arrays | None:
    try:
        return read_arrays(checkpoint)
    except FileNotFoundError:
        return None
    except (zipfile.BadZipFile, ValueError, EOFError):
        log.warning("%s is damaged, so the run starts again", checkpoint)
        return None
