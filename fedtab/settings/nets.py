"""Settings of the networks, with their defaults."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator

from fedtab.errors import suggest
from fedtab.settings.base import Integer, Number, RoundSettings

Device = Literal["auto", "cpu", "cuda"]
Width = Annotated[Integer, Field(ge=1, le=16_384)]

# BatchNorm needs two rows. Far above the upper bound, TabNet's ghost batches could get just one.
SMALLEST_BATCH, LARGEST_BATCH = 2, 8192
BatchSize = Annotated[Integer, Field(ge=SMALLEST_BATCH, le=LARGEST_BATCH)] | Literal["auto"]


class NetSettings(RoundSettings):
    algorithm: str = "fedavg"
    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: Number = Field(0.001, gt=0)
    batch_size: BatchSize = 32
    local_epochs: Integer = Field(1, ge=1, le=1000)
    device: Device = "auto"

    @field_validator("algorithm")
    @classmethod
    def _known_algorithm(cls, name: str) -> str:
        from fedtab.registry import NET_ALGORITHMS  # the registry imports this module

        if name not in NET_ALGORITHMS:
            raise ValueError(f"is not an algorithm for networks. {suggest(name, NET_ALGORITHMS)}")
        return name

    @field_validator("batch_size", mode="wrap")
    @classmethod
    def _one_message(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        # A union would report one error for each of its members.
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(
                f"should be 'auto' or a whole number from {SMALLEST_BATCH} to {LARGEST_BATCH}"
            ) from None


class MlpSettings(NetSettings):
    hidden: tuple[Width, ...] = Field((64, 64, 64), min_length=1, max_length=64)


class ResNetSettings(NetSettings):
    hidden: tuple[Width, ...] = Field((128, 128), min_length=1, max_length=64)  # one per block
    width: Width = 64  # between the blocks


class TabNetSettings(NetSettings):
    """`n_d`, `n_a`, `n_steps` and `gamma` have pytorch-tabnet's names and defaults."""

    learning_rate: Number = Field(0.02, gt=0)
    batch_size: BatchSize = "auto"
    n_d: Integer = Field(8, ge=1, le=1024)
    n_a: Integer = Field(8, ge=1, le=1024)
    n_steps: Integer = Field(3, ge=1, le=32)
    gamma: Number = Field(1.3, ge=1, le=10)
    norm_momentum: Number = Field(0.3, gt=0, le=1)
