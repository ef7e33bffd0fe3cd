"""Settings of the tree models, with their defaults."""

from typing import Literal

from pydantic import Field

from fedtab.federation.rounds import Schedule
from fedtab.settings.base import Integer, ModelSettings, Number, RoundSettings

TreeAlgorithm = Literal["histogram", "solo", "centralised"]


class BoostingSettings(RoundSettings):
    """The penalty and the least weight of a leaf have XGBoost's meaning and defaults."""

    algorithm: TreeAlgorithm = "histogram"
    learning_rate: Number = Field(0.1, gt=0)
    depth: Integer = Field(6, ge=1, le=16)
    bins: Integer = Field(255, ge=2, le=255)
    l2: Number = Field(1.0, ge=0, le=1e9)
    min_child_weight: Number = Field(1.0, ge=0, le=1e9)


class XgbSettings(BoostingSettings):
    max_ranks: Integer = Field(2, ge=1)


class ForestSettings(ModelSettings):
    """What is left as None follows the task, as in Breiman's forests.

    column_share: of the columns, drawn at each node. None is their square root for
        classification and a third for regression.
    min_leaf_rows: None is 1 for classification and 5 for regression.
    """

    algorithm: TreeAlgorithm = "histogram"
    trees: Integer = Field(100, ge=1, le=100_000)
    depth: Integer = Field(12, ge=1, le=16)
    bins: Integer = Field(255, ge=2, le=255)
    column_share: Number | None = Field(None, gt=0, le=1)
    min_leaf_rows: Integer | None = Field(None, ge=1, le=1_000_000_000)

    def schedule(self) -> Schedule:
        return Schedule(self.trees, keep_last=True)
