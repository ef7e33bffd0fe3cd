"""An ONNX graph that grows by one operator at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from fedtab import __version__

OPSET, ML, ML_OPSET, IR_VERSION = 20, "ai.onnx.ml", 5, 10
ROWS = "rows"

# The name of a tensor in the graph, or a constant. Python's floats become float64.
Operand = str | np.ndarray | float | Sequence[float]


class Graph:
    """names: those of the inputs and the output, which no other tensor may take."""

    def __init__(self, names: Sequence[str]) -> None:
        self._prefix = "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in names))
        self._graph = onnx.GraphProto(name="fedtab")
        self._count = 0

    def input(self, name: str, kind: int) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, [ROWS, 1]))
        return name

    def apply(self, operator: str, *operands: Operand, domain: str = "", **attributes: Any) -> str:
        inputs, output = [*map(self._named, operands)], self._new_name()
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = numpy_helper.from_array(value)
        node = helper.make_node(operator, inputs, [output], domain=domain, **attributes)
        self._graph.node.append(node)
        return output

    def columns(self, table: str, indices: np.ndarray | Sequence[int]) -> str:
        return self.apply("Gather", table, np.asarray(indices, np.int64), axis=1)

    def side_by_side(self, *tables: str) -> str:
        return self.apply("Concat", *tables, axis=1)

    def doubles(self, values: str) -> str:
        return self.apply("Cast", values, to=onnx.TensorProto.DOUBLE)

    def singles(self, values: str) -> str:
        return self.apply("Cast", values, to=onnx.TensorProto.FLOAT)

    def integers(self, values: str) -> str:
        return self.apply("Cast", values, to=onnx.TensorProto.INT64)

    def standardised(self, values: str, centre: Operand, scale: Operand) -> str:
        return self.apply("Div", self.apply("Sub", values, centre), scale)

    def rescaled(self, values: str, centre: Operand, scale: Operand) -> str:
        return self.apply("Add", self.apply("Mul", values, scale), centre)

    def clipped(self, values: str, low: Operand, high: Operand) -> str:
        return self.apply("Min", self.apply("Max", values, low), high)

    def unless_gap(self, source: str, values: str, otherwise: Operand = 0.0) -> str:
        return self.apply("Where", self.apply("IsNaN", source), otherwise, values)

    def both_classes(self, probability: str) -> str:
        return self.side_by_side(self.apply("Sub", 1.0, probability), probability)

    def embed(self, other: onnx.GraphProto, operand: str) -> str:
        """Apply a whole graph that has one input and one output."""
        other = compose.add_prefix_graph(other, f"{self._new_name()}.")
        self._graph.node.append(helper.make_node("Identity", [operand], [other.input[0].name]))
        self._graph.node.extend(other.node)
        self._graph.initializer.extend(other.initializer)
        return other.output[0].name

    def model(
        self, values: str, name: str, width: int, facts: Mapping[str, str]
    ) -> onnx.ModelProto:
        """Finish with one output, of float32."""
        self._graph.node.append(helper.make_node("Identity", [self.singles(values)], [name]))
        output = helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [ROWS, width])
        self._graph.output.append(output)
        model = helper.make_model(
            self._graph,
            opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(ML, ML_OPSET)],
            ir_version=IR_VERSION,
            producer_name="fedtab",
            producer_version=__version__,
        )
        helper.set_model_props(model, dict(facts))
        return model

    def _named(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        name = self._new_name()
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(operand), name))
        return name

    def _new_name(self) -> str:
        self._count += 1
        return f"{self._prefix}{self._count}"
