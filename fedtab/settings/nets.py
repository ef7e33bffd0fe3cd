"""Settings of the networks, with their defaults."""

from typing import Annotated, Literal

from pydantic import Field

from fedtab.settings.base import Integer, Number, RoundSettings

Device = Literal["auto", "cpu", "cuda"]
Width = Annotated[Integer, Field(ge=1, le=16_384)]


class NetSettings(RoundSettings):
    algorithm: str = "fedavg"  # a key of registry.NET_ALGORITHMS
    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: Number = Field(0.001, gt=0)
    batch_size: Integer = Field(32, ge=2)
    local_epochs: Integer = Field(1, ge=1, le=1000)
    device: Device = "auto"


class MlpSettings(NetSettings):
    hidden: tuple[Width, ...] = Field((64, 64, 64), min_length=1, max_length=64)


class ResNetSettings(NetSettings):
    hidden: tuple[Width, ...] = Field((128, 128), min_length=1, max_length=64)
    width: Width = 64


class TabNetSettings(NetSettings):
    learning_rate: Number = Field(0.02, gt=0)
