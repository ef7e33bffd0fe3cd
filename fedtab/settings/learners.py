"""Which modules train a model, and what rules a model out.

Modules are named, not imported, so that a job loads and digests only the code that it uses.
"""

from typing import Literal, NamedTuple

from fedtab.registry import MODEL_TYPES, NET_ALGORITHMS, role_of
from fedtab.settings.base import ModelSettings, Transport
from fedtab.settings.frameworks import framework_obstacle, framework_of
from fedtab.settings.models import type_settings
from fedtab.settings.nets import LEGACY_MODULE, NetSettings, has_own_network, is_legacy
from fedtab.settings.own_algorithm import mixed_halves
from fedtab.settings.trees import BoostingSettings, JointSettings, XgbSettings

JOINT_SERVER, JOINT_CLIENT = "fedtab.trees.vertical.server", "fedtab.trees.vertical.prediction"


class Sides(NamedTuple):
    """The two modules of a way of training. Each has a `start`: see `fedtab.federation.learner`."""

    server: str
    client: str


def training_sides(settings: ModelSettings, is_vertical: bool) -> Sides:
    role = role_of(settings.algorithm)
    if framework_of(settings):
        return framework_sides(settings)
    if role.is_alone:
        is_stacked = isinstance(settings, NetSettings)
        client = "fedtab.nets.solo" if is_stacked else "fedtab.runs.client.solo"
        return Sides("fedtab.runs.server.solo", client)
    if role.is_pooled:
        return Sides(family_sides(settings).server, "fedtab.runs.client.centralised")
    if is_vertical:
        package = "vertical.paillier" if getattr(settings, "encryption", None) else "vertical"
        return Sides(JOINT_SERVER, f"fedtab.trees.{package}.client")
    return family_sides(settings)


def framework_sides(settings: ModelSettings) -> Sides:
    """In place of a `start`, the server has a `RUN`, which drives the framework."""
    kind = "networks" if isinstance(settings, NetSettings) else "trees"
    return Sides(f"fedtab.frameworks.{kind}", "fedtab.frameworks.client")


def family_sides(settings: ModelSettings) -> Sides:
    """For clients that hold different rows. A baseline uses them for a federation of one."""
    model_type = type_of(settings)
    package = "fedtab.nets" if isinstance(settings, NetSettings) else MODEL_TYPES[model_type].module
    if role_of(settings.algorithm).sends == "whole trees":
        return Sides("fedtab.trees.local.server", f"fedtab.trees.local.{model_type}")
    # By type, since a user's algorithm may have an `epsilon` of its own.
    if isinstance(settings, BoostingSettings) and settings.epsilon:
        package = "fedtab.trees.private"
    return Sides(f"{package}.server", f"{package}.client")


def architecture_module(settings: NetSettings) -> str:
    if has_own_network(settings):
        return "fedtab.nets.architectures.own"
    return MODEL_TYPES[type_of(settings)].module


def algorithm_module(settings: NetSettings) -> str | None:
    """None for a user's class that runs as it is."""
    if own := settings.own_algorithm:
        return LEGACY_MODULE if is_legacy(own) else None
    return NET_ALGORITHMS[settings.algorithm].module


def restoring_module(settings: ModelSettings) -> str:
    """Its `restore` opens a stored model."""
    if isinstance(settings, NetSettings):
        return "fedtab.nets.model"
    return f"{MODEL_TYPES[type_of(settings)].module}.server"


def predicting_modules(settings: ModelSettings, is_vertical: bool) -> set[str]:
    """All that is loaded by name to predict with a stored model."""
    modules = {restoring_module(settings)}
    if isinstance(settings, NetSettings):
        return modules | {architecture_module(settings)}
    return modules | {JOINT_SERVER, JOINT_CLIENT} if is_vertical else modules


def training_modules(settings: ModelSettings, is_vertical: bool) -> set[str]:
    """All that is loaded by name to train and score a model."""
    modules = {*training_sides(settings, is_vertical), *family_sides(settings)}
    if isinstance(settings, NetSettings) and (algorithm := algorithm_module(settings)):
        modules.add(algorithm)
    if name := framework_of(settings):
        modules.add(f"fedtab.frameworks.adapters.{name}")
    return modules | predicting_modules(settings, is_vertical)


def training_obstacle(
    settings: ModelSettings,
    is_vertical: bool,
    transport: Transport | Literal["sites"],
    is_weighted: bool = False,
) -> str | None:
    """Why this model cannot be trained, or not with the protection that it asks for."""
    reason = _obstacle_of_partition(settings, is_vertical)
    if not reason and (name := framework_of(settings)):
        return framework_obstacle(name, transport == "simulation", is_weighted)
    if not reason and is_weighted:
        reason = _obstacle_of_weights(settings, is_vertical)
    if not reason and transport != "simulation" and (why := _needs_one_process(settings)):
        where = "in a simulation" if transport == "sites" else "under `transport: simulation`"
        return f"it runs only {where}, because {why}"
    return reason


def _obstacle_of_partition(settings: ModelSettings, is_vertical: bool) -> str | None:
    role = role_of(settings.algorithm)
    if not is_vertical:
        if isinstance(settings, JointSettings) and settings.encryption:
            return "`encryption` is for partition `vertical`"
        return None
    if role.is_pooled:
        return None
    if isinstance(settings, NetSettings):
        return "a network needs all columns of a row at one client"
    if role.sends == "whole trees":
        return f"`algorithm: {settings.algorithm}` needs labels at every client"
    if not role.is_alone and not isinstance(settings, JointSettings):
        among = "of the tree models, " if isinstance(settings, XgbSettings) else ""
        return f"{among}only gbdt and rf federate over columns"
    for name in ("secure_aggregation", "epsilon", "gradient_bits"):
        if getattr(settings, name, None):
            return f"`{name}` is for clients that hold different rows"
    return None


def _obstacle_of_weights(settings: ModelSettings, is_vertical: bool) -> str | None:
    role = role_of(settings.algorithm)
    if isinstance(settings, BoostingSettings) and settings.epsilon:
        return "`epsilon` pays for rows of weight 1, and so cannot honour a `weight_column`"
    if is_vertical and not (role.is_alone or role.is_pooled):
        return "only the label holder has the `weight_column`, which every party's bins would need"
    return None


def _needs_one_process(settings: ModelSettings) -> str | None:
    role = role_of(settings.algorithm)
    if role.is_pooled:
        return "it pools the clients' rows"
    if isinstance(settings, XgbSettings) and role.sends == "sums":
        return "XGBoost sums the histograms over its own collective"
    own = settings.own_algorithm if isinstance(settings, NetSettings) else None
    if own and is_legacy(own) and (how := mixed_halves(own)):
        return (
            f"{how}. Subclass `Algorithm`, whose clients have `train_locally` and `send`, and "
            "whose server has `combine` and `update`"
        )
    return None


def type_of(settings: ModelSettings) -> str:
    return next(name for name in MODEL_TYPES if isinstance(settings, type_settings(name)))
