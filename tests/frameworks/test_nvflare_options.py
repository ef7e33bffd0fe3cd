"""What NVFlare is told."""

import json

import numpy as np
import pytest

from fedtab.frameworks.adapters import Boosting, Options
from fedtab.frameworks.adapters.nvflare import ADAPTER
from fedtab.settings.trees import XgbSettings
from fedtab.trees.objective import Objective

BINARY = Objective(np.array([30, 10]), "classification")


def options_for(objective: Objective, **settings: float) -> Options:
    """As the project reads them."""
    assert ADAPTER.for_trees
    own = XgbSettings.model_validate(settings)
    boosting = Boosting(own, objective, [25, 15], [False, True], is_vertical=False, threads=3)
    return json.loads(json.dumps(ADAPTER.for_trees(boosting)))


def test_settings_reach_xgboost() -> None:
    told = options_for(BINARY, depth=3, learning_rate=0.25, l2=2, min_child_weight=5)["parameters"]
    names = "max_depth", "learning_rate", "reg_lambda", "min_child_weight", "nthread"
    assert [told[name] for name in names] == [3, 0.25, 2, 5, 3]


def test_categorical_inputs_are_marked() -> None:
    assert options_for(BINARY)["feature_types"] == ["q", "c"]


def test_a_binary_intercept_is_the_log_odds_of_the_base_score() -> None:
    options = options_for(BINARY)
    assert options["parameters"]["base_score"] == pytest.approx(0.25)
    assert options["intercept"] == pytest.approx([np.log(1 / 3)])


def test_each_class_starts_from_its_intercept() -> None:
    options = options_for(Objective(np.array([20, 15, 5]), "classification"))
    assert options["parameters"]["num_class"] == 3
    assert json.loads(options["parameters"]["base_score"]) == options["intercept"]


def test_a_regression_starts_from_zero() -> None:
    options = options_for(Objective(np.array([40]), "regression", centre=7, spread=2))
    assert options["intercept"] == [options["parameters"]["base_score"]] == [0]
