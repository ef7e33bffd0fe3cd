"""Tree models as ONNX's operator TreeEnsemble."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from fedtab.export.graph import ML, Graph
from fedtab.trees.binning import MISSING, Binning
from fedtab.trees.ensemble import BoostedTrees, Ensemble
from fedtab.trees.tree import Tree
from fedtab.trees.xgboost.server import XgbModel

AT_MOST, MEMBER = 0, 6  # modes of a node


def predictions(graph: Graph, features: str, model: Ensemble | XgbModel) -> str:
    if isinstance(model, XgbModel):
        model = _as_own_trees(model)
    objective, trees, outputs = model.objective, model.trees, model.objective.outputs
    inputs = _tested_values(graph, features, model.binning)
    if isinstance(model, BoostedTrees):
        targets = [number % outputs for number in range(len(trees))]
        leaves = [tree.values[:, 0] for tree in trees]
        totals = _ensemble(graph, inputs, model, leaves, targets, outputs)
        expected = graph.apply("Add", totals, objective.intercept)
        if not objective.is_regression:
            expected = graph.apply("Sigmoid" if objective.is_binary else "Softmax", expected)
    else:
        # The operator has one value in a leaf, so it gives the leaf's number in a table of all.
        counts = [len(tree.values) for tree in trees]
        leaves = np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1])
        numbers = _ensemble(graph, inputs, model, leaves, range(len(trees)), len(trees))
        table = np.concatenate([tree.values for tree in trees])
        values = graph.doubles(graph.apply("Gather", table, graph.integers(numbers)))
        expected = graph.apply("ReduceMean", values, [1], keepdims=0)
        if outputs > 1:
            expected = graph.apply("Div", expected, graph.apply("ReduceSum", expected, [1]))
    if objective.is_regression:
        return graph.rescaled(expected, objective.centre, objective.spread)
    return graph.both_classes(expected) if objective.is_binary else expected


def _as_own_trees(model: XgbModel) -> BoostedTrees:
    import xgboost

    from fedtab.trees.local.xgb import read_tree

    booster = xgboost.Booster(model_file=bytearray(model.booster))
    stored = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    return BoostedTrees(model.binning, model.objective, [*map(read_tree, stored["trees"])])


def _tested_values(graph: Graph, features: str, binning: Binning) -> str:
    """A numeric column as it is, and a categorical one as its bins."""
    columns = []
    for column in binning.columns:
        values = graph.columns(features, [column.index])
        if column.is_categorical:
            codes = graph.unless_gap(values, values, np.array(len(column.table), np.float32))
            table = np.append(column.table, MISSING).astype(np.float32)
            values = graph.apply("Gather", table, graph.integers(codes))
        columns.append(values)
    return graph.doubles(graph.side_by_side(*columns))


def _ensemble(
    graph: Graph,
    inputs: str,
    model: Ensemble,
    leaves: Sequence[np.ndarray],
    targets: Sequence[int],
    width: int,
) -> str:
    """Add each tree's number for the row's leaf to the column that `targets` names."""
    lists: dict[str, list[Any]] = defaultdict(list)
    for tree, values, target in zip(model.trees, leaves, targets, strict=True):
        _add_nodes(lists, tree, model.binning)
        lists["leaf_weights"] += values.tolist()
        lists["leaf_targetids"] += [target] * len(values)
    kinds = dict.fromkeys(("nodes_splits", "leaf_weights", "membership_values"), "float64")
    kinds["nodes_modes"] = "uint8"
    attributes: dict[str, Any] = {
        name: np.array(values, kinds[name]) if name in kinds else values
        for name, values in lists.items()
    }
    return graph.apply("TreeEnsemble", inputs, domain=ML, n_targets=width, **attributes)


def _add_nodes(lists: dict[str, list[Any]], tree: Tree, binning: Binning) -> None:
    """ONNX numbers the splits and the leaves apart. A lone leaf gets a split that leads to it."""
    is_leaf, first = tree.is_leaf, len(lists["nodes_modes"])
    leaf_numbers = len(lists["leaf_weights"]) + is_leaf.cumsum() - 1
    numbers = np.where(is_leaf, leaf_numbers, first + (~is_leaf).cumsum() - 1)
    lists["tree_roots"].append(first)
    for node in np.flatnonzero(~is_leaf).tolist() or [0]:
        column = binning.columns[tree.column[node]]
        goes_right = np.unpackbits(tree.mask[node], count=column.width, bitorder="little") == 1
        # The side of the rows that pass the test: the smaller set of categories, or the low values.
        is_right = column.is_categorical and 0 < goes_right.sum() <= column.width / 2
        passes, threshold = goes_right == is_right, 0.0
        if column.is_categorical and not passes.any():
            is_right, passes = True, goes_right
        if column.is_categorical:
            lists["membership_values"] += [*np.flatnonzero(passes).tolist(), np.nan]
        else:
            threshold = [-np.inf, *column.table.tolist(), np.inf][passes[1:].sum()]
        lists["nodes_modes"].append(MEMBER if column.is_categorical else AT_MOST)
        lists["nodes_featureids"].append(int(tree.column[node]))
        lists["nodes_splits"].append(threshold)
        lists["nodes_missing_value_tracks_true"].append(int(passes[MISSING]))
        for branch, side in (("true", is_right), ("false", not is_right)):
            child = node if is_leaf[node] else tree.child[node] + side
            lists[f"nodes_{branch}nodeids"].append(int(numbers[child]))
            lists[f"nodes_{branch}leafs"].append(int(is_leaf[child]))
