"""A trained model in its run's folder: a description in JSON, and its arrays."""

import importlib
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from fedtab.data.schema import Schema, SchemaJson
from fedtab.data.table import Federated, PartyColumns
from fedtab.errors import DamagedError, FedtabError
from fedtab.federation.learner import Arrays, Model, PersonalModels, ReceivedModel
from fedtab.files import atomic, read_stored, sha256, write_json
from fedtab.runs.arrays import read_arrays, write_arrays
from fedtab.runs.folder import ARRAYS, DESCRIPTION, MODEL_VERSION
from fedtab.runs.summaries.drift import TrainingColumns
from fedtab.settings.base import ModelSettings
from fedtab.settings.learners import restoring_module
from fedtab.settings.models import stored_settings
from fedtab.settings.own_code import COPY, pinned_in

FORMAT_VERSION = MODEL_VERSION


class AtSites(TypedDict):
    """Where a model is whose personal parts or thresholds stay at real sites."""

    run: str
    federation: Federated
    parties: list[PartyColumns]


class Description(TypedDict):
    format_version: int
    type: str
    settings: dict[str, Any]
    personal_models: int | None
    sha256: NotRequired[str]  # of the arrays' file; releases up to 0.2.0 recorded none
    schema: SchemaJson
    sites: NotRequired[list[list[str]]]
    at_sites: NotRequired[AtSites]
    # Added after training, like the keys that `fedtab.runs.decision` reads.
    training_columns: NotRequired[TrainingColumns]


def name_at_sites(folder: Path) -> str:
    """The study, data set, model and seed of results/<study>/runs/<dataset>/.../<model>/<seed>."""
    parts = folder.parts
    return "/".join([parts[-7], parts[-5], *parts[-2:]] if len(parts) >= 7 else parts[-1:])


def write_model(
    folder: Path,
    model: Model | PersonalModels,
    model_type: str,
    settings: dict[str, Any],
    schema: Schema,
    sites: Sequence[Sequence[str]] = (),
    at_sites: AtSites | None = None,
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
    if network := pinned_in(settings).get("network"):
        with atomic(folder / COPY) as scratch:
            scratch.write_bytes(network.source())
    description: Description = {
        "format_version": FORMAT_VERSION,
        "type": model_type,
        "settings": settings,
        "personal_models": clients,
        "sha256": sha256(folder / ARRAYS),
        "schema": schema.to_json(),
    }
    if clients and any(sites):
        description["sites"] = [*map(list, sites)]
    if at_sites:
        description["at_sites"] = at_sites
    write_json(folder / DESCRIPTION, description)


def read_model(folder: Path) -> tuple[Model | PersonalModels, Schema]:
    if at_sites := read_at_sites(folder):
        joint = "Its parties predict together: name no FILE, as docs/guide/sites.md shows."
        own = f"Each site predicts with its own, from its folder's runs/{at_sites['run']}."
        cure = joint if at_sites["parties"] else own
        raise FedtabError(f"The model of {folder} stays at the sites. {cure}")
    with _naming_damage(folder):
        return _read(folder, lambda arrays, restore: restore(arrays))


def read_model_to_send(folder: Path) -> tuple[Model | PersonalModels, dict[str, Any]]:
    """The model and its settings, for a server that passes both on and so need not build it."""
    with _naming_damage(folder):
        settings = _describe(folder)["settings"]
        return _read(folder, ReceivedModel)[0], settings


def read_at_sites(folder: Path) -> AtSites | None:
    return _describe(folder).get("at_sites")


def read_sites(folder: Path) -> list[list[str]]:
    """Each client's sites, if the model is personal and knows them."""
    return _describe(folder).get("sites", [])


def restorer(schema: Schema, settings: ModelSettings) -> Callable[[Arrays], Model]:
    restore = importlib.import_module(restoring_module(settings)).restore
    return partial(restore, schema=schema, settings=settings)


def _describe(folder: Path) -> Description:
    return read_stored(folder / DESCRIPTION, FORMAT_VERSION, Description)


def _read(folder: Path, build: Callable[..., Model]) -> tuple[Model | PersonalModels, Schema]:
    description = _describe(folder)
    if "sha256" in description and description["sha256"] != sha256(folder / ARRAYS):
        raise DamagedError(
            f"The model in {folder} is incomplete, damaged or mixed up: {ARRAYS} does not belong "
            f"to {DESCRIPTION}. Restore it, or delete it to have the run trained again."
        )
    arrays, schema = read_arrays(folder / ARRAYS), Schema.from_json(description["schema"])
    restore = restorer(schema, stored_settings(description["type"], description["settings"]))
    if description["personal_models"] is None:
        return build(arrays, restore), schema
    owned: list[Arrays] = [{} for _ in range(description["personal_models"])]
    for path, array in arrays.items():
        client, name = path.split("/", 1)
        owned[int(client)][name] = array
    return PersonalModels([build(own, restore) if own else None for own in owned]), schema


@contextmanager
def _naming_damage(folder: Path) -> Iterator[None]:
    (folder / DESCRIPTION).stat()  # without it, the folder is no model at all
    try:
        yield
    except (zipfile.BadZipFile, EOFError, FileNotFoundError, LookupError, ValueError) as error:
        cause = f"{type(error).__name__}: {' '.join(str(error).split()):.200}"
        raise FedtabError(
            f"The model in {folder} is incomplete, damaged or from a newer fedtab ({cause}). It "
            f"needs {DESCRIPTION} and {ARRAYS} of the same run."
        ) from error
