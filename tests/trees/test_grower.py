import tracemalloc

import numpy as np
import pytest

from fedtab.data.schema import Column, Rows, Schema
from fedtab.trees import compiled, grower
from fedtab.trees.horizontal.server import HorizontalSource
from tests.federations import federate, start
from tests.tables import make_table
from tests.trees.training import settings_of, train, without_validation

GROWERS = [("gbdt", {}), ("rf", {}), ("rf", {"column_share": 1})]


@pytest.mark.parametrize(("name", "changes"), GROWERS)
def test_neither_small_blocks_nor_threads_change_the_model(name, changes, monkeypatch):
    schema, rows = make_table(classes=3)
    expected, _ = train(name, without_validation(schema, rows), **changes)
    monkeypatch.setattr(grower, "POOL_BYTES", 200_000)
    monkeypatch.setattr(grower, "BLOCK_BYTES", 10_000)
    monkeypatch.setattr(compiled, "_STEPS_PER_THREAD", 1)
    model, _ = train(name, without_validation(schema, rows, threads=3), **changes)
    np.testing.assert_array_equal(model.predict(rows.features), expected.predict(rows.features))


def test_a_level_is_one_request_for_one_of_each_two_siblings(monkeypatch):
    schema, rows = make_table(rows=2000, classes=0)
    cohort = federate(schema, rows, rows.row_id % 5)
    training = start(cohort, settings_of("gbdt", depth=4))
    requested, add = [], HorizontalSource.add_histograms

    def record(source, nodes, *others):
        requested.append(len(nodes))
        add(source, nodes, *others)

    monkeypatch.setattr(HorizontalSource, "add_histograms", record)
    training.learner.train_round(1)
    assert requested == [1, 1, 2, 4]


@pytest.mark.parametrize(("name", "changes"), GROWERS)
def test_memory_is_bounded_however_many_nodes_and_clients(name, changes, monkeypatch):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(8000, 20)).astype(np.float32)
    rows = Rows(features, features.sum(axis=1, dtype=float), np.arange(8000))
    schema = Schema(tuple(Column(str(index)) for index in range(20)), "y")
    monkeypatch.setattr(grower, "POOL_BYTES", 10 * 2**18)
    monkeypatch.setattr(
        grower, "BLOCK_BYTES", 2**18 // (grower.PACKED_ROOM if name == "gbdt" else 1)
    )
    cohort = without_validation(schema, rows, clients=100)
    learner = start(cohort, settings_of(name, 1, depth=10, **changes)).learner
    tracemalloc.start()
    learner.train_round(1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(learner.trees[0].child) > 1000  # whose histograms fill over 100 blocks
    assert peak < 10 * 2**18 + 2**20
