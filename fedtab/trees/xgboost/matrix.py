"""Binned rows in the form that XGBoost is given."""

from typing import Any

import numpy as np
import xgboost

from fedtab.trees.xgboost.parameters import feature_types


def as_matrix(
    kind: type[xgboost.DMatrix], bins: np.ndarray, is_categorical: np.ndarray, **options: Any
) -> xgboost.DMatrix:
    # Categories must count from 0, so bins move down by one and the gaps' bin wraps round to 255.
    return kind(
        bins - np.uint8(1),
        missing=255,
        feature_types=feature_types(is_categorical),
        enable_categorical=True,
        **options,
    )
