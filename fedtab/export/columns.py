"""From one input for each column to `Rows.features`.

The graph holds tables of cells and their values. `read_new_rows` fills them in, so they follow the
same rules as `fedtab predict`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from onnx import TensorProto

from fedtab.data.schema import OTHER, Column, Schema
from fedtab.errors import FedtabError
from fedtab.export.graph import ML, Graph
from fedtab.ingest.cells.categories import YES_NO, is_yes_no, number_of
from fedtab.ingest.cells.cleaning import MISSING
from fedtab.ingest.new_rows import read_new_rows


def features(graph: Graph, schema: Schema) -> str:
    """float32 [rows, columns]."""
    return graph.side_by_side(
        *((_category if c.is_categorical else _number)(graph, schema, c) for c in schema.columns)
    )


def limits(schema: Schema) -> list[str]:
    """Where the graph needs other input than `fedtab predict` would take."""
    reading, used = schema.reading, {column.name for column in schema.columns}
    lines = []
    if dates := [name for name in reading.get("dates", ()) if name in used]:
        lines.append(f"Give dates as days since 1970-01-01: {_listed(dates)}.")
    if large := [name for name in reading.get("offsets", ()) if name in used]:
        lines.append(
            f"float32 inputs lose digits that the training kept, in {_listed(large)}. Subtract a "
            "constant from such a column before training, and before predicting."
        )
    if sites := [name for name, own in reading.get("sites", {}).items() if "values" in own]:
        lines.append(f"The `values` of single files are not applied: {_listed(sites)}.")
    return lines


def _category(graph: Graph, schema: Schema, column: Column) -> str:
    names = column.categories or ()
    words = [*names, *_replaced_words(schema, column), *MISSING, ""]
    words += YES_NO if is_yes_no(names) else ()
    words += [f"{word}.0" for word in words if word.lstrip("-").isdigit()]
    cases = (str, str.lower, str.upper, str.capitalize, str.title)
    words = sorted({case(word) for word in words for case in cases})
    return graph.apply(
        "LabelEncoder",
        graph.input(column.name, TensorProto.STRING),
        domain=ML,
        keys_strings=words,
        values_floats=_as_read(schema, column, words).tolist(),
        default_float=float(names.index(OTHER)) if OTHER in names else np.nan,
    )


def _number(graph: Graph, schema: Schema, column: Column) -> str:
    values = given = graph.input(column.name, TensorProto.FLOAT)
    if offset := schema.reading.get("offsets", {}).get(column.name):
        values = graph.singles(graph.apply("Sub", graph.doubles(given), float(offset)))
    if column.name in schema.reading.get("dates", ()):
        return values
    for word in _replaced_words(schema, column):
        if (code := number_of(word)) is not None:
            try:
                meant = _as_read(schema, column, [word])
            except FedtabError:  # it stands for text, which no training row had
                continue
            is_code = graph.apply("Equal", given, np.array(code, np.float32))
            values = graph.apply("Where", is_code, meant, values)
    return values


def _replaced_words(schema: Schema, column: Column) -> list[str]:
    reading = schema.reading
    labels = reading.get("notations", {}).get(column.name, {}).get("labels", {})
    return [*reading.get("missing", ()), *reading.get("values", {}).get(column.name, {}), *labels]


def _as_read(schema: Schema, column: Column, cells: Sequence[str]) -> np.ndarray:
    # The second column keeps the row of an empty cell from being left out.
    frame = pd.DataFrame({column.name: cells, f"{column.name} row": range(len(cells))})
    return read_new_rows(frame, replace(schema, columns=(column,))).features[:, 0]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names))
