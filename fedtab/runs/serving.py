"""Predicting rows with a global model, or each with its own client's."""

import numpy as np

from fedtab.data.schema import Schema
from fedtab.federation.learner import Model, PersonalModels


def is_served(model: Model | PersonalModels, owner: np.ndarray) -> np.ndarray:
    """Which rows have a model, given each one's client."""
    if not isinstance(model, PersonalModels):
        return np.ones(len(owner), bool)
    return np.isin(owner, [client for client, own in enumerate(model.models) if own is not None])


def predict_rows(
    model: Model | PersonalModels, schema: Schema, features: np.ndarray, owner: np.ndarray
) -> np.ndarray:
    """As `Model.predict`, with NaN for a row that is not served."""
    if len(features) and not isinstance(model, PersonalModels):
        return model.predict(features)
    width = () if schema.task == "regression" else (len(schema.classes),)
    predicted = np.full((len(features), *width), np.nan)
    for client, own in enumerate(model.models if isinstance(model, PersonalModels) else ()):
        if own is not None and (is_own := owner == client).any():
            predicted[is_own] = own.predict(features[is_own])
    return predicted
