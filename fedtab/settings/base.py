"""What all settings have in common."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from fedtab.federation.rounds import Schedule


def _refuse_yes_no(value: Any) -> Any:
    # YAML reads `yes` and `no` as booleans, which would pass as 1 and 0.
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Integer = Annotated[int, BeforeValidator(_refuse_yes_no)]
Number = Annotated[float, BeforeValidator(_refuse_yes_no), Field(allow_inf_nan=False)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class ModelSettings(Settings):
    algorithm: str

    def schedule(self) -> Schedule:
        raise NotImplementedError


class RoundSettings(ModelSettings):
    """For models that improve round by round and return the best one."""

    rounds: Integer = Field(300, ge=1, le=100_000)
    patience: Integer | None = Field(100, ge=1)

    def schedule(self) -> Schedule:
        return Schedule(self.rounds, self.patience)
