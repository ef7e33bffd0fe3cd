"""The only place that reads test rows: scores overall and for each client, and the predictions."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fedtab.data.schema import Rows, Schema
from fedtab.data.shards import Shards
from fedtab.federation.learner import Model, PersonalModels
from fedtab.metrics import score
from fedtab.runs.predictions import write_predictions
from fedtab.runs.record import Record


def add_scores(
    record: Record, model: Model | PersonalModels, shards: Shards, folder: Path
) -> Record:
    test, owner = shards.read_test(), shards.read_test_owners()
    dealt = [int((owner == client).sum()) for client in range(len(shards.manifest["clients"]))]
    if isinstance(model, PersonalModels):
        has_model = np.isin(owner, [c for c, own in enumerate(model.models) if own is not None])
        record = _note_unscored(record, int((~has_model).sum()))
        test, owner = test.take(has_model), owner[has_model]
        if not len(test):
            return replace(record, status="skipped", reason="no client with a model has test rows")
        predicted = _predict_personally(model, shards.schema, test, owner)
    else:
        predicted = model.predict(test.features)
    with np.errstate(all="ignore"):
        scores = score(test.target, predicted)
    if not (np.isfinite(predicted).all() and np.isfinite(list(scores.values())).all()):
        return replace(record, status="diverged", reason="the predictions are not finite")
    write_predictions(folder, shards.schema, test, predicted)
    shares = (np.flatnonzero(owner == c) for c in range(len(dealt)))
    client_scores = [
        {"test_rows": rows, **(score(test.target[own], predicted[own]) if len(own) else {})}
        for rows, own in zip(dealt, shares, strict=True)
    ]
    return replace(record, scores=scores, client_scores=client_scores)


def _predict_personally(
    personal: PersonalModels, schema: Schema, test: Rows, owner: np.ndarray
) -> np.ndarray:
    predicted = np.empty((len(test), len(schema.classes)) if schema.classes else len(test))
    for client, model in enumerate(personal.models):
        if model is not None and (is_own := owner == client).any():
            predicted[is_own] = model.predict(test.features[is_own])
    return predicted


def _note_unscored(record: Record, rows: int) -> Record:
    if not rows:
        return record
    warning = "Personal scores leave out the test rows that belong to no client with a model."
    warnings = [*record.details.get("warnings", ()), warning]
    return replace(record, details={**record.details, "warnings": warnings, "unscored_rows": rows})
