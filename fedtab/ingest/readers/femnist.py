"""Federated EMNIST as TensorFlow Federated packs it: HDF5 files in a tar archive."""

import shutil
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from fedtab.errors import FedtabError
from fedtab.ingest.spec import PreprocessSpec


def read(paths: Sequence[Path], spec: PreprocessSpec) -> pd.DataFrame:
    try:
        examples = [example for path in paths for example in _examples(path)]
        writers, pixels, labels = zip(*sorted(examples, key=lambda e: e[0]), strict=True)
    except (tarfile.TarError, KeyError, EOFError, ValueError) as error:
        raise FedtabError(
            f"{paths[0]} is not a tar archive of HDF5 files laid out as federated EMNIST."
        ) from error
    images = np.concatenate(pixels)
    names = [f"pixel{place}" for place in range(images.shape[1])]
    table = pd.DataFrame(images, columns=names, copy=False)
    return table.assign(
        digit=np.concatenate(labels), writer=np.repeat(writers, [len(part) for part in labels])
    )


def _examples(path: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    with tarfile.open(path, "r|*") as archive:
        for member in archive:
            if not member.name.endswith(".h5") or not (packed := archive.extractfile(member)):
                continue
            # HDF5 is read by seeking, which a compressed stream cannot do.
            with tempfile.TemporaryFile() as unpacked:
                shutil.copyfileobj(packed, unpacked)
                with h5py.File(unpacked, "r") as content:
                    for writer, group in content["examples"].items():
                        labels = group["label"][()]
                        yield writer, group["pixels"][()].reshape(len(labels), 28 * 28), labels
