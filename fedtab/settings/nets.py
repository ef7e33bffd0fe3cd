"""Settings of the networks, with their defaults. Each algorithm adds its own to them."""

import json
import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from fedtab.errors import suggest
from fedtab.registry import NET_ALGORITHMS, Role, role_of
from fedtab.settings.base import (
    ConflictError,
    Integer,
    ModelSettings,
    Number,
    PortableSettings,
    is_off,
)

LEGACY_MODULE = "fedtab.nets.algorithms.legacy"

Device = Literal["auto", "cpu", "cuda"]
Width = Annotated[Integer, Field(ge=1, le=16_384)]
Dropout = Annotated[Number, Field(ge=0, le=0.99)]
WeightDecay = Annotated[Number, Field(ge=0, le=1)]
MOST_EPOCHS = 1000
Epochs = Annotated[Integer, Field(ge=1, le=MOST_EPOCHS)]

# BatchNorm needs two rows. Far above the upper bound, TabNet's ghost batches could get just one.
SMALLEST_BATCH, LARGEST_BATCH = 2, 8192
JOINT_BATCH = 2048  # what `auto` means if a batch holds rows of all clients
BatchSize = Annotated[Integer, Field(ge=SMALLEST_BATCH, le=LARGEST_BATCH)] | Literal["auto"]

_UNIONS = {
    "batch_size": f"should be 'auto' or a whole number from {SMALLEST_BATCH} to {LARGEST_BATCH}",
    "local_epochs": f"should be a whole number from 1 to {MOST_EPOCHS}, or a list with one such "
    "number per client",
}

# Release 0.2.0 lacked these, so a user's algorithm may have settings of the same names.
ADDED_SETTINGS = (
    *("secure_aggregation", "keep", "encoding", "bins", "update_bits"),
    *("dropout", "weight_decay", "network", "network_arguments", "loss", "framework"),
)


def names_a_file(algorithm: str) -> bool:
    return ".py" in algorithm or ":" in algorithm


def _is_zero(value: float) -> bool:
    return not value


def _names_code(value: str) -> str:
    if not re.fullmatch(CODE_REFERENCE, value):
        raise ValueError("should name a file and a class or function in it, as my_file.py:Name")
    return value


