"""Boosted trees in FedTree's simulation, where the server and all parties share one process.

Its package has only a built library, whose `fit` deals one table out at random and fixes keys at
512 bits. So `redirect` stands in for its partitioner and for the size of its keys. All training
is the library's own. The offsets below are those of the library in release 1.0.5.
"""

import ctypes
import os
import re
import signal
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator
from ctypes import c_bool, c_int, c_long, c_size_t, c_void_p
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import project


class Function(NamedTuple):
    """One of the library's. slot: where the library keeps the address by which it calls it."""

    symbol: str
    slot: int
    arguments: tuple[Any, ...]


LOAD = Function(
    "_ZN7DataSet16load_from_sparseEiPfPiS1_S0_S1_iR9GBDTParam",
    0x1422F0,
    (c_void_p, c_int, *[c_void_p] * 5, c_int, c_void_p),
)
PARTITION = Function(
    "_ZN9Partition14homo_partitionERK7DataSetibRSt6vectorIS0_SaIS0_EERSt3mapIiS3_IiSaIiEESt4lessIiE"
    "SaISt4pairIKiS9_EEEi",
    0x141EA0,
    (c_void_p, c_void_p, c_int, c_bool, c_void_p, c_void_p, c_int),
)
MAKE_KEYS = Function("_ZN8Paillier6keygenEl", 0x142490, (c_void_p, c_long))
WIDTH_OFFSET = 0x60  # of a DataSet's number of columns
NODE = np.dtype(
    {
        "names": ["left", "right", "gain", "weight", "input", "cut", "gap_goes_right", "is_leaf"],
        "formats": ["i4", "i4", "f4", "f4", "i4", "f4", "?", "?"],
        "offsets": [4, 8, 16, 20, 24, 32, 37, 38],
        "itemsize": 152,
    }
)
_stand_ins: list[Any] = []  # the library holds only their addresses


def redirect(library: Any, function: Function, stand_in: Callable[..., None]) -> None:
    """Make the library call `stand_in`, with the real function and then the arguments."""
    kind = ctypes.CFUNCTYPE(None, *function.arguments)
    real = kind((function.symbol, library))
    start = c_size_t.from_address(library._handle).value  # the first field of a link_map
    slot = c_void_p.from_address(start + function.slot)
    if slot.value != ctypes.cast(real, c_void_p).value:
        raise RuntimeError("this is not the library of FedTree 1.0.5 from PyPI")
    _stand_ins.append(kind(partial(stand_in, real)))
    slot.value = ctypes.cast(_stand_ins[-1], c_void_p).value


