"""A trained model in its run's folder: a description in JSON, and its arrays."""

import importlib
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fedtab.data.schema import Schema
from fedtab.errors import FedtabError
from fedtab.federation.learner import Arrays, Model, PersonalModels
from fedtab.files import read_versioned, write_json
from fedtab.registry import MODEL_TYPES
from fedtab.runs.arrays import read_arrays, write_arrays
from fedtab.settings.models import stored_settings

FORMAT_VERSION = 1
DESCRIPTION = "model.json"
ARRAYS = "model.npz"


def write_model(
    folder: Path,
    model: Model | PersonalModels,
    model_type: str,
    settings: dict[str, Any],
    schema: Schema,
    sites: Sequence[Sequence[str]] = (),
) -> None:
    """sites: each client's, where the clients are real sites. Only personal models keep them.

    The arrays of personal models are named `<client>/<name>`.
    """
    clients = None
    if isinstance(model, PersonalModels):
        clients = len(model.models)
        owned = ((client, own.arrays()) for client, own in enumerate(model.models) if own)
        arrays = {f"{client}/{name}": a for client, own in owned for name, a in own.items()}
    else:
        arrays = model.arrays()
    write_arrays(folder / ARRAYS, arrays)
    description: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "type": model_type,
        "settings": settings,
        "personal_models": clients,
        "schema": schema.to_json(),
    }
    if clients and any(sites):
        description["sites"] = sites
    write_json(folder / DESCRIPTION, description)


def read_model(folder: Path) -> tuple[Model | PersonalModels, Schema]:
    description = read_versioned(folder / DESCRIPTION, FORMAT_VERSION)
    try:
        return _restore(description, read_arrays(folder / ARRAYS))
    except (zipfile.BadZipFile, EOFError, FileNotFoundError, LookupError, ValueError) as error:
        cause = f"{type(error).__name__}: {' '.join(str(error).split()):.200}"
        raise FedtabError(
            f"The model in {folder} is incomplete, damaged or from a newer fedtab ({cause}). It "
            f"needs {DESCRIPTION} and {ARRAYS} of the same run."
        ) from error


def read_sites(folder: Path) -> list[list[str]]:
    """Each client's sites, if the model is personal and knows them."""
    return read_versioned(folder / DESCRIPTION, FORMAT_VERSION).get("sites", [])


def _restore(description: dict[str, Any], arrays: Arrays) -> tuple[Model | PersonalModels, Schema]:
    schema = Schema.from_json(description["schema"])
    settings = stored_settings(description["type"], description["settings"])
    restore = importlib.import_module(MODEL_TYPES[description["type"]].module).restore
    if description["personal_models"] is None:
        return restore(arrays, schema, settings), schema
    owned: list[Arrays] = [{} for _ in range(description["personal_models"])]
    for path, array in arrays.items():
        client, name = path.split("/", 1)
        owned[int(client)][name] = array
    models = [restore(own, schema, settings) if own else None for own in owned]
    return PersonalModels(models), schema
