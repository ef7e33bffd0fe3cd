"""Flower's strategies `FedAvg`, `FedProx` and `FedXgbBagging`."""

from fedtab.errors import ImpossibleError
from fedtab.frameworks.adapters import Adapter, Boosting, Options
from fedtab.settings.algorithms import FedProxSettings
from fedtab.settings.nets import NetSettings
from fedtab.trees.xgboost.parameters import feature_types, parameters


def for_networks(settings: NetSettings) -> Options:
    if isinstance(settings, FedProxSettings):
        return {"strategy": "FedProx", "arguments": {"proximal_mu": settings.mu}}
    return {"strategy": "FedAvg", "arguments": {}}


def for_trees(task: Boosting) -> Options:
    """Flower adds up the clients' trees, so each learning rate is scaled by the client's share."""
    if task.objective.outputs > 1:
        raise ImpossibleError(
            "Flower's bagging takes one tree from each client, and so cannot learn more than two "
            "classes"
        )
    shared = parameters(task.settings, task.objective, task.threads)
    rate = shared.pop("learning_rate")
    return {
        "strategy": "FedXgbBagging",
        "arguments": {},
        "xgboost": shared,
        "learning_rates": [rate * rows / sum(task.rows) for rows in task.rows],
        "feature_types": feature_types(task.is_categorical),
        "intercept": task.objective.intercept.tolist(),
    }


ADAPTER = Adapter(for_networks, for_trees)
