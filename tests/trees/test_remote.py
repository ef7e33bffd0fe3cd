"""With only bytes between the server and each client, a run is exactly that of the simulation."""

from dataclasses import replace

import numpy as np
import pytest

from tests.federation.cases import arrays_in
from tests.federations import federate
from tests.tables import make_table
from tests.trees.training import TASKS, losses, started
from tests.trees.vertical.federations import HOLDINGS, PAILLIER, by_columns

MASKED = {"secure_aggregation": True}
HORIZONTAL = [
    *((name, layer) for name in ("gbdt", "rf") for layer in ({}, MASKED)),
    *((name, {"algorithm": a}) for name in ("gbdt", "xgb") for a in ("bagging", "cyclic", "fel")),
    *(
        ("gbdt", {"epsilon": 100, "mechanism": mechanism} | layer)
        for mechanism in ("random-splits", "gaussian", "laplace")
        for layer in ({}, MASKED)
    ),
]


def outcome(name, cohort, remote, **changes):
    with started(name, cohort, remote, **{"rounds": 3, "depth": 3, "bins": 8} | changes) as run:
        progress, traffic = run.run(), run.clients.traffic
        if remote:
            away = run.wires[1:] if cohort.holdings else run.wires
            replies = arrays_in([reply for wire in away for _, reply in wire.log])
            assert traffic.bytes_up == sum(array.nbytes for array in replies)
            assert traffic.messages == 2 * sum(len(wire.log) for wire in away)
            assert traffic.wire_bytes > traffic.bytes_up + traffic.bytes_down
        return {
            "model": run.learner.model().arrays(),
            "losses": losses(progress),
            "bytes": [(line.bytes_up, line.bytes_down) for line in progress.history],
            "traffic": replace(traffic, wire_bytes=0),
            "details": run.learner.details(),
        }


def assert_same(name, cohort, **changes):
    simulated, remote = (outcome(name, cohort, way, **changes) for way in (False, True))
    np.testing.assert_equal(remote, simulated)
    assert simulated["model"]["tree_sizes"].max() > 1


@pytest.mark.parametrize("classes", TASKS)
@pytest.mark.parametrize(("name", "changes"), HORIZONTAL, ids=str)
def test_clients_with_different_rows(name, changes, classes):
    """Of six clients, the first and the last have no row, one a single row, one only validation."""
    schema, rows = make_table(200, classes)
    owner = np.where(rows.features[:, 1] > 500, 1, 3)
    owner[[0, 9, 19]] = 2, 4, 4
    assert_same(name, federate(schema, rows, owner, clients=6), **changes)


@pytest.mark.parametrize("privacy", [{}, PAILLIER], ids=["plain", "paillier"])
@pytest.mark.parametrize("holdings", [HOLDINGS, ([], [0, 1], [], [3], [2, 4])], ids=["3", "empty"])
@pytest.mark.parametrize("classes", TASKS)
@pytest.mark.parametrize("name", ["gbdt", "rf"])
def test_parties_with_different_columns(name, classes, holdings, privacy):
    assert_same(name, by_columns(*make_table(100, classes), holdings), **privacy)


@pytest.mark.parametrize("privacy", [{}, PAILLIER], ids=["plain", "paillier"])
def test_parties_without_any_varying_column(privacy):
    schema, rows = make_table(40)
    cohort = by_columns(schema, replace(rows, features=np.ones_like(rows.features)))
    np.testing.assert_equal(*(outcome("gbdt", cohort, way, **privacy) for way in (False, True)))
