"""The benchmark's parts on a small made-up table, without the peers' environment."""

import sys
from functools import partialmethod
from importlib import import_module
from pathlib import Path
from typing import get_args

import pytest

from benchmarks import markdown
from benchmarks.clock import Sample, Timing, alternate
from benchmarks.parts import (
    boosting,
    forest,
    jobs,
    masks,
    mechanisms,
    memory,
    networks,
    overhead,
    paillier,
    scaling,
)
from benchmarks.peers import frameworks, isolated
from benchmarks.training import time_rounds, train_run
from benchmarks.workbench import Workbench
from fedtab.settings.trees import Mechanism
from fedtab.trees.node_rows import NodeRows
from tests.studies import visits

SMALL = {
    networks: {"NETWORKS": [("mlp", 32)], "CLIENTS": [10]},
    boosting: {"CASES": [("adult", 3, 3, "FedTree", 25), ("adult", 3, 3, "pooled XGBoost", 2)]},
    forest: {"TREES": 3},
    jobs: {"ROUNDS": 2, "LIBRARIES": {"gbdt": "numpy"}},
    overhead: {"CASES": [("adult", "gbdt", {"rounds": 20})]},
    scaling: {"GROWING": {"gbdt": {"rounds": 2}}, "MANY_CLIENTS": 20, "MODEL_TYPES": ["rf"]},
    masks: {"ROUNDS": 2},
    paillier: {"ROWS": 200, "SAFE_KEY_BITS": 640},
    memory: {"ROWS": 1000, "MODEL_TYPES": ["rf"]},
}


@pytest.fixture
def bench(here):
    table = visits()
    table = table[["age", "dose", "ward", "hospital"]].assign(home=table.outcome == "home")
    table.to_csv("visits.csv", index=False)
    entry = {"path": "visits.csv", "target": "home", "reader": "table", "client_column": "hospital"}
    entry |= {"columns": [], "values": {}, "files": []}
    return Workbench(1, here / "peers", dict.fromkeys(("adult", "heart", "femnist"), entry))


def lines_of(blocks, text):
    return [line for line in "\n".join(blocks).splitlines() if text in line]


@pytest.mark.parametrize(
    ("part", "verdicts", "missing"),
    [
        ("networks", 2, ["pfl", "Flower"]),
        ("boosting", 1, ["FedTree"]),
        ("forest", 2, []),
        ("jobs", 1, []),
        ("overhead", 1, []),
        ("scaling", 2, []),
        ("memory", 1, []),
        ("masks", 0, ["FedTree"]),
        ("paillier", 0, ["FedTree, 512 bits"]),
    ],
)
def test_a_part_gives_its_verdicts_and_names_missing_peers(
    part, verdicts, missing, bench, monkeypatch
):
    module = import_module(f"benchmarks.parts.{part}")
    for name, value in SMALL[module].items():
        monkeypatch.setattr(module, name, value)
    blocks = list(module.run(bench))
    assert len(lines_of(blocks, "| met") + lines_of(blocks, "| **missed**")) == verdicts
    absent = lines_of(blocks, "missing: there is no environment")
    assert [line.partition(" | missing")[0].rpartition(" | ")[2] for line in absent] == missing


def test_the_mechanisms_are_scored_with_and_without_masks(bench, monkeypatch):
    monkeypatch.setattr(mechanisms, "METRICS", {"adult": "auc"})
    monkeypatch.setattr(mechanisms, "EPSILONS", [10])
    monkeypatch.setattr(Workbench, "prepare", partialmethod(Workbench.prepare, clients=3, rounds=3))
    rows = [line.strip("| ").split(" | ") for line in lines_of(mechanisms.run(bench), "| adult")]
    assert [row[2:4] for row in rows] == [
        [m, k] for m in ("no", "yes") for k in get_args(Mechanism)
    ]
    assert all(0 <= float(row[4]) <= 1 for row in rows)


@pytest.mark.parametrize(("model", "length"), [("gbdt", "rounds"), ("rf", "trees")])
def test_only_validation_rows_that_follow_a_tree_count_as_scoring(model, length, bench):
    job, seen = bench.prepare("adult", model, **{length: 2}), set()
    watched = {NodeRows.split.__code__, NodeRows.add_leaf_values.__code__}

    def note(frame, event, argument):
        if event == "call" and frame.f_code in watched:
            seen.add((len(frame.f_locals["self"]._bins), overhead._kind_of(frame)))

    sys.setprofile(note)
    try:
        data = train_run(job).data
    finally:
        sys.setprofile(None)
    assert seen == {(data.train_rows, overhead.REST), (data.valid_rows, overhead.SCORING)}


def test_the_others_take_a_turn_after_each_round(bench):
    turns = []
    laps, record = time_rounds(bench.prepare("adult", "gbdt", rounds=4), lambda: turns.append(1))
    assert len(laps) == len(turns) == record.costs["rounds"] == 4


def test_repeated_rows_reach_the_shards(bench):
    run = bench.prepare("adult", "gbdt", rows=1000)
    held = sum(len(train) + len(valid) for train, valid in run.shards.read_clients())
    assert (held, len(run.shards.read_test())) == (800, 200)


def test_a_peer_that_fails_is_missing_with_its_reason_and_the_rest_go_on(here):
    (here / "bin").mkdir()
    (here / "bin" / "python").symlink_to(Path(sys.executable).resolve())
    contenders = {"absent": isolated.samples(here, "absent", {})}
    contenders["flower"] = frameworks.rounds(None, "flower", here / "peers")
    timings = alternate({**contenders, "sound": iter(map(Sample, (5, 1, 2)))}, 3)
    assert timings["flower"].missing.startswith("there is no environment for flower")
    assert "No module named benchmarks.peers.absent" in timings["absent"].missing
    assert markdown.seconds(timings["sound"]) == "2.00 (1.00 to 5.00)"


def test_verdicts_point_the_right_way():
    quick, slow = Timing([Sample(1)]), Timing([Sample(4)])
    assert [markdown.faster(quick, slow, target)[2] for target in (4, 5)] == ["met", "**missed**"]
    assert [markdown.within(slow, quick, target)[2] for target in (4, 3)] == ["met", "**missed**"]
    assert markdown.faster(quick, Timing(missing="gone"), 1)[2] == "not measured"
