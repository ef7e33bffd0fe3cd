"""MNIST's gzipped IDX files, with each image's writer from QMNIST (Yadav and Bottou 2019)."""

import gzip
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fedtab.errors import FedtabError
from fedtab.ingest.spec import PreprocessSpec

PIXELS = 28 * 28


def read(paths: Sequence[Path], spec: PreprocessSpec) -> pd.DataFrame:
    """The files come in threes: images, their digits, and QMNIST's labels."""
    try:
        triples = zip(paths[::3], paths[1::3], paths[2::3], strict=True)
        return pd.concat([_examples(*triple) for triple in triples], ignore_index=True)
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise FedtabError(
            f"{paths[0]} and the files after it are not gzipped IDX files of MNIST's images, its "
            f"digits and QMNIST's labels, in threes: {error}"
        ) from error


def _examples(images: Path, digits: Path, details: Path) -> pd.DataFrame:
    pixels = _array(images, "u1", header=16).reshape(-1, PIXELS)
    digit = _array(digits, "u1", header=8)
    # QMNIST's test set goes on where MNIST's ends.
    labels = _array(details, ">i4", header=12).reshape(-1, 8)[: len(digit)].astype(np.int64)
    if not np.array_equal(labels[:, 0], digit):
        raise ValueError("their digits differ")
    table = pd.DataFrame(pixels, columns=[f"pixel{place}" for place in range(PIXELS)])
    return table.assign(digit=digit, writer=labels[:, 2])


def _array(path: Path, dtype: str, header: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress(path.read_bytes()), dtype, offset=header)
