"""The names that a study can use, and the modules behind them.

Modules are named, not imported, so that a job loads only what it needs. This file is in no code
digest: adding a line here retrains nothing.
"""

from dataclasses import dataclass
from typing import Literal

from fedtab.settings.base import ModelSettings
from fedtab.settings.nets import MlpSettings, ResNetSettings, TabNetSettings
from fedtab.settings.trees import BoostingSettings, ForestSettings, XgbSettings


@dataclass(frozen=True)
class ModelType:
    label: str
    module: str
    settings: type[ModelSettings]
    cost: float = 1  # of a round, relative to F-MLP's or F-GBDT's; for estimates only


MODEL_TYPES = {
    "mlp": ModelType("F-MLP", "fedtab.nets.mlp", MlpSettings),
    "resnet": ModelType("F-ResNet", "fedtab.nets.resnet", ResNetSettings, cost=3),
    "tabnet": ModelType("FedTab", "fedtab.nets.tabnet", TabNetSettings, cost=6),
    "rf": ModelType("F-RF", "fedtab.trees.forest", ForestSettings),
    "gbdt": ModelType("F-GBDT", "fedtab.trees.boosting", BoostingSettings),
    "xgb": ModelType("F-XGB", "fedtab.trees.xgb", XgbSettings, cost=3),
}

NET_ALGORITHMS = {
    "fedavg": "fedtab.nets.algorithms.fedavg",
}

READERS = {
    "table": "fedtab.data.readers.tables",
    "femnist": "fedtab.data.readers.femnist",
    "synthetic": "fedtab.data.readers.synthetic",
    "scikit-learn": "fedtab.data.readers.bundled",
}

MAX_CLIENTS = 10_000


@dataclass(frozen=True)
class Partitioner:
    module: str
    parameter: str = ""  # what the number in the partition's name is called, if it has one
    number: type[int] | type[float] = float
    bounds: tuple[float, float] = (0.001, 1_000_000)
    needs: Literal["classes", "quantity", "sites", None] = None


PARTITIONERS = {
    "iid": Partitioner("fedtab.data.partitions.iid"),
    "labels": Partitioner("fedtab.data.partitions.labels", "K", int, (1, 1000), needs="classes"),
    "dirichlet": Partitioner("fedtab.data.partitions.dirichlet", "BETA", needs="classes"),
    "noise": Partitioner("fedtab.data.partitions.noise", "SIGMA", bounds=(0, 1000)),
    "quantity": Partitioner("fedtab.data.partitions.quantity", "BETA"),
    "target": Partitioner("fedtab.data.partitions.target", "S", bounds=(0, 1), needs="quantity"),
    "groups": Partitioner(
        "fedtab.data.partitions.groups", "SHARE", bounds=(0.5, 1), needs="classes"
    ),
    "natural": Partitioner("fedtab.data.partitions.natural", needs="sites"),
}

TABLES = {
    "datasets": "fedtab.report.tables.datasets",
    "scores": "fedtab.report.tables.scores",
    "r2": "fedtab.report.tables.r2",
    "auc": "fedtab.report.tables.auc",
    "per-client": "fedtab.report.tables.per_client",
    "gains": "fedtab.report.tables.gains",
    "to-target": "fedtab.report.tables.to_target",
    "costs": "fedtab.report.tables.costs",
}

FIGURES = {
    "clients": "fedtab.report.figures.clients",
    "curves": "fedtab.report.figures.curves",
    "losses": "fedtab.report.figures.losses",
    "traffic": "fedtab.report.figures.traffic",
    "sweep": "fedtab.report.figures.sweep",
    "partitions": "fedtab.report.figures.partitions",
}
