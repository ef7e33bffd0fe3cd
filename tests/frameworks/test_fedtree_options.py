"""What FedTree is told, and how its trees are read. None of this needs FedTree."""

import json

import numpy as np
import pytest

from fedtab.errors import ImpossibleError
from fedtab.frameworks.adapters import Boosting
from fedtab.frameworks.adapters.fedtree import ADAPTER
from fedtab.frameworks.app.on_fedtree import NODE, Coding
from fedtab.settings.trees import BoostingSettings
from fedtab.trees.objective import Objective

GAP = np.nan
# Columns: a flag, 0 and 1 with a gap, a number, and only gaps.
INPUTS = np.array([[0, 0, 0, GAP], [1, 1, 5, GAP], [0, GAP, 2, GAP]], np.float32)


def options(counts=(6, 4), is_vertical=False, **settings):
    task = "regression" if len(counts) == 1 else "classification"
    objective = Objective(np.array(counts), task)
    given = Boosting(BoostingSettings(**settings), objective, [5, 5], [False], is_vertical, 1)
    return json.loads(json.dumps(ADAPTER.for_trees(given)))


def test_settings_keep_their_meaning():
    model = options(learning_rate=0.3, depth=4, l2=2, min_child_weight=5, bins=16)["model"]
    names = "learning_rate", "max_depth", "lambda_ft", "min_child_weight", "gamma", "max_num_bin"
    assert [model[name] for name in names] == [0.3, 4, 2, 5, 0, 255]


@pytest.mark.parametrize(
    ("counts", "objective"),
    [((10,), "reg:linear"), ((6, 4), "binary:logistic"), ((3, 3, 4), "multi:softmax")],
)
def test_the_objective_follows_the_task(counts, objective):
    model = options(counts)["model"]
    assert (model["objective"], model["num_class"]) == (objective, len(counts))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ("horizontal", "none", None)),
        ({"secure_aggregation": True}, ("horizontal", "sa", None)),
        ({"is_vertical": True}, ("vertical", "none", None)),
        ({"is_vertical": True, "encryption": "paillier"}, ("vertical", "he", 2048)),
        ({"is_vertical": True, "encryption": "paillier", "key_bits": 512}, ("vertical", "he", 512)),
    ],
)
def test_partition_and_protection(settings, expected):
    found = options(**settings)
    assert (found["model"]["mode"], found["model"]["privacy_tech"], found["key_bits"]) == expected


def test_a_class_without_rows_is_refused_only_vertically():
    assert options((5, 0, 5))["model"]["num_class"] == 3
    with pytest.raises(ImpossibleError, match="every class"):
        options((5, 0, 5), is_vertical=True)


def test_only_gaps_and_the_zeros_of_flags_are_left_out():
    assert Coding.of(INPUTS).encode(INPUTS).tolist() == [[0, 1, 1, 1], [1, 2, 6, 1], [0, 0, 3, 1]]


@pytest.mark.parametrize("gap_goes_right", [False, True])
@pytest.mark.parametrize(("column", "cut"), [(0, 1), (1, 1), (1, 2), (2, 3), (2, 6), (3, 1)])
def test_a_split_sends_rows_where_fedtree_does(column, cut, gap_goes_right):
    coding, nodes = Coding.of(INPUTS), np.zeros(1, NODE)
    nodes["input"], nodes["cut"], nodes["gap_goes_right"] = column, cut, gap_goes_right
    split = coding.read(nodes, 0.1, 0)
    ours, theirs = INPUTS[:, column], coding.encode(INPUTS)[:, column]
    np.testing.assert_array_equal(
        np.where(np.isnan(ours), split.gap_goes_right, ours >= split.threshold),
        np.where(theirs == 0, gap_goes_right, theirs >= cut),
    )


def test_a_leaf_includes_the_learning_rate():
    nodes = np.zeros(1, NODE)
    nodes["is_leaf"], nodes["weight"] = True, 3
    assert Coding.of(INPUTS).read(nodes, 0.5, 0) == 1.5
