"""Settings of the tree models, with their defaults."""

from typing import Literal

from pydantic import Field

from fedtab.federation.rounds import Schedule
from fedtab.settings.base import Integer, ModelSettings, Number, RoundSettings


class BoostingSettings(RoundSettings):
    algorithm: Literal["histogram"] = "histogram"
    learning_rate: Number = Field(0.1, gt=0)
    depth: Integer = Field(6, ge=1, le=16)
    bins: Integer = Field(255, ge=2, le=255)


class XgbSettings(BoostingSettings):
    max_ranks: Integer = Field(2, ge=1)


class ForestSettings(ModelSettings):
    trees: Integer = Field(100, ge=1, le=100_000)
    depth: Integer = Field(10, ge=1, le=16)
    bins: Integer = Field(255, ge=2, le=255)

    def schedule(self) -> Schedule:
        return Schedule(self.trees, keep_last=True)
