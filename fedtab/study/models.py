"""The models that a study can name: the built-in ones, its changes to them, and its variants."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fedtab.errors import FedtabError, suggest
from fedtab.registry import MODEL_TYPES, NET_ALGORITHMS
from fedtab.settings.base import ModelSettings
from fedtab.settings.nets import NetSettings
from fedtab.study.reading import checked


@dataclass(frozen=True)
class StudyModel:
    name: str
    type: str
    settings: ModelSettings
    device: str | None  # None for a tree model

    @property
    def label(self) -> str:
        return MODEL_TYPES[self.type].label if self.name == self.type else self.name

    @property
    def modules(self) -> tuple[str, ...]:
        """What a run of this model loads by name."""
        module = MODEL_TYPES[self.type].module
        if isinstance(self.settings, NetSettings):
            return module, NET_ALGORITHMS[self.settings.algorithm]
        return (module,)

    def values(self, *, given_only: bool = False) -> dict[str, Any]:
        """The settings without the device: moving to another machine retrains nothing."""
        return self.settings.model_dump(mode="json", exclude={"device"}, exclude_unset=given_only)


def resolve_models(
    changes: Mapping[str, Mapping[str, Any] | None], device: str
) -> dict[str, StudyModel]:
    return {
        name: _resolve(name, dict(changes.get(name) or {}), device)
        for name in {**MODEL_TYPES, **changes}
    }


def _resolve(name: str, given: dict[str, Any], device: str) -> StudyModel:
    place = f"models.{name}"
    if name not in MODEL_TYPES and "type" not in given:
        raise FedtabError(
            f"{place}: unknown model. {suggest(name, MODEL_TYPES)} A variant needs a `type`."
        )
    kind = str(given.pop("type", name))
    if kind not in MODEL_TYPES:
        raise FedtabError(f"{place}.type: '{kind}' is unknown. {suggest(kind, MODEL_TYPES)}")
    if name in MODEL_TYPES and kind != name:
        raise FedtabError(f"{place}.type: '{kind}' needs another name, as '{name}' is built in.")
    settings = checked(MODEL_TYPES[kind].settings, given, place)
    if not isinstance(settings, NetSettings):
        return StudyModel(name, kind, settings, None)
    return StudyModel(name, kind, settings, settings.device if "device" in given else device)