def hand_out(library: Any, tables: list[Any], targets: list[np.ndarray]) -> None:
    """Make `fit` load these tables into its parties, in place of its own division."""
    loaded: dict[str, Any] = {}

    def load(real: Any, *arguments: Any) -> None:
        loaded.update(by=real, settings=arguments[-1])
        real(*arguments)

    def partition(*arguments: Any) -> None:
        start, end = (c_size_t * 2).from_address(arguments[5])  # a std::vector of DataSet
        parties = range(start, end, (end - start) // len(tables))
        for party, table, own in zip(parties, tables, targets, strict=True):
            arrays = table.data, table.indptr, table.indices, own
            addresses = (array.ctypes.data for array in arrays)
            loaded["by"](party, len(own), *addresses, None, 0, loaded["settings"])
            # It would stop at the last column in which this party has a value.
            c_size_t.from_address(party + WIDTH_OFFSET).value = table.shape[1]

    redirect(library, LOAD, load)
    redirect(library, PARTITION, partition)


class Coding(NamedTuple):
    """FedTree takes 0 as a gap, so bins count from 1, except in flags, which thus stay sparse.

    is_flag: the input is 0 or 1, without gaps. is_empty: it has only gaps, which crash FedTree.
    """

    is_flag: np.ndarray
    is_empty: np.ndarray

    @classmethod
    def of(cls, inputs: np.ndarray) -> "Coding":
        return cls(inputs.max(axis=0) == 1, np.isnan(inputs).all(axis=0))

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        return np.nan_to_num(inputs + ~self.is_flag) + self.is_empty

    def read(self, nodes: np.ndarray, rate: float, index: int) -> project.Split | float:
        left, right, gain, weight, column, cut, gap_goes_right, is_leaf = nodes[index].item()
        if is_leaf:
            return rate * weight
        threshold = 0.0 if self.is_flag[column] and gap_goes_right else cut
        threshold -= not self.is_flag[column]
        gap_goes_right |= bool(self.is_empty[column])
        return project.Split(column, threshold, gap_goes_right, left, right, gain)


def saved_trees(path: Path) -> Iterator[np.ndarray]:
    """The nodes of each tree in a file from `save_model`."""
    with path.open("rb") as file:

        def number(form: str) -> int:
            return struct.unpack(form, file.read(struct.calcsize(form)))[0]

        file.read(number("i") + struct.calcsize("=fii?"))  # the objective and four settings
        for _ in range(number("i")):
            for _ in range(number("i")):
                yield np.frombuffer(file.read(number("Q") * NODE.itemsize), NODE)


def predictions(model: Any, table: Any) -> np.ndarray:
    if model.num_class == 1:
        return model.predict(table)[:, None]
    chances = model.predict_proba(table)
    # With more classes, the library lists class after class and its wrapper assumes row after row.
    return chances[:, 1:] if model.num_class == 2 else chances.reshape(model.num_class, -1).T


def train() -> None:
    fedtree, sparse = import_module("fedtree.fedtree"), import_module("scipy.sparse").csr_matrix
    config = project.config()
    options, is_vertical = config["options"], config["is_vertical"]
    shards = [project.rows(client) for client in range(config["clients"])]
    axis = int(is_vertical)
    ends = np.cumsum([shard["inputs"].shape[axis] for shard in shards])
    inputs = np.concatenate([shard.pop("inputs") for shard in shards], axis)
    coding = Coding.of(inputs)
    inputs = coding.encode(inputs)
    tables = [sparse(part) for part in np.split(inputs, ends[:-1], axis)]
    # Vertically it counts a party's rows by their targets, and reads only the server's.
    blank = np.zeros(len(inputs))
    targets = [shard.get("targets", blank).astype(np.float32) for shard in shards]
    whole = sparse(inputs)
    del inputs

    hand_out(fedtree.fedtree, tables, targets)
    if bits := options["key_bits"]:
        redirect(fedtree.fedtree, MAKE_KEYS, lambda real, keys, _: real(keys, bits))
    classes = options["model"]["num_class"]
    kind = fedtree.FLRegressor if classes == 1 else fedtree.FLClassifier
    model = kind(n_parties=len(shards), n_trees=config["rounds"], **options["model"])
    project.end_round(0)
    # Horizontally these targets only size the wrapper's list of classes, which must have them all.
    model.fit(whole, targets[0] if is_vertical else np.arange(len(blank)) % classes)

    model.save_model(str(path := project.output() / "fedtree.model"))
    trees = [
        project.as_xgboost_tree(0, partial(coding.read, nodes, model.learning_rate))
        for nodes in saved_trees(path)
    ]
    expected = predictions(model, whole[: min(len(targets[0]), project.CHECKED_ROWS)])
    project.write_trees(trees, [0.0] * model.tree_per_iter, expected)


def main() -> None:
    """Train in a child, because only its log shows the rounds, and a crash leaves no message."""
    config = project.config()
    with subprocess.Popen(
        [sys.executable, "-m", "app.on_fedtree", "train"],
        env=os.environ | {"OMP_NUM_THREADS": str(config["threads"])},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as child:
        last = ""
        for line in child.stdout or ():
            if started := re.search(r"Training round ([1-9]\d*) start", line):
                project.end_round(int(started[1]))
            elif "training time =" in line:
                project.end_round(config["rounds"])
            print(line, end="", flush=True)
            last = line.strip() or last
    if child.returncode < 0:
        sys.exit(f"FedTree was ended by {signal.Signals(-child.returncode).name} after: {last}")
    sys.exit(child.returncode)


if __name__ == "__main__":
    train() if sys.argv[1:] == ["train"] else main()
