"""Settings of a blend, which mixes the predictions of other models of its study."""

from typing import Literal

from pydantic import Field

from fedtab.registry import role_of
from fedtab.settings.base import ModelSettings, Schedule, is_off

MOST_MEMBERS = 50


class BlendSettings(ModelSettings):
    algorithm: Literal["mix", "centralised"] = "mix"
    members: tuple[str, ...] = Field(min_length=1, max_length=MOST_MEMBERS)
    secure_aggregation: bool = Field(False, exclude_if=is_off)

    def schedule(self) -> Schedule:
        return Schedule(1)

    def without_effect(self) -> dict[str, str]:
        if role_of(self.algorithm).is_pooled:
            return {"secure_aggregation": "hides the terms of sums, and centralised sends none"}
        return {}
