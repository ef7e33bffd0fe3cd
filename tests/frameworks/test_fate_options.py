"""The translation of settings for FATE, which need not be installed."""

import json
from typing import Any

import numpy as np
import pytest

from fedtab.errors import ImpossibleError
from fedtab.frameworks.adapters import Boosting, Options
from fedtab.frameworks.adapters.fate import ADAPTER
from fedtab.settings.trees import BoostingSettings
from fedtab.trees.objective import Objective


def translate(counts: list[int], **given: Any) -> Options:
    objective = Objective(np.array(counts), "classification" if counts[1:] else "regression")
    settings = BoostingSettings.model_validate({"encryption": "paillier", **given})
    assert ADAPTER.for_trees is not None
    options = ADAPTER.for_trees(Boosting(settings, objective, [sum(counts)] * 2, [], True, 1))
    return json.loads(json.dumps(options))


@pytest.mark.parametrize(
    ("counts", "objective", "scale"),
    [([30, 20], "binary:bce", 1), ([30, 0, 20], "multi:ce", 1), ([50], "regression:l2", 2)],
)
def test_penalties_follow_the_scale_of_the_loss(
    counts: list[int], objective: str, scale: int
) -> None:
    guest = translate(counts, l2=3, min_child_weight=5)["guest"]
    assert (guest["objective"], guest["num_class"]) == (objective, len(counts))
    assert (guest["l2"], guest["min_child_weight"]) == (3 * scale, 5 * scale)
    assert guest["min_impurity_split"] == 1e-6 * scale


def test_settings_of_the_same_meaning_pass_unchanged() -> None:
    options = translate([50], depth=4, learning_rate=0.25, key_bits=1536)
    assert options["key_bits"] == 1536
    assert options["common"]["max_depth"] == 4
    assert options["guest"]["learning_rate"] == 0.25


@pytest.mark.parametrize(("rows", "quantiles"), [(50, 100), (1_000_000, 20_000)])
def test_quantiles_are_enough_to_find_the_agreed_bins(rows: int, quantiles: int) -> None:
    assert translate([rows], bins=8)["common"]["max_bin"] == quantiles


def test_one_of_two_classes_is_not_enough() -> None:
    with pytest.raises(ImpossibleError, match="both classes"):
        translate([50, 0])
