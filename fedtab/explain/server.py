"""Server code: a model's importances, from its splits and from sums over the clients' rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fedtab.explain.gains import split_gain
from fedtab.explain.permutation import find_quantiles
from fedtab.federation.learner import Federation, Model, PersonalModels
from fedtab.runs.explanations import Explanation
from fedtab.runs.server.scoring import Predictor, target_variance

TOO_FEW_ROWS = "its validation rows are too few, or all have the same target"
NOT_FINITE = "its predictions on shuffled rows are not finite"


def measure(
    explanation: Explanation, federation: Federation, model: Model | PersonalModels, has_masks: bool
) -> Explanation:
    clients, columns = federation.clients, federation.schema.columns
    predictor = Predictor(federation, model)
    holds_all_rows = clients.is_simulated or bool(federation.holdings)
    uses_quantiles = not holds_all_rows and not isinstance(model, PersonalModels)
    clients.tell("choose_rows", uses_quantiles)
    valid_rows, usable = clients.sum("count_valid_rows", to=predictor.labelled).tolist()
    members = filter(None, model.models) if isinstance(model, PersonalModels) else [model]
    found: dict[str, np.ndarray] = {}
    gains: list[Any] = [split_gain(member, len(columns)) for member in members]
    if all(gain is not None for gain in gains):
        found["gain"] = np.sum(gains, axis=0)
    if has_masks:
        found["mask"] = clients.sum("sum_masks", valid_rows)
    importances = {kind: sums / sums.sum() for kind, sums in found.items() if sums.sum() > 0}

    if not usable or not (variance := _constant_error(federation, predictor)):
        explanation = replace(explanation, reason=TOO_FEW_ROWS)
    else:
        is_used, quantiles = found.get("gain", np.ones(len(columns))) != 0, None
        if uses_quantiles:
            fewest = np.array([federation.fewest_rows * (not c.is_categorical) for c in columns])
            quantiles = find_quantiles(partial(clients.sum, "count_up_to"), usable, fewest)
        clients.tell("draw_swaps", usable, is_used, quantiles)
        asked = None if predictor.is_joint else predictor.labelled
        while clients.sum("stage_swaps", to=asked).any():
            predictor.predict_staged_rows()
        sums = clients.sum("sum_rises", to=predictor.labelled)
        with np.errstate(all="ignore"):
            importances["permutation"] = sums[:-1] / variance
        if np.isfinite(importances["permutation"]).all():
            explanation = replace(explanation, swaps=int(sums[-1]))
        else:
            explanation = replace(explanation, reason=NOT_FINITE)
    finite = {k: v.round(8).tolist() for k, v in importances.items() if np.isfinite(v).all()}
    names = [column.name for column in columns]
    return replace(explanation, columns=names, importances=finite, valid_rows=valid_rows)


def _constant_error(federation: Federation, predictor: Predictor) -> float:
    """The squared error of the best constant prediction."""
    if federation.schema.task == "regression":
        return target_variance(federation.clients, "sum_valid_targets", predictor.labelled)
    counts = federation.clients.sum("count_valid_classes", to=predictor.labelled)
    return float(1 - np.square(counts / counts.sum()).sum())
