"""The names that a study can use, and the modules behind them.

Modules are named, not imported, so that a job loads only what it needs. This file is in no code
digest: adding a line here retrains nothing.
"""

from dataclasses import dataclass

from fedtab.settings.base import ModelSettings
from fedtab.settings.nets import MlpSettings, ResNetSettings, TabNetSettings
from fedtab.settings.trees import BoostingSettings, ForestSettings, XgbSettings


@dataclass(frozen=True)
class ModelType:
    label: str
    module: str
    settings: type[ModelSettings]


MODEL_TYPES = {
    "mlp": ModelType("F-MLP", "fedtab.nets.mlp", MlpSettings),
    "resnet": ModelType("F-ResNet", "fedtab.nets.resnet", ResNetSettings),
    "tabnet": ModelType("FedTab", "fedtab.nets.tabnet", TabNetSettings),
    "rf": ModelType("F-RF", "fedtab.trees.forest", ForestSettings),
    "gbdt": ModelType("F-GBDT", "fedtab.trees.boosting", BoostingSettings),
    "xgb": ModelType("F-XGB", "fedtab.trees.xgb", XgbSettings),
}

NET_ALGORITHMS = {
    "fedavg": "fedtab.nets.algorithms.fedavg",
}
