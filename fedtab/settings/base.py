"""What all settings have in common."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from fedtab.errors import FedtabError

# Where a run's clients are: all in the job's own process, or each in a child process of its own.
Transport = Literal["simulation", "processes"]
FrameworkName = Literal["flower", "nvflare", "pfl", "fedtree", "fate"]


class ConflictError(FedtabError):
    """Settings that are each valid don't go together. The message starts with a setting's name."""


def _refuse_yes_no(value: Any) -> Any:
    # YAML reads `yes` and `no` as booleans, which would pass as 1 and 0.
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Integer = Annotated[int, BeforeValidator(_refuse_yes_no)]
Number = Annotated[float, BeforeValidator(_refuse_yes_no), Field(allow_inf_nan=False)]


def is_off(value: Any) -> bool:
    """For `Field(exclude_if=...)`: a feature that is not asked for stays out of a job's spec."""
    return value is None or value is False


@dataclass(frozen=True)
class Schedule:
    rounds: int
    patience: int | None = None  # stop after this many rounds without a lower validation loss
    keep_last: bool = False  # return the last round, whatever the validation loss says


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class ModelSettings(Settings):
    algorithm: str

    def schedule(self) -> Schedule:
        raise NotImplementedError

    def without_effect(self) -> dict[str, str]:
        """The settings that others make void, and why. They are refused, and left out of dumps."""
        return {}

    @model_validator(mode="after")
    def _nothing_in_vain(self) -> Self:
        for name, reason in self.without_effect().items():
            if name in self.model_fields_set and not is_off(getattr(self, name)):
                raise ConflictError(f"{name}: {reason}.")
        return self

    @model_serializer(mode="wrap")
    def _effective_only(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        void = self.without_effect()
        return {name: value for name, value in dump(self).items() if name not in void}


def spec_values(settings: ModelSettings, *, given_only: bool = False) -> dict[str, Any]:
    """As a job's spec holds them, without the device: moving retrains nothing."""
    return settings.model_dump(mode="json", exclude={"device"}, exclude_unset=given_only)


class RoundSettings(ModelSettings):
    """For models that improve round by round and return the best one, or the last."""

    rounds: Integer = Field(300, ge=1, le=100_000)
    patience: Integer | None = Field(100, ge=1)
    keep: Literal["best", "last"] = Field("best", exclude_if=lambda keep: keep == "best")

    def schedule(self) -> Schedule:
        if self._keeps_last():
            return Schedule(self.rounds, keep_last=True)
        return Schedule(self.rounds, self.patience)

    def without_effect(self) -> dict[str, str]:
        reason = "does not apply to `keep: last`, which runs all `rounds`"
        return super().without_effect() | ({"patience": reason} if self._keeps_last() else {})

    def _keeps_last(self) -> bool:
        return self.keep == "last"


class PortableSettings(RoundSettings):
    """For models that another framework may train: see `fedtab.settings.frameworks`."""

    framework: FrameworkName | None = Field(None, exclude_if=is_off)

    def schedule(self) -> Schedule:
        schedule = super().schedule()
        return replace(schedule, patience=None) if self._has_framework() else schedule

    def without_effect(self) -> dict[str, str]:
        reason = "does not apply with a `framework`, which runs all `rounds`"
        return super().without_effect() | ({"patience": reason} if self._has_framework() else {})

    def _has_framework(self) -> bool:
        return self.framework is not None
