"""Networks and `glm`, each behind the encoding of its inputs."""

import logging
import warnings
from typing import TYPE_CHECKING

import numpy as np
import onnx

from fedtab.data.schema import Schema
from fedtab.errors import FedtabError
from fedtab.export.graph import OPSET, ROWS, Graph
from fedtab.features.encoding import FAR, GAP, Encoding
from fedtab.glm.model import GlmModel

if TYPE_CHECKING:
    from fedtab.nets.model import NetModel


def glm_predictions(graph: Graph, features: str, model: GlmModel) -> str:
    design, numbers = model.design, graph.doubles(features)
    values = graph.columns(numbers, design.ramp_columns)
    ramps = graph.clipped(values, design.ramp_low, design.ramp_high)
    ramps = graph.standardised(ramps, design.ramp_centre, design.ramp_scale)
    flags = _flags(graph, numbers, design.flag_columns, design.flag_values)
    inputs = graph.side_by_side(graph.unless_gap(values, ramps), flags)
    margins = graph.apply("Add", graph.apply("MatMul", inputs, model.weights[1:]), model.weights[0])
    if len(model.schema.classes) == 2:
        return graph.both_classes(graph.apply("Sigmoid", margins))
    return _from_margins(graph, margins, model.schema, model.target_scale)


def network_predictions(graph: Graph, features: str, model: "NetModel") -> str:
    inputs = graph.singles(_encoded(graph, graph.doubles(features), model.encoding))
    margins = graph.doubles(graph.embed(_traced(model), inputs))
    return _from_margins(graph, margins, model.schema, model.encoding.target_scale)


def _from_margins(graph: Graph, margins: str, schema: Schema, target_scale: np.ndarray) -> str:
    if schema.task == "regression":
        return graph.rescaled(margins, *target_scale.tolist())
    return graph.apply("Softmax", margins)


def _traced(model: "NetModel") -> onnx.GraphProto:
    import torch

    example = torch.zeros(2, model.encoding.width)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                model.module(),
                (example,),
                dynamic_shapes=({0: torch.export.Dim(ROWS)},),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise FedtabError(f"torch cannot export this network to ONNX: {cause}") from error
    assert program
    return program.model_proto.graph


def _encoded(graph: Graph, features: str, encoding: Encoding) -> str:
    """`Encoding.inputs`."""
    parts = []
    if len(encoding.number_columns):
        values = graph.columns(features, encoding.number_columns)
        scores = graph.standardised(values, encoding.mean, encoding.deviation)
        near = graph.clipped(scores, -FAR, FAR)
        beyond = graph.apply("Add", graph.apply("Abs", graph.apply("Sub", scores, near)), 1.0)
        beyond = graph.apply("Mul", graph.apply("Sign", scores), _slow_growth(graph, beyond))
        parts.append(graph.unless_gap(values, graph.apply("Add", near, beyond)))
    if len(encoding.flag_columns):
        parts.append(_flags(graph, features, encoding.flag_columns, encoding.flag_values))
    if len(encoding.piece_columns):
        parts.append(_pieces(graph, features, encoding))
    if not parts:
        values = graph.columns(features, [0])
        parts.append(graph.unless_gap(values, graph.apply("Mul", values, 0.0)))
    return graph.side_by_side(*parts)


def _pieces(graph: Graph, features: str, encoding: Encoding) -> str:
    values = graph.columns(features, encoding.piece_columns)
    start, end = encoding.piece_knots.astype(np.float64)
    ramps = graph.standardised(values, start, end - start)
    is_last = np.diff(encoding.piece_columns, append=-1) != 0
    beyond = graph.apply("Mul", _slow_growth(graph, ramps), is_last.astype(np.float64))
    ramps = graph.apply("Add", graph.clipped(ramps, 0.0, 1.0), beyond)
    # Far below its knots a ramp is 0, which leaves what `pieces` takes off.
    lowest = np.full((1, encoding.piece_columns.max() + 1), -np.inf)
    return graph.unless_gap(values, graph.apply("Add", ramps, encoding.pieces(lowest)))


def _slow_growth(graph: Graph, values: str) -> str:
    return graph.clipped(graph.apply("Log", graph.apply("Max", values, 1.0)), 0.0, FAR)


def _flags(graph: Graph, features: str, columns: np.ndarray, categories: np.ndarray) -> str:
    values = graph.columns(features, columns)
    is_gap = graph.apply("And", graph.apply("IsNaN", values), categories == GAP)
    codes = np.where(categories == GAP, np.nan, categories)
    return graph.doubles(graph.apply("Or", is_gap, graph.apply("Equal", values, codes)))
