"""The names that a study can use, and the modules behind them.

Modules and classes are named, not imported, so that a job loads only what it needs. This file is
in no code digest: adding a line here retrains nothing.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ModelType:
    label: str
    module: str  # a network's architecture, or the package with a tree model's server and client
    settings: str  # a class in `fedtab.settings`, as module:Class


MODEL_TYPES = {
    "mlp": ModelType("F-MLP", "fedtab.nets.architectures.mlp", "nets:MlpSettings"),
    "resnet": ModelType("F-ResNet", "fedtab.nets.architectures.resnet", "nets:ResNetSettings"),
    "tabnet": ModelType("FedTab", "fedtab.nets.architectures.tabnet", "nets:TabNetSettings"),
    "rf": ModelType("F-RF", "fedtab.trees.forest", "trees:ForestSettings"),
    "gbdt": ModelType("F-GBDT", "fedtab.trees.boosting", "trees:BoostingSettings"),
    "xgb": ModelType("F-XGB", "fedtab.trees.xgboost", "trees:XgbSettings"),
    "linear": ModelType("F-Linear", "fedtab.nets.architectures.linear", "nets:LinearSettings"),
    "tabm": ModelType("F-TabM", "fedtab.nets.architectures.tabm", "nets:TabMSettings"),
    "glm": ModelType("F-GLM", "fedtab.glm", "glm:GlmSettings"),
    "blend": ModelType("Blend", "fedtab.runs.blend", "blend:BlendSettings"),
}
# Studies for release 0.2.0 may have given these names to models of other types.
LATER_TYPES = ("tabm", "glm", "blend")

BLEND_MEMBERS = "fedtab.runs.blend.members"  # reads the runs that a blend mixes
MASKS_MODULE = "fedtab.explain.masks"  # explains a tabnet
REHEARSAL = "fedtab.ingest.per_site"  # reads a folder of files as real sites would
SITE_TABLES = "fedtab.sites.tables"  # has real sites read and split their files
SITE_LAUNCHER = "fedtab.sites.launch"  # has them train
FEWEST_TO_MASK = 3  # sites, from which on their sums are masked by default


@dataclass(frozen=True)
class Role:
    """What an algorithm is to the rest of fedtab. Other code asks this, never the name.

    training: clients train together, each alone, or not at all because their rows are pooled.
    is_personal: each client ends with a model of its own. Otherwise there is one global model.
    sends: what the server needs from the clients while they train.
    """

    training: Literal["federated", "alone", "pooled"] = "federated"
    is_personal: bool = False
    sends: Literal["sums", "updates", "representations", "whole trees", "rows", "nothing"] = "sums"

    @property
    def is_baseline(self) -> bool:
        return self.training != "federated"

    @property
    def is_alone(self) -> bool:
        return self.training == "alone"

    @property
    def is_pooled(self) -> bool:
        return self.training == "pooled"

    @property
    def shows_each_message(self) -> bool:
        """Whether a round's server needs each client's own message, and not just their sum."""
        return self.sends in ("updates", "representations", "whole trees")


_PERSONAL = Role(is_personal=True)
_ALONE = Role("alone", is_personal=True, sends="nothing")
_POOLED = Role("pooled", sends="rows")

# Every model type has these two.
BASELINES = {"solo": _ALONE, "centralised": _POOLED}


@dataclass(frozen=True)
class NetAlgorithm:
    name: str  # of its file in `fedtab.nets.algorithms`, or in `personal` there
    settings: str = ""  # its class in `fedtab.settings.algorithms`, if it has settings or needs
    role: Role = Role()

    @property
    def module(self) -> str:
        is_personal = self.role.is_personal and not self.role.is_baseline
        return f"fedtab.nets.algorithms.{'personal.' if is_personal else ''}{self.name}"


NET_ALGORITHMS = {
    "fedavg": NetAlgorithm("fedavg"),
    "fedprox": NetAlgorithm("fedprox", "FedProxSettings"),
    "scaffold": NetAlgorithm("scaffold", "ScaffoldSettings"),
    "fednova": NetAlgorithm("fednova", "FedNovaSettings"),
    "moon": NetAlgorithm("moon", "MoonSettings"),
    "fedavgm": NetAlgorithm("fedavgm", "FedAvgMSettings"),
    "fedadam": NetAlgorithm("fedadam", "FedAdamSettings"),
    "fedyogi": NetAlgorithm("fedyogi", "FedAdamSettings"),
    "fedsgd": NetAlgorithm("fedsgd", "FedSgdSettings"),
    "fedbn": NetAlgorithm("fedbn", "FedBnSettings", _PERSONAL),
    "partialfed": NetAlgorithm("partialfed", "PartialFedSettings", _PERSONAL),
    "per-fedavg": NetAlgorithm("per_fedavg", "PerFedAvgSettings", _PERSONAL),
    "fedrep": NetAlgorithm("fedrep", "FedRepSettings", _PERSONAL),
    "adcol": NetAlgorithm(
        "adcol", "AdcolSettings", Role(is_personal=True, sends="representations")
    ),
    "finetune": NetAlgorithm("finetune", "FinetuneSettings", _PERSONAL),
    "solo": NetAlgorithm("fedavg", role=_ALONE),  # see `fedtab.nets.solo`
    "centralised": NetAlgorithm("fedavg", role=_POOLED),  # on one client, which holds every row
}

TREE_ALGORITHMS = {
    "histogram": Role(),
    **dict.fromkeys(("bagging", "cyclic", "fel"), Role(sends="whole trees")),
    **BASELINES,
}


_ROLES = TREE_ALGORITHMS | {name: algorithm.role for name, algorithm in NET_ALGORITHMS.items()}


def role_of(algorithm: object) -> Role:
    """Any other value, such as a class in a user's file, is federated and global."""
    return _ROLES.get(str(algorithm), Role())


