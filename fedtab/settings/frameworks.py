"""What each framework can train. A setting that has no counterpart there is refused by name."""

from collections.abc import Mapping
from dataclasses import dataclass

from fedtab.settings.base import ConflictError, ModelSettings
from fedtab.settings.nets import NetSettings, added

NETWORKS = ("mlp", "resnet", "tabnet", "linear")
_OF_ALL = {"framework", "algorithm", "rounds", "patience", "keep", "learning_rate"}
_OF_NETWORKS = {
    *("optimizer", "momentum", "weight_decay", "batch_size", "local_epochs", "mu"),
    *("encoding", "bins", "hidden", "width", "norm", "dropout"),
    *("n_d", "n_a", "n_steps", "gamma", "norm_momentum"),
}
_OF_TREES = {"depth", "bins", "l2", "min_child_weight"}
_FATE_KEY_BITS = 1024
_PAILLIER = ("encryption", "key_bits")


@dataclass(frozen=True)
class Framework:
    """algorithms: for each type of model that it trains. protections: its settings for privacy.

    has_transport: its clients dial its server over TCP, so that their bytes can be counted.
    has_processes: each client is one. cure: for an installation that fails.
    """

    label: str
    module: str
    algorithms: Mapping[str, tuple[str, ...]]
    protections: tuple[str, ...] = ()
    has_transport: bool = False
    has_processes: bool = False
    cure: str = ""


FRAMEWORKS = {
    "flower": Framework(
        "Flower",
        "flwr",
        {**dict.fromkeys(NETWORKS, ("fedavg", "fedprox")), "xgb": ("bagging",)},
        has_transport=True,
        has_processes=True,
    ),
    "nvflare": Framework(
        "NVFlare",
        "nvflare",
        {**dict.fromkeys(NETWORKS, ("fedavg",)), "xgb": ("histogram",)},
        has_transport=True,
        has_processes=True,
    ),
    "pfl": Framework("pfl", "pfl", dict.fromkeys(NETWORKS, ("fedavg",))),
    "fedtree": Framework(
        "FedTree",
        "fedtree",
        {"gbdt": ("histogram",)},
        ("secure_aggregation", *_PAILLIER),
        cure="It needs x86-64 Linux, NTL 11.5 and GMP. On Debian 12: "
        "apt-get install libntl-dev libgmp-dev.",
    ),
    "fate": Framework(
        "FATE",
        "fate.arch",
        {"gbdt": ("histogram",)},
        _PAILLIER,
        has_processes=True,
        cure="It needs Python 3.11 and a C++ compiler. On Debian: apt-get install g++.",
    ),
}


def framework_of(settings: ModelSettings) -> str | None:
    if isinstance(settings, NetSettings):
        return added(settings, "framework")
    return getattr(settings, "framework", None)


def check_framework(model_type: str, settings: ModelSettings) -> None:
    if (name := framework_of(settings)) is None:
        return
    framework, values = FRAMEWORKS[name], dict(settings)
    if model_type not in framework.algorithms:
        raise ConflictError(
            f"framework: {name} does not train {model_type}, but only "
            f"{', '.join(framework.algorithms)}."
        )
    if settings.algorithm not in (algorithms := framework.algorithms[model_type]):
        raise ConflictError(
            f"algorithm: `framework: {name}` does not train {model_type} with "
            f"'{settings.algorithm}'. Allowed: {', '.join(algorithms)}."
        )
    honoured = _OF_ALL | (_OF_NETWORKS if model_type in NETWORKS else _OF_TREES)
    for key, field in type(settings).model_fields.items():
        is_usual = values[key] == field.default or (key, values[key]) == ("device", "cpu")
        if not is_usual and key not in (*honoured, *framework.protections):
            raise ConflictError(
                f"{key}: has no counterpart under `framework: {name}`. Remove one of the two."
            )
    if name == "pfl" and values.get("norm") == "batch":
        raise ConflictError(
            "norm: 'batch' does not go with `framework: pfl`, which does not average BatchNorm's "
            "statistics. Set `norm: layer`."
        )
    if name == "fedtree" and not (values["l2"] or values["min_child_weight"]):
        raise ConflictError(
            "l2: FedTree divides by zero if `min_child_weight` is 0 too. Raise one of them."
        )
    if name == "fate" and not values["encryption"]:
        raise ConflictError("encryption: FATE's SecureBoost needs `encryption: paillier`.")
    if name == "fate" and values["key_bits"] < _FATE_KEY_BITS:
        raise ConflictError(
            f"key_bits: FATE takes at least {_FATE_KEY_BITS}, not {values['key_bits']}."
        )


def framework_obstacle(name: str, is_simulated: bool, is_weighted: bool) -> str | None:
    if not is_simulated:
        return f"`framework: {name}` starts its own clients, and so runs only in a simulation"
    if is_weighted:
        return f"the `weight_column` has no counterpart under `framework: {name}`"
    return None
