"""NVFlare: networks under its FedAvg, and its histogram-based XGBoost."""

from fedtab.frameworks.adapters import Adapter, Boosting, Options
from fedtab.trees.xgboost.parameters import parameters


def _for_trees(boosting: Boosting) -> Options:
    return {
        "parameters": parameters(boosting.settings, boosting.objective, boosting.threads),
        "feature_types": ["c" if categorical else "q" for categorical in boosting.is_categorical],
        "intercept": boosting.objective.intercept.tolist(),
    }


ADAPTER = Adapter(lambda _: {}, _for_trees)
