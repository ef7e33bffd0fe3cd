"""What every framework's module reads and writes in the project's folder.

config.json      `rounds`, `clients`, `threads`, `seed`, and the framework's own `options`
data/N.npz       client N's training rows: `inputs`, and `targets` if it has them
output/          the results, and whatever the framework writes
"""

import json
import os
import socket
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

HOST = "127.0.0.1"
CHECKED_ROWS = 1000


def folder() -> Path:
    """The working directory of the first process, wherever the framework starts its others."""
    return Path(os.environ.setdefault("FEDTAB_PROJECT_FOLDER", str(Path.cwd())))


def output() -> Path:
    (path := folder() / "output").mkdir(exist_ok=True)
    return path


@cache
def config() -> dict[str, Any]:
    return json.loads((folder() / "config.json").read_text())


def rows(client: int) -> dict[str, np.ndarray]:
    with np.load(folder() / "data" / f"{client}.npz") as file:
        return dict(file)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def ports() -> tuple[int, int]:
    """The one that the server listens on, and the one that clients dial.

    They differ if something stands in between to count the bytes.
    """
    server = os.environ.setdefault("FEDTAB_SERVER_PORT", str(free_port()))
    return int(server), int(os.environ.get("FEDTAB_DIALLED_PORT", server))


def end_round(number: int) -> None:
    """Tell whoever times the run. Round 0 ends when the libraries and rows are loaded.

    Only that and the last round must be told, if the framework shows no others.
    """
    if pipe := os.environ.get("FEDTAB_ROUNDS_PIPE"):
        Path(pipe).write_text(f"{number} {time.monotonic()}\n")


class Split(NamedTuple):
    """A row goes to `right` if its input is at least `threshold`, and a gap if `gap_goes_right`."""

    input: int
    threshold: float
    gap_goes_right: bool
    left: Any
    right: Any
    gain: float = 0.0


def as_xgboost_tree(root: Any, read: Callable[[Any], Split | float]) -> dict[str, list[Any]]:
    """A tree in the form of XGBoost's JSON. `read` gives a node's split, or a leaf's value."""
    nodes, columns = [root], []
    for node in nodes:
        found = read(node)
        if isinstance(found, Split):
            columns.append(
                (len(nodes), found.input, found.threshold, not found.gap_goes_right, found.gain)
            )
            nodes += [found.left, found.right]
        else:
            columns.append((-1, 0, found, False, 0.0))
    names = "left_children", "split_indices", "split_conditions", "default_left", "loss_changes"
    return {
        name: np.array(own).tolist()
        for name, own in zip(names, zip(*columns, strict=True), strict=True)
    }


def write_trees(trees: Sequence[Any], intercept: Sequence[float], expected: np.ndarray) -> None:
    """Store boosted trees, round by round and in sets of one for each output.

    intercept: the margins before the first tree.
    expected: what the framework itself predicts for client 0's first `CHECKED_ROWS`, so that the
        stored trees can be checked: [rows, outputs], as probabilities or values.
    """
    model = {"trees": trees, "intercept": [*map(float, intercept)], "expected": expected.tolist()}
    (output() / "trees.json").write_text(json.dumps(model))