READERS = {
    "table": "fedtab.ingest.readers.tables",
    "femnist": "fedtab.ingest.readers.femnist",
    "mnist": "fedtab.ingest.readers.mnist",
    "synthetic": "fedtab.ingest.readers.synthetic",
    "scikit-learn": "fedtab.ingest.readers.bundled",
}

MAX_CLIENTS = 10_000
MAX_PROCESSES = 100  # clients with a process each, which takes some 300 MB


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
    "vertical": Partitioner("fedtab.data.partitions.vertical"),
}

# The scores that a study can make its headline, and the task of each.
METRICS = {
    **dict.fromkeys(
        ("accuracy", "balanced_accuracy", "macro_f1", "auc", "pr_auc", "log_loss"), "classification"
    ),
    **dict.fromkeys(("mse", "rmse", "mae", "r2"), "regression"),
}

TABLES = {
    "datasets": "fedtab.report.tables.datasets",
    "alone": "fedtab.report.tables.recommended.alone",
    "by-site": "fedtab.report.tables.recommended.by_site",
    "subgroups": "fedtab.report.tables.recommended.subgroups",
    "scores": "fedtab.report.tables.models.scores",
    "r2": "fedtab.report.tables.models.r2",
    "auc": "fedtab.report.tables.models.auc",
    "per-client": "fedtab.report.tables.clients.per_client",
    "gains": "fedtab.report.tables.clients.gains",
    "to-target": "fedtab.report.tables.costs.to_target",
    "costs": "fedtab.report.tables.costs.costs",
    "differences": "fedtab.report.tables.models.differences",
    "all-scores": "fedtab.report.tables.models.all_scores",
    "sites": "fedtab.report.tables.clients.sites",
    "ranks": "fedtab.report.tables.models.ranks",
    "importance": "fedtab.report.tables.importance",
    "coefficients": "fedtab.report.tables.coefficients",
    "frameworks": "fedtab.report.tables.costs.frameworks",
    "messages": "fedtab.report.tables.costs.messages",
    "published": "fedtab.report.tables.published.benchmark",
    "fedtree": "fedtab.report.tables.published.fedtree",
}

FIGURES = {
    "clients": "fedtab.report.figures.clients",
    "curves": "fedtab.report.figures.curves",
    "losses": "fedtab.report.figures.losses",
    "traffic": "fedtab.report.figures.traffic",
    "sweep": "fedtab.report.figures.sweep",
    "partitions": "fedtab.report.figures.partitions",
    "tradeoff": "fedtab.report.figures.tradeoff",
    "frameworks": "fedtab.report.figures.frameworks",
    "calibration": "fedtab.report.figures.calibration",
    "decision": "fedtab.report.figures.decision",
    "importance": "fedtab.report.figures.importance",
    "ranks": "fedtab.report.figures.ranks",
    "published": "fedtab.report.figures.published",
}
