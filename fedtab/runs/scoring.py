"""Server code: the scores on test rows, overall and for each client.

A simulation looks at the predictions and stores them. Elsewhere the server sees only sums, and
each client's own scores.
"""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from fedtab import metrics
from fedtab.federation.clients import Clients
from fedtab.federation.learner import Federation, Model, PersonalModels, joined_details
from fedtab.runs.predictions import write_calibration, write_predictions
from fedtab.runs.record import Record
from fedtab.settings.learners import JOINT_SERVER

_UNSCORED = "Personal scores leave out the test rows that belong to no client with a model."
_NOT_FINITE = "the predictions are not finite"


def add_scores(
    record: Record, federation: Federation, model: Model | PersonalModels, folder: Path
) -> Record:
    clients, predictor = federation.clients, Predictor(federation, model)
    labelled = predictor.labelled
    clients.tell("stage_test_rows")
    predictor.predict_staged_rows()
    scored, unscored, not_finite = clients.sum("predict_test_rows", to=labelled).tolist()
    if unscored:
        note = joined_details(record.details, {"warnings": [_UNSCORED], "unscored_rows": unscored})
        record = replace(record, details=note)
    if not scored:
        return replace(record, status="skipped", reason="no client with a model has test rows")
    if not_finite:
        return replace(record, status="diverged", reason=_NOT_FINITE)
    with np.errstate(all="ignore"):
        if clients.is_simulated:
            test, predicted = clients.peek("test_predictions")
            scores = metrics.score(test.target, predicted)
            counts = metrics.class_counts(test.target, predicted) if predicted.ndim > 1 else None
        else:
            scores, counts = _scores_from_sums(federation, labelled)
    if not np.isfinite(list(scores.values())).all():
        return replace(record, status="diverged", reason=_NOT_FINITE)
    if counts is not None and np.count_nonzero(counts[1]) == 1:
        record = replace(record, details={**record.details, "predicts_one_class": True})
    if clients.is_simulated:
        write_predictions(folder, federation.schema, test, predicted)
    elif federation.schema.task == "classification":
        write_calibration(folder, clients.sum("count_forecasts", to=labelled))
    return replace(record, scores=scores, client_scores=clients.gather("own_scores"))


class Predictor:
    """Has the clients predict rows of their own with a model: see `fedtab.runs.client.serving`.

    labelled: the clients that end with the predictions, or None for all.
    is_joint: no client has whole rows, so the parties predict together.
    """

    def __init__(self, federation: Federation, model: Model | PersonalModels) -> None:
        self._federation, self._model, clients = federation, model, federation.clients
        self.labelled = [0] if federation.holdings else None
        self.is_joint = any(clients.gather("predicts_jointly", to=[0]))
        if isinstance(model, PersonalModels):
            own = {client: [m.arrays() if m else None] for client, m in enumerate(model.models)}
            clients.gather("serve_own_model", to=own)
        elif not self.is_joint:
            clients.tell("serve_model", model.arrays(), to=self.labelled)

    def predict_staged_rows(self) -> None:
        if self.is_joint:
            import_module(JOINT_SERVER).predict_jointly(self._federation, self._model)


def target_variance(clients: Clients, operation: str, to: Sequence[int] | None) -> float:
    """From an operation that sums `moments`. It is exactly 0 if all values are equal."""
    rows, total, _ = clients.sum(operation, 0.0, to=to).tolist()
    if not rows:
        return 0.0
    _, rest, squares = clients.sum(operation, total / rows, to=to).tolist()
    # The mean is rounded, so equal values all lie at the same tiny distance from it.
    variance = squares / rows - (rest / rows) ** 2
    return 0.0 if variance <= 1e-9 * squares / rows < np.inf else variance


def _scores_from_sums(
    federation: Federation, labelled: Sequence[int] | None
) -> tuple[dict[str, float], np.ndarray | None]:
    """The scores, and for classification the `class_counts`."""
    clients = federation.clients
    errors = clients.sum("sum_test_errors", to=labelled)
    if federation.schema.task == "regression":
        variance = target_variance(clients, "sum_test_targets", labelled)
        return metrics.regression_scores(errors, variance), None
    counts = clients.sum("count_test_classes", to=labelled)
    areas = (
        metrics.histogram_areas(clients.sum("count_scores", label, to=labelled))
        for label in metrics.ranked_classes(counts)
    )
    return metrics.classification_scores(counts, errors, areas), counts
