"""From a model's type and values to its settings. A network's include its algorithm's."""

import pkgutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import create_model

from fedtab.registry import MODEL_TYPES, NET_ALGORITHMS
from fedtab.settings import algorithms
from fedtab.settings.algorithms import AlgorithmSettings
from fedtab.settings.base import ModelSettings
from fedtab.settings.nets import ADDED_SETTINGS, NetSettings, names_a_file
from fedtab.settings.own_algorithm import load_algorithm, split_reference
from fedtab.settings.own_code import pinned_in

_STUDY_KEYS = ("type", "sweep")

ALGORITHM_SETTINGS: dict[str, type[AlgorithmSettings]] = {
    name: getattr(algorithms, algorithm.settings)
    for name, algorithm in NET_ALGORITHMS.items()
    if algorithm.settings
}


def type_settings(model_type: str) -> type[ModelSettings]:
    """The settings that a model type has under every algorithm."""
    return pkgutil.resolve_name(f"fedtab.settings.{MODEL_TYPES[model_type].settings}")


def settings_class(
    model_type: str, values: Mapping[str, Any], algorithm_file: Path | None = None
) -> type[ModelSettings]:
    """The class for `values`. A network's depends on its algorithm, whose file this may run."""
    kind, algorithm = type_settings(model_type), str(values.get("algorithm"))
    if not issubclass(kind, NetSettings):
        return kind
    if algorithm_file is not None:
        taken = {*kind.model_fields, *dir(kind), *_STUDY_KEYS} - {*ADDED_SETTINGS}
        own = load_algorithm(algorithm_file, split_reference(algorithm)[1], taken)
        return _joined(kind, own.Settings, own)
    return _joined(kind, ALGORITHM_SETTINGS[algorithm]) if algorithm in ALGORITHM_SETTINGS else kind


def model_settings(
    model_type: str, values: Mapping[str, Any], algorithm_file: Path | None = None
) -> ModelSettings:
    """The settings to train with."""
    return settings_class(model_type, values, algorithm_file).model_validate(values)


def stored_settings(model_type: str, values: Mapping[str, Any]) -> ModelSettings:
    """The settings to restore a trained model with. No algorithm's file is run, or needed."""
    kind = settings_class(model_type, values)
    if names_a_file(str(values.get("algorithm"))):
        # These may be the algorithm's own, and the stored arrays say all that they decided.
        known = kind.model_fields.keys() - ({*ADDED_SETTINGS} - {"secure_aggregation"})
        if "network" in pinned_in(values):
            known |= {"network", "network_arguments"}
        values = {name: value for name, value in values.items() if name in known}
    return kind.model_validate(values)


@cache
def _joined(
    network: type[NetSettings], algorithm: type[AlgorithmSettings], own: type | None = None
) -> type[NetSettings]:
    """One flat class for a network and an algorithm together."""
    kind: type[NetSettings] = create_model(network.__name__, __base__=(algorithm, network))
    kind.own_algorithm = own
    return kind
