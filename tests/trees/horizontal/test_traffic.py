from dataclasses import replace

import numpy as np
import pytest

from fedtab.data.schema import Column
from fedtab.federation.client import in_process
from fedtab.federation.learner import Federation
from fedtab.runs import checkpoint
from fedtab.runs.client.training import Keeper
from fedtab.runs.server.fitting import Fitter
from fedtab.trees import grower
from fedtab.trees.boosting import client
from tests.federations import federate
from tests.tables import make_table
from tests.trees.training import settings_of, started

CLIENTS, DEPTH = 3, 4


@pytest.fixture(autouse=True)
def no_checkpoint_by_the_clock(monkeypatch):
    monkeypatch.setattr(checkpoint, "SHORTEST_PAUSE", float("inf"))


def fit(folder, rounds, watch=lambda progress: None, clients=CLIENTS, **changes):
    schema, rows = make_table(rows=2000, classes=0)
    settings = settings_of("gbdt", rounds, depth=DEPTH, **changes)
    prefix = checkpoint.checkpoint_prefix(folder, "key")
    cohort = replace(federate(schema, rows, rows.row_id % clients), checkpoint=prefix)
    trainer = client.start(cohort, settings)
    federation = Federation(schema, in_process(trainer, Keeper(trainer)), cohort.seed)
    return Fitter(settings, prefix, watch).fit(federation)


@pytest.mark.parametrize("is_masked", [False, True])
def test_a_tree_takes_a_round_trip_per_level_and_validates_on_the_way(tmp_path, is_masked):
    two, three = (fit(tmp_path, n, secure_aggregation=is_masked).messages for n in (2, 3))
    nodes = 1 + 1 + 2 + 4  # the root, then one of each two siblings
    assert {name: three[name] - two[name] for name in two} == {
        "round_trips": DEPTH,
        "messages": 2 * CLIENTS * (DEPTH + 1),
        "per_node_round_trips": nodes,
        "per_node_messages": 2 * CLIENTS * (nodes + 1),
        **dict.fromkeys(["setup_messages", "setup_round_trips", "setup_bytes"], 0),
    }
    assert two["round_trips"] - two["setup_round_trips"] == 2 * DEPTH + 1


def test_each_block_of_a_large_level_is_a_round_trip(tmp_path, monkeypatch):
    whole = fit(tmp_path, 1).messages
    monkeypatch.setattr(grower, "BLOCK_BYTES", 1)
    assert fit(tmp_path, 1).messages["round_trips"] == whole["per_node_round_trips"]


@pytest.mark.parametrize("is_masked", [False, True])
def test_counts_survive_a_restart(tmp_path, monkeypatch, is_masked):
    def interrupt(progress):
        raise InterruptedError

    undisturbed = fit(tmp_path, 4, secure_aggregation=is_masked)
    monkeypatch.setattr(checkpoint, "SHORTEST_PAUSE", 0)
    with pytest.raises(InterruptedError):
        fit(tmp_path, 4, interrupt, secure_aggregation=is_masked)
    rounds = []
    resumed = fit(tmp_path, 4, rounds.append, secure_aggregation=is_masked)
    assert len(rounds) == 3
    assert resumed.messages == undisturbed.messages
    assert resumed.progress.history[-1].bytes_up == undisturbed.progress.history[-1].bytes_up


def test_too_few_clients_under_masks_get_a_warning(tmp_path):
    fits = (fit(tmp_path, 1, clients=n, secure_aggregation=True) for n in (1, 2, 3))
    assert [len(each.details.get("warnings", ())) for each in fits] == [1, 1, 0]
    assert not fit(tmp_path, 1, clients=1).details.get("warnings")


def round_trips(name, classes, rounds, **changes):
    schema, rows = make_table(600, classes)
    cohort = federate(schema, rows, rows.row_id % CLIENTS)
    with started(name, cohort, rounds=rounds, depth=DEPTH, bins=16, **changes) as training:
        before = training.clients.traffic.round_trips
        training.run()
        return training.clients.traffic.round_trips - before


@pytest.mark.parametrize(("changes", "more"), [({}, 0), ({"gradient_bits": 8}, 1)])
def test_the_trees_of_all_classes_share_their_round_trips(changes, more):
    assert round_trips("gbdt", 12, rounds=3, **changes) == 3 * (DEPTH + more) + 1


def test_packed_requests_hold_a_whole_level_of_784_columns_and_10_classes(monkeypatch):
    """At a scale of 1 to 512, for the columns' cells and for memory alike."""
    for name in ("BLOCK_BYTES", "POOL_BYTES"):
        monkeypatch.setattr(grower, name, getattr(grower, name) // 512)
    rng = np.random.default_rng(0)
    schema, rows = make_table(3000, classes=10)
    schema = replace(schema, columns=(Column("a"), Column("b")))
    cohort = federate(schema, replace(rows, features=rng.random((3000, 2), "f4")), rows.row_id % 3)
    with started("gbdt", cohort, depth=6, bins=195, min_child_weight=0) as training:
        assert training.learner.source.widths.sum() * 512 == 784 * 256
        before = training.clients.traffic.round_trips
        training.learner.train_round(1)
        assert training.clients.traffic.round_trips - before == 6 + 1


def test_ten_trees_of_a_forest_share_their_round_trips():
    assert round_trips("rf", 3, rounds=23) == 3 * (DEPTH + 1)
