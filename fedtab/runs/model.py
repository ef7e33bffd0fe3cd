"""A trained model in its run's folder: a description in JSON, and its arrays."""

import importlib
from pathlib import Path

from fedtab.data.schema import Schema
from fedtab.federation.learner import Model
from fedtab.files import read_versioned, write_json
from fedtab.registry import MODEL_TYPES
from fedtab.runs.arrays import read_arrays, write_arrays
from fedtab.settings.base import ModelSettings

FORMAT_VERSION = 1
DESCRIPTION = "model.json"
ARRAYS = "model.npz"


def write_model(
    folder: Path, model: Model, model_type: str, settings: ModelSettings, schema: Schema
) -> None:
    write_arrays(folder / ARRAYS, model.arrays())
    description = {
        "format_version": FORMAT_VERSION,
        "type": model_type,
        "settings": settings.model_dump(mode="json", exclude={"device"}),
        "schema": schema.to_json(),
    }
    write_json(folder / DESCRIPTION, description)


def read_model(folder: Path) -> tuple[Model, Schema]:
    description = read_versioned(folder / DESCRIPTION, FORMAT_VERSION)
    model_type = MODEL_TYPES[description["type"]]
    schema = Schema.from_json(description["schema"])
    settings = model_type.settings(**description["settings"])
    restore = importlib.import_module(model_type.module).restore
    return restore(read_arrays(folder / ARRAYS), schema, settings), schema
