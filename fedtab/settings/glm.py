"""Settings of the generalised linear model, with their defaults."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator

from fedtab.registry import role_of
from fedtab.settings.base import Integer, ModelSettings, Number, Schedule, is_off

LARGEST_PENALTY = 1e12
USUAL_BINS, MOST_PIECES = 32, 300  # by default: for each column, and for all together
# The most coefficients whose Hessian is sent whole: with a penalty, and in the textbook fit.
MOST_PENALISED, MOST_TEXTBOOK = 1000, 3000

Penalty = Annotated[Number, Field(ge=0, le=LARGEST_PENALTY)]


class GlmSettings(ModelSettings):
    """The objective is the summed loss plus `l2` / 2 times the squares of the coefficients.

    l2_pieces: takes the place of `l2` for the piecewise inputs.
    bins: None is `USUAL_BINS`, or fewer on a wide or a short table.
    rounds: the most Newton steps.
    """

    algorithm: Literal["newton", "solo", "centralised"] = "newton"
    l2: Penalty | Literal["auto"] = "auto"
    l2_pieces: Penalty | None = Field(None, exclude_if=is_off)
    encoding: Literal["piecewise", "standard"] = "piecewise"
    bins: Integer | None = Field(None, ge=3, le=255)
    rounds: Integer = Field(100, ge=1, le=10_000)
    secure_aggregation: bool = Field(False, exclude_if=is_off)

    def schedule(self) -> Schedule:
        return Schedule(self.rounds, keep_last=True)

    def without_effect(self) -> dict[str, str]:
        void = {}
        if self.l2 == "auto" or not self.l2:
            void["l2_pieces"] = "needs a number above 0 for `l2`"
        if self.encoding != "piecewise":
            void |= dict.fromkeys(("bins", "l2_pieces"), "needs `encoding: piecewise`")
        if role_of(self.algorithm).is_baseline:
            void["secure_aggregation"] = f"hides the terms of sums, and {self.algorithm} sends none"
        return void

    @field_validator("l2", mode="wrap")
    @classmethod
    def _one_message(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(
                f"should be 'auto' or a number from 0 to {LARGEST_PENALTY:g}"
            ) from None
