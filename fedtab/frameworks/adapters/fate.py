"""FATE: its vertical SecureBoost, under Paillier."""

from fedtab.errors import ImpossibleError
from fedtab.frameworks.adapters import Adapter, Boosting, Options
from fedtab.settings.trees import BoostingSettings

_LEAST_GAIN = 1e-6  # XGBoost's, where FATE's default is 0.01
_MOST_QUANTILES = 20_000  # FATE's sketch resolves ranks to 1 in 10,000


def _for_trees(boosting: Boosting) -> Options:
    settings, objective = boosting.settings, boosting.objective
    assert isinstance(settings, BoostingSettings)
    if objective.is_binary and not objective.counts.all():
        raise ImpossibleError("FATE needs training rows of both classes")
    classification = "binary:bce" if objective.is_binary else "multi:ce"
    # FATE's squared error is not halved, which doubles its gradients, hessians and gains.
    scale = 2 if objective.is_regression else 1
    return {
        "key_bits": settings.key_bits,
        "common": {
            "max_depth": settings.depth,
            # FATE cuts at the distinct values among this many quantiles. With `bins` of them it
            # would merge the agreed bins that have few rows.
            "max_bin": min(2 * boosting.rows[0], _MOST_QUANTILES),
            "complete_secure": 0,
            "hist_sub": True,
        },
        "guest": {
            "objective": "regression:l2" if objective.is_regression else classification,
            "num_class": len(objective.counts),
            "learning_rate": settings.learning_rate,
            "l1": 0,
            "l2": scale * settings.l2,
            "min_child_weight": scale * settings.min_child_weight,
            "min_impurity_split": scale * _LEAST_GAIN,
            "min_sample_split": 2,
            "min_leaf_node": 1,
            "goss": False,
            "gh_pack": True,
            "split_info_pack": True,
        },
    }


ADAPTER = Adapter(for_trees=_for_trees)
