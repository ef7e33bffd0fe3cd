"""Settings of the tree models, with their defaults."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from fedtab.registry import role_of
from fedtab.settings.base import Integer, ModelSettings, Number, PortableSettings, Schedule, is_off

BoostingAlgorithm = Literal["histogram", "bagging", "cyclic", "fel", "solo", "centralised"]
Mechanism = Literal["random-splits", "gaussian", "laplace"]

SAFE_KEY_BITS = 2048
MOST_DEPTH = 16
_LARGEST_BOUND = 3e38  # features are float32

# These pay for every level and column of every tree, so they can afford few.
_MECHANISM_DEFAULTS: dict[str, dict[str, float]] = {
    "gaussian": {"rounds": 20, "depth": 3, "bins": 16, "learning_rate": 0.5},
    "laplace": {"rounds": 10, "depth": 2, "bins": 16, "learning_rate": 0.5},
}


def _low_then_high(bounds: tuple[float, ...]) -> tuple[float, ...]:
    if len(bounds) != 2 or not -_LARGEST_BOUND <= bounds[0] < bounds[1] <= _LARGEST_BOUND:
        raise ValueError(f"should be [low, high], with low below high, within ±{_LARGEST_BOUND:g}")
    return bounds


Bounds = Annotated[tuple[Number, ...], AfterValidator(_low_then_high)]
Share = Annotated[Number, Field(gt=0, le=1)]


def _is_whole(share: float) -> bool:
    return share == 1


def _needs_histograms(algorithm: str) -> str:
    sends = role_of(algorithm).sends
    return f"needs `algorithm: histogram`; with {algorithm}, clients send {sends}"


_NOT_VERTICAL = "is for clients that hold different rows, and `encryption` for `vertical`"


class _ProtectedSettings(ModelSettings):
    """The ways in which F-GBDT and F-RF hide messages without changing the model."""

    secure_aggregation: bool = Field(False, exclude_if=is_off)
    encryption: Literal["paillier"] | None = Field(None, exclude_if=is_off)
    key_bits: Integer = Field(SAFE_KEY_BITS, ge=256, le=8192, multiple_of=8)

    def without_effect(self) -> dict[str, str]:
        if self.encryption is None:
            void = {"key_bits": "needs `encryption: paillier`"}
        else:
            void = {"secure_aggregation": _NOT_VERTICAL}
        if self.algorithm != "histogram":
            void["secure_aggregation"] = void["encryption"] = _needs_histograms(self.algorithm)
        return void


class BoostedSettings(PortableSettings):
    """F-GBDT's and F-XGB's. `l2` and `min_child_weight` have XGBoost's meaning and defaults."""

    algorithm: BoostingAlgorithm = "histogram"
    learning_rate: Number = Field(0.1, gt=0)
    depth: Integer = Field(6, ge=1, le=MOST_DEPTH)
    bins: Integer = Field(255, ge=2, le=255)
    l2: Number = Field(1.0, ge=0, le=1e9)
    min_child_weight: Number = Field(1.0, ge=0, le=1e9)


class BoostingSettings(BoostedSettings, _ProtectedSettings):
    """F-GBDT's, with its privacy layers: see docs/reference/privacy.md.

    row_share: of the rows, drawn for each round. column_share: of the columns, for each tree.
    gradient_bits: splits are chosen from gradients that are rounded to about this many bits.
    bounds: the public range of numeric columns and of a regression target, by name.
    """

    row_share: Share = Field(1.0, exclude_if=_is_whole)
    column_share: Share = Field(1.0, exclude_if=_is_whole)
    gradient_bits: Integer | None = Field(None, ge=2, le=16, exclude_if=is_off)
    epsilon: Number | None = Field(None, ge=1e-6, le=1e6, exclude_if=is_off)
    delta: Number = Field(1e-5, ge=1e-30, lt=1)
    mechanism: Mechanism = "random-splits"
    bounds: dict[str, Bounds] | None = Field(None, exclude_if=is_off)

    def schedule(self) -> Schedule:
        return Schedule(self.rounds, keep_last=True) if self.epsilon else super().schedule()

    def without_effect(self) -> dict[str, str]:
        void = super().without_effect()
        if role_of(self.algorithm).sends not in ("sums", "rows"):
            void["epsilon"] = _needs_histograms(self.algorithm)
        if self.algorithm != "histogram":
            void["gradient_bits"] = _needs_histograms(self.algorithm)
        if self.encryption is not None:
            void["epsilon"] = void["gradient_bits"] = _NOT_VERTICAL
        if self.epsilon is None:
            return void | dict.fromkeys(("delta", "mechanism", "bounds"), "needs `epsilon`")
        void["keep"] = "does not apply with `epsilon`: a private run always keeps its last round"
        void["gradient_bits"] = "would save nothing with `epsilon`, whose noise fills every bit"
        for name in ("row_share", "column_share"):
            if not _is_whole(getattr(self, name)):
                void[name] = "does not go with `epsilon`, whose budget is planned for whole tables"
        void["patience"] = (
            "would let validation rows choose the model, which `epsilon` does not pay for. "
            "A private run has a fixed number of `rounds`"
        )
        if self.mechanism == "laplace":
            void["delta"] = "does not apply to `mechanism: laplace`, whose delta is 0"
        if self.mechanism == "random-splits":
            void["min_child_weight"] = "does not apply to `mechanism: random-splits`"
        return void

    @model_validator(mode="after")
    def _defaults_of_the_mechanism(self) -> Self:
        for name, value in _MECHANISM_DEFAULTS.get(self.mechanism, {}).items():
            if name not in self.model_fields_set:
                vars(self)[name] = value
        return self


class XgbSettings(BoostedSettings):
    max_ranks: Integer = Field(2, ge=1)


class ForestSettings(_ProtectedSettings):
    """What is left as None follows the task, as in Breiman's forests.

    column_share: of the columns, drawn at each node. None is their square root for
        classification and a third for regression.
    min_leaf_rows: None is 1 for classification and 5 for regression.
    """

    algorithm: Literal["histogram", "solo", "centralised"] = "histogram"
    trees: Integer = Field(100, ge=1, le=100_000)
    depth: Integer = Field(12, ge=1, le=MOST_DEPTH)
    bins: Integer = Field(255, ge=2, le=255)
    column_share: Number | None = Field(None, gt=0, le=1)
    min_leaf_rows: Integer | None = Field(None, ge=1, le=1_000_000_000)

    def schedule(self) -> Schedule:
        return Schedule(self.trees, keep_last=True)


JointSettings = BoostingSettings | ForestSettings  # of the models that fedtab's own grower grows
