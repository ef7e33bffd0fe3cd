"""The small real tables that come with scikit-learn."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from sklearn import datasets

from fedtab.ingest.spec import PreprocessSpec


def read(paths: Sequence[Path], spec: PreprocessSpec) -> pd.DataFrame:
    options = dict(spec["options"])
    load = getattr(datasets, f"load_{options.pop('table')}")
    return load(as_frame=True, **options).frame
