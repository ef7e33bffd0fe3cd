"""What each algorithm for networks adds to a network's settings, and what it needs of them.

`fedtab.settings.models.settings_class` joins one of these classes with the network's.
"""

from typing import TYPE_CHECKING, Any, Literal, Self, get_args

from pydantic import (
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from fedtab.settings.base import ConflictError, Integer, Number, Settings
from fedtab.settings.nets import (
    BatchSize,
    Epochs,
    LinearSettings,
    NetSettings,
    TabMSettings,
    TabNetSettings,
    Width,
    has_own_network,
)

# The network's settings are there at run time, but inheriting them would hide its defaults.
if TYPE_CHECKING:
    _Joined = NetSettings
else:
    _Joined = Settings

LayerKind = Literal["input", "norm", "head"]
SGD_RATE = 0.05
CLIPPED_SGD_RATE = 0.2  # for TabNet, whose gradients are clipped to a length of 1
JOINT_RATE, JOINT_SGD_RATE = 0.005, 0.2  # the least defaults under fedsgd, for Adam and SGD
LARGEST_MU = 1e6


class AlgorithmSettings(_Joined):
    """The base of an algorithm's own settings, which are pydantic fields."""


class _NeedsHiddenLayers(AlgorithmSettings):
    @model_validator(mode="after")
    def _has_hidden_layers(self) -> Self:
        if isinstance(self, LinearSettings):
            raise ConflictError(
                f"algorithm: {self.algorithm} works on a learnt representation, which a linear "
                "model lacks. Use `type: mlp`."
            )
        return self


class _DerivedForSgd(AlgorithmSettings):
    optimizer: Literal["adam", "sgd"] = "sgd"

    @model_validator(mode="after")
    def _rate_for_sgd(self) -> Self:
        # The networks' defaults suit Adam. This one is a default too, so it doesn't count as set.
        if self.optimizer == "sgd" and "learning_rate" not in self.model_fields_set:
            is_clipped = isinstance(self, TabNetSettings)
            vars(self)["learning_rate"] = CLIPPED_SGD_RATE if is_clipped else SGD_RATE
        return self


class FedProxSettings(AlgorithmSettings):
    mu: Number = Field(0.01, ge=0, le=LARGEST_MU)


class ScaffoldSettings(_DerivedForSgd):
    def variant(self) -> str:
        if self.optimizer == "sgd" and not self.momentum:
            return ""
        used = "Adam" if self.optimizer == "adam" else "momentum"
        return (
            f"SCAFFOLD is derived for plain SGD. With {used}, a client's control variate is the "
            "mean of its raw gradients, and the correction comes before the optimiser."
        )


class FedNovaSettings(_DerivedForSgd):
    def variant(self) -> str:
        if self.optimizer == "sgd":
            return ""
        return "FedNova has no normaliser for Adam, so each update is divided by its step count."


class _NeedsHiddenValues(_NeedsHiddenLayers):
    @model_validator(mode="after")
    def _shows_hidden_values(self) -> Self:
        if has_own_network(self):
            raise ConflictError(
                f"algorithm: {self.algorithm} works on a network's last hidden values, and a "
                "`network` of your own gives only its outputs. Use another algorithm."
            )
        return self


class MoonSettings(_NeedsHiddenValues):
    mu: Number = Field(1.0, ge=0, le=LARGEST_MU)
    temperature: Number = Field(0.5, gt=0)
    projection: Width | None = None

    @model_validator(mode="after")
    def _has_one_head(self) -> Self:
        if self.projection and isinstance(self, TabMSettings):
            raise ConflictError(
                "projection: goes before a network's one head, and tabm has one for each member. "
                "Leave it out, or use `type: mlp`."
            )
        return self


class FedAvgMSettings(AlgorithmSettings):
    server_learning_rate: Number = Field(1.0, gt=0)
    server_momentum: Number = Field(0.9, ge=0, lt=1)


class FedAdamSettings(FedAvgMSettings):
    server_learning_rate: Number = Field(0.01, gt=0)


class FedSgdSettings(AlgorithmSettings):
    """A round is one step, so there are more of them, with larger batches."""

    rounds: Integer = Field(1000, ge=1, le=100_000)
    patience: Integer | None = Field(100, ge=1)
    batch_size: BatchSize = "auto"

    def without_effect(self) -> dict[str, str]:
        reason = "does not apply to fedsgd, in which a round is one step. Set `rounds`"
        return super().without_effect() | {"local_epochs": reason}

    @model_validator(mode="after")
    def _suits_joint_steps(self) -> Self:
        given = self.model_fields_set
        if getattr(self, "norm", None) == "batch":
            if culprit := next((key for key in ("norm", "norm_momentum") if key in given), None):
                raise ConflictError(
                    f"{culprit}: fedsgd cannot train BatchNorm, whose statistics would depend on "
                    "who holds which rows. Leave it out, or set `norm: layer`."
                )
            vars(self)["norm"] = "layer"  # a default, so it doesn't count as set
        if "learning_rate" not in given:
            rate = JOINT_SGD_RATE if self.optimizer == "sgd" else JOINT_RATE
            vars(self)["learning_rate"] = max(self.learning_rate, rate)
        return self


class FedBnSettings(AlgorithmSettings):
    @model_validator(mode="after")
    def _has_batch_norm(self) -> Self:
        if isinstance(self, TabMSettings):
            raise ConflictError(
                "algorithm: fedbn keeps BatchNorm layers local, and tabm has none. Use "
                "`partialfed` or `fedrep`, or `type: resnet`."
            )
        if getattr(self, "norm", None) != "batch" and not has_own_network(self):
            cure = "Use `type: resnet`" if isinstance(self, LinearSettings) else "Set `norm: batch`"
            raise ConflictError(
                f"algorithm: fedbn keeps BatchNorm layers local, and this network has none. {cure}."
            )
        return self


class PartialFedSettings(AlgorithmSettings):
    personal_layers: tuple[LayerKind, ...] | Literal["adaptive"] = ("norm", "head")

    @field_validator("personal_layers", mode="wrap")
    @classmethod
    def _kinds_or_adaptive(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            kinds = ", ".join(get_args(LayerKind))
            raise ValueError(f"should be 'adaptive', or a list of some of {kinds}") from None

    @model_validator(mode="after")
    def _has_layers_to_share(self) -> Self:
        if isinstance(self, LinearSettings) and self.personal_layers not in ("adaptive", ()):
            raise ConflictError(
                "personal_layers: a linear model has one layer, so a fixed choice is either solo "
                "or fedavg. Set `personal_layers: adaptive`, or use `type: mlp`."
            )
        if set(self.personal_layers) == {"norm"} and isinstance(self, TabMSettings):
            raise ConflictError(
                "personal_layers: tabm has no norm layers, so the run would be fedavg. Name others."
            )
        has_none = getattr(self, "norm", None) == "none" and not has_own_network(self)
        if set(self.personal_layers) == {"norm"} and has_none:
            raise ConflictError(
                "personal_layers: this network has no norm layers, so the run would be fedavg. "
                "Set `norm: batch`, or name other layers."
            )
        return self


class FinetuneSettings(AlgorithmSettings):
    finetune_epochs: Epochs = 1


class PerFedAvgSettings(FinetuneSettings):
    adaptation_rate: Number = Field(0.01, ge=0)


class FedRepSettings(_NeedsHiddenLayers):
    head_epochs: Epochs = 10


class AdcolSettings(_NeedsHiddenValues):
    mu: Number = Field(0.5, ge=0, le=LARGEST_MU)
    discriminator: tuple[Width, ...] = Field((64, 64), max_length=64)
