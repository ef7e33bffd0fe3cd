"""NVFlare: networks under its FedAvg, and its histogram-based XGBoost."""

from fedtab.frameworks.adapters import Adapter, Boosting, Options
from fedtab.trees.xgboost.parameters import feature_types, parameters


def _for_trees(boosting: Boosting) -> Options:
    return {
        "parameters": parameters(boosting.settings, boosting.objective, boosting.threads),
        "feature_types": feature_types(boosting.is_categorical),
        "intercept": boosting.objective.intercept.tolist(),
    }


ADAPTER = Adapter(lambda _: {}, _for_trees)