def _is_finite(arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        json.dumps(arguments, allow_nan=False)
    except ValueError:
        raise ValueError("should hold only finite numbers") from None
    return arguments


CODE_REFERENCE = r"(.+\.py):(\w+)(?:@([0-9a-f]{16}))?"  # see `fedtab.settings.own_code`
OwnCode = Annotated[str, AfterValidator(_names_code)]
Arguments = Annotated[dict[str, JsonValue], AfterValidator(_is_finite)]


class NetSettings(PortableSettings):
    algorithm: str = "fedavg"
    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: Number = Field(0.001, gt=0)
    momentum: Number = Field(0.0, ge=0, lt=1)
    batch_size: BatchSize = 32
    local_epochs: Epochs | Annotated[tuple[Epochs, ...], Field(min_length=1)] = 1
    participation: Number = Field(1.0, gt=0, le=1)
    device: Device = "auto"
    secure_aggregation: bool = Field(False, exclude_if=is_off)
    encoding: Literal["standard", "piecewise"] = Field(
        "standard", exclude_if=lambda encoding: encoding == "standard"
    )
    bins: Integer = Field(32, ge=3, le=255)
    update_bits: Literal[8, 16] | None = Field(None, exclude_if=is_off)
    weight_decay: WeightDecay = Field(0.0, exclude_if=_is_zero)
    loss: OwnCode | None = Field(None, exclude_if=is_off)

    own_algorithm: ClassVar[type | None] = None  # the class from a user's file

    def without_effect(self) -> dict[str, str]:
        void, role = super().without_effect(), role_in(self)
        if self.optimizer != "sgd":
            void["momentum"] = "needs `optimizer: sgd`"
        if role.is_baseline:
            void["participation"] = f"does not apply to {self.algorithm}, which draws no clients"
        if not piecewise_bins(self):
            void["bins"] = "needs `encoding: piecewise`"
        if role.sends != "sums":
            void["secure_aggregation"] = f"hides the terms of sums, and {self.algorithm} sends none"
            void["update_bits"] = f"shortens the terms of sums, and {self.algorithm} sends none"
        elif _has_own_messages(self):
            void["update_bits"] = (
                "needs to know which numbers of a message are weights, and this algorithm makes "
                "its own messages. Keep the inherited `send` or `run_round`"
            )
        if replaces_round(self):
            void["secure_aggregation"] = (
                "covers fedtab's own averaging, and this algorithm's `run_round` replaces that. "
                "Override `train_locally` or `update` only"
            )
        return {name: why for name, why in void.items() if not _is_own(self, name)}

    def _keeps_last(self) -> bool:
        return added(self, "keep") == "last"

    def _has_framework(self) -> bool:
        return added(self, "framework") is not None

    def variant(self) -> str:
        """A sentence, if these settings depart from the published algorithm."""
        return ""

    @field_validator("algorithm")
    @classmethod
    def _known_algorithm(cls, name: str) -> str:
        if name not in NET_ALGORITHMS and not names_a_file(name):
            raise ValueError(f"is not an algorithm for networks. {suggest(name, NET_ALGORITHMS)}")
        return name

    @field_validator(*_UNIONS, mode="wrap")
    @classmethod
    def _one_message(cls, value: Any, validate: ValidatorFunctionWrapHandler, info: Any) -> Any:
        # A union would report one error for each of its members.
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(_UNIONS[info.field_name]) from None

    @model_validator(mode="after")
    def _epochs_have_clients(self) -> Self:
        if role_of(self.algorithm).is_pooled and isinstance(self.local_epochs, tuple):
            raise ConflictError(
                f"local_epochs: {self.algorithm} has no clients, so give one number."
            )
        return self


# These are no methods, so that their names stay free for the settings of a user's algorithm.


def role_in(settings: ModelSettings) -> Role:
    """`role_of` its algorithm, which may also be a class in a user's file."""
    own: Any = getattr(settings, "own_algorithm", None)
    if own and not is_legacy(own):
        return Role(is_personal=hasattr(own, "personalise"), sends=own.sends)
    return role_of(settings.algorithm)


def is_legacy(own: type) -> bool:
    """Whether a user's class has the interface of release 0.2.0, `FedAvg`."""
    return any(base.__module__ == LEGACY_MODULE for base in own.__mro__)


def replaces_round(settings: NetSettings) -> bool:
    own: Any = settings.own_algorithm
    return bool(own) and is_legacy(own) and own.run_round.__module__ != LEGACY_MODULE


def _has_own_messages(settings: NetSettings) -> bool:
    own: Any = settings.own_algorithm
    if not own or is_legacy(own):
        return replaces_round(settings)
    return not own.send.__module__.startswith("fedtab.")


def uses_masks(settings: ModelSettings) -> bool:
    if isinstance(settings, NetSettings):
        return added(settings, "secure_aggregation")
    return bool(getattr(settings, "secure_aggregation", False))


def has_own_network(settings: NetSettings) -> bool:
    return isinstance(settings, MlpSettings) and added(settings, "network") is not None


def piecewise_bins(settings: NetSettings) -> int:
    """0 for `encoding: standard`."""
    return added(settings, "bins") if added(settings, "encoding") == "piecewise" else 0


def added(settings: NetSettings, name: str) -> Any:
    """One of `ADDED_SETTINGS`. It has its default if a user's algorithm has taken the name."""
    if not _is_own(settings, name):
        return getattr(settings, name)
    network = next(kind for kind in type(settings).__bases__ if issubclass(kind, NetSettings))
    return network.model_fields[name].default


def _is_own(settings: NetSettings, name: str) -> bool:
    own: Any = settings.own_algorithm
    return bool(own) and name in own.Settings.model_fields


class LinearSettings(NetSettings):
    learning_rate: Number = Field(0.01, gt=0)


class MlpSettings(NetSettings):
    hidden: tuple[Width, ...] = Field((64, 64, 64), min_length=1, max_length=64)
    norm: Literal["none", "batch", "layer"] = "none"
    dropout: Dropout = Field(0.0, exclude_if=_is_zero)
    network: OwnCode | None = Field(None, exclude_if=is_off)
    network_arguments: Arguments | None = Field(None, exclude_if=is_off)

    def without_effect(self) -> dict[str, str]:
        void = {"network_arguments": "needs a `network`"}
        if has_own_network(self):
            why = "shapes only the built-in network. Give yours `network_arguments`"
            void = dict.fromkeys(("hidden", "norm", "dropout"), why)
        return super().without_effect() | {k: v for k, v in void.items() if not _is_own(self, k)}


class ResNetSettings(NetSettings):
    hidden: tuple[Width, ...] = Field((128, 128), min_length=1, max_length=64)  # one per block
    width: Width = 64  # between the blocks
    norm: Literal["batch", "layer"] = "batch"
    dropout: Dropout = Field(0.0, exclude_if=_is_zero)


class TabMSettings(NetSettings):
    """Smaller than its authors' defaults of 32 members and widths of 512, which suit a GPU."""

    patience: Integer | None = Field(30, ge=1)
    learning_rate: Number = Field(0.002, gt=0)
    batch_size: BatchSize = "auto"
    encoding: Literal["standard", "piecewise"] = "piecewise"
    bins: Integer = Field(16, ge=3, le=255)
    weight_decay: WeightDecay = 0.0003
    hidden: tuple[Width, ...] = Field((128, 128), min_length=1, max_length=64)
    k: Integer = Field(8, ge=1, le=256)  # members
    dropout: Dropout = 0.1


class TabNetSettings(NetSettings):
    """`n_d`, `n_a`, `n_steps` and `gamma` have pytorch-tabnet's names and defaults."""

    learning_rate: Number = Field(0.02, gt=0)
    batch_size: BatchSize = "auto"
    n_d: Integer = Field(8, ge=1, le=1024)
    n_a: Integer = Field(8, ge=1, le=1024)
    n_steps: Integer = Field(3, ge=1, le=32)
    gamma: Number = Field(1.3, ge=1, le=10)
    norm: Literal["batch", "layer"] = "batch"
    norm_momentum: Number = Field(0.3, gt=0, le=1)

    def without_effect(self) -> dict[str, str]:
        void = {} if self.norm == "batch" else {"norm_momentum": "needs `norm: batch`"}
        return super().without_effect() | void
