"""LIBSVM's lines of `label index:value ...`, as the columns label, x1, x2 and so on."""

import io
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from fedtab.ingest.formats import Cells
from fedtab.ingest.limits import check_size

LABEL = "label"


def read(data: bytes, file: str, settings: Mapping[str, Any], wanted: Collection[str]) -> Cells:
    from sklearn.datasets import load_svmlight_file  # slow to load

    # Columns are named by their index as written, so that files agree whichever they leave out.
    features, labels = load_svmlight_file(io.BytesIO(data), zero_based=True)
    first = 0 if (features.indices == 0).any() else 1
    check_size(file, features.shape[0], features.shape[1] - first)
    frame = pd.DataFrame(features[:, first:].toarray(), pd.RangeIndex(1, len(labels) + 1))
    frame.insert(0, LABEL, labels)
    return Cells(frame, [LABEL, *(f"x{index}" for index in range(first, features.shape[1]))])
