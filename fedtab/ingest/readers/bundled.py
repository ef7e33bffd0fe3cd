"""The small real tables that come with scikit-learn."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn import datasets


def read(paths: Sequence[Path], entry: dict[str, Any]) -> pd.DataFrame:
    options = dict(entry["options"])
    load = getattr(datasets, f"load_{options.pop('table')}")
    return load(as_frame=True, **options).frame
