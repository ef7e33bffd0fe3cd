"""`fedtab export`: one ONNX file from a run's folder."""

import json
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, cast

import onnx

from fedtab.data.schema import Schema
from fedtab.errors import FedtabError
from fedtab.export import columns, encoded
from fedtab.export.graph import Graph
from fedtab.federation.learner import Model, PersonalModels
from fedtab.files import atomic
from fedtab.glm.model import GlmModel
from fedtab.metrics import LARGEST_LOG_ODDS
from fedtab.predict.scorer import PREDICTION, Scorer
from fedtab.runs.blend.model import BlendModel
from fedtab.runs.decision import Decision, Recalibration

if TYPE_CHECKING:
    from fedtab.nets.model import NetModel

PROBABILITIES = "probabilities"


def export(run: Path, output: Path) -> list[str]:
    """Return what to tell the user."""
    if output.is_dir() or output.suffix.lower() != ".onnx":
        raise FedtabError(f"--output {output} should be a file whose name ends in .onnx.")
    scorer = Scorer(run)
    stored, schema, decision = scorer.model, scorer.schema, scorer.decision
    if isinstance(stored, PersonalModels):
        raise FedtabError(f"The run {run} has a model for each site. Export a global model.")
    name = PROBABILITIES if schema.classes else PREDICTION
    names = [column.name for column in schema.columns]
    if name in names:
        raise FedtabError(
            f"The column '{name}' has the name of the ONNX model's output. Give it another with "
            "`rename`, and run the study again."
        )
    graph = Graph(names)
    values = _predictions(graph, columns.features(graph, schema), stored)
    if decision.recalibration:
        values = _recalibrated(graph, values, decision.recalibration)
    model = graph.model(values, name, len(schema.classes) or 1, _facts(schema, decision))
    onnx.checker.check_model(model)
    with atomic(output) as scratch:
        scratch.write_bytes(model.SerializeToString())
    lines = [f"Warning: {line}" for line in (*scorer.warnings, *columns.limits(schema))]
    if decision.threshold is not None:
        lines.append(
            f"The model gives probabilities. Flag a row as '{schema.classes[1]}' if its second "
            f"is at least {decision.threshold:.8g}."
        )
    return [*lines, f"Wrote {output}"]


def _predictions(graph: Graph, features: str, model: Model) -> str:
    """Each family's module is imported only if needed, since torch and numba are slow to load."""
    if isinstance(model, BlendModel):
        terms = (
            graph.apply("Mul", _predictions(graph, features, member), weight)
            for member, weight in zip(model.models, model.weights.tolist(), strict=True)
        )
        return graph.apply("Sum", *terms)
    if isinstance(model, GlmModel):
        return encoded.glm_predictions(graph, features, model)
    if hasattr(model, "binning"):
        return import_module("fedtab.export.trees").predictions(graph, features, model)
    return encoded.network_predictions(graph, features, cast("NetModel", model))


def _recalibrated(graph: Graph, probabilities: str, line: Recalibration) -> str:
    logs = graph.apply("Log", probabilities)
    log_odds = graph.apply("Sub", graph.columns(logs, [1]), graph.columns(logs, [0]))
    log_odds = graph.clipped(log_odds, -LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)
    margins = graph.rescaled(log_odds, float(line.intercept), float(line.slope))
    return graph.both_classes(graph.apply("Sigmoid", margins))


def _facts(schema: Schema, decision: Decision) -> dict[str, str]:
    facts = {"target": schema.target}
    if schema.classes:
        facts["classes"] = json.dumps(schema.classes, ensure_ascii=False)
    if decision.threshold is not None:
        facts["threshold"] = repr(decision.threshold)
    return facts
