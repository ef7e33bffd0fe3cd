"""NVFlare: networks under its FedAvg, and its histogram-based XGBoost."""

from fedtab.frameworks.adapters import Adapter, Boosting, Options
from fedtab.trees.xgboost.parameters import parameters


def _for_trees(boosting: Boosting) -> Options:
    return {
        "parameters": parameters(boosting.settings, boosting.objective, boosting.threads),
        "feature_types": ["c" if categorical else "q" for categorical in boosting.is_categorical],
        "intercept": boosting.objective.intercept.tolist(),
    }


ADAPTER = Adapter(
    for_networks=lambda _: {},
    for_trees=_for_trees,
    has_transport=True,
    # gRPC, between XGBoost and NVFlare, would send even loopback traffic to a proxy.
    variables={"no_grpc_proxy": "127.0.0.1"},
)
