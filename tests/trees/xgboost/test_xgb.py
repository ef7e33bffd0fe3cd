import json
import os
import select
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import xgboost

from fedtab.errors import FedtabError, ImpossibleError
from fedtab.federation.clients import Traffic
from fedtab.federation.processes import ChildProcess
from fedtab.trees.xgboost import worker
from tests.federations import federate
from tests.tables import make_table
from tests.trees.training import (
    TASKS,
    details_of,
    losses,
    started,
    train,
    without_validation,
)

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="looks at processes through /proc")


@pytest.fixture(scope="module")
def private_network():
    with closing(ChildProcess("The worker", worker.__name__, "2")) as process:
        _, refusal = process.receive()
    if refusal:
        pytest.skip(f"this system refuses network namespaces: {refusal}")


def start(clients=3, **changes):
    return started("xgb", without_validation(*make_table(), clients=clients), **changes)


def worker_of(training):
    return training.parts[0]._process._process


def sockets_of(training):
    descriptors = Path(f"/proc/{worker_of(training).pid}/fd").iterdir()
    # Descriptors up to 2 are inherited.
    links = [str(path.readlink()) for path in descriptors if int(path.name) > 2]
    return [link for link in links if link.startswith("socket")]


@pytest.mark.usefixtures("private_network")
@pytest.mark.parametrize("classes", TASKS)
def test_one_rank_per_client_gives_the_pooled_model(classes):
    schema, rows = make_table(classes=classes)
    owner = rows.target.argsort().argsort() // 100 + 2  # one class each; client 1 has no row
    owner[0] = 0
    cohort = federate(schema, rows, owner)
    pooled, pooled_progress = train("xgb", cohort, rounds=10, max_ranks=1)
    model, progress = train("xgb", cohort, rounds=10, max_ranks=6)
    np.testing.assert_array_equal(model.predict(rows.features), pooled.predict(rows.features))
    assert losses(progress) == losses(pooled_progress)


def test_no_tree_of_a_multi_class_model_is_lost():
    schema, rows = make_table(classes=3)
    model, _ = train("xgb", without_validation(schema, rows, clients=2), rounds=4)
    saved = json.loads(xgboost.Booster(model_file=bytearray(model.booster)).save_raw("json"))
    assert saved["learner"]["gradient_booster"]["model"]["tree_info"] == [0, 1, 2] * 4
    assert set(model.predict(rows.features).argmax(axis=1)) == {0, 1, 2}


def test_bytes_are_one_histogram_per_pair_of_siblings_for_every_client():
    schema, rows = make_table(rows=2000, classes=0)
    cohort = without_validation(schema, rows, clients=5)
    with started("xgb", cohort, depth=3, bins=10) as training:
        traffic = training.clients.traffic = Traffic()
        training.learner.train_round(1)
    histograms = (1 + 1 + 2) * 16 * (10 + 10 + 10 + 4)
    assert traffic.bytes_down == 5 * histograms
    assert traffic.bytes_up == 5 * (histograms + 6 * 8)


@pytest.mark.usefixtures("private_network")
def test_the_ranks_sockets_are_in_a_network_of_their_own():
    with start(max_ranks=7) as training:
        training.learner.train_round(1)
        assert sockets_of(training)
        for thread in Path(f"/proc/{worker_of(training).pid}/task").iterdir():
            assert (thread / "ns/net").readlink() != Path("/proc/self/ns/net").readlink()
        details = details_of(training)
    assert (details["ranks"], details["bytes_computed"], details["warnings"]) == (3, True, [])
    assert 10 < details["worker_peak_mb"] < 2000
    assert details["untimed_seconds"] > 0


@linux_only
def test_without_a_namespace_one_rank_runs_and_opens_no_socket(tmp_path, monkeypatch):
    # The worker inherits the module path, and Python runs this file as it starts.
    (tmp_path / "sitecustomize.py").write_text(
        "import ctypes\n"
        "# There is no such flag, so the kernel refuses.\n"
        "ctypes.CDLL.unshare = lambda library, flags: library['unshare'](1)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with start() as training:
        training.learner.train_round(1)
        assert not sockets_of(training)
        details = details_of(training)
    assert details["ranks"] == 1
    assert "refused a private network namespace" in details["warnings"][0]


@linux_only
def test_the_worker_ends_when_its_parent_is_killed():
    script = """
from fedtab.federation.processes import ChildProcess
worker = ChildProcess("The worker", "fedtab.trees.xgboost.worker", "2")
worker.receive()
print(worker._process.pid, flush=True)
input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[3], **pipes
    ) as parent:
        child = os.pidfd_open(int(parent.stdout.readline()))
        assert not select.select([child], [], [], 0)[0]
        parent.kill()
    assert select.select([child], [], [], 60)[0]
    os.close(child)


def test_a_killed_worker_is_reported():
    with start() as training:
        worker_of(training).kill()
        with pytest.raises(FedtabError, match="ended with status -9"):
            training.learner.train_round(1)


@pytest.mark.usefixtures("private_network")
def test_an_error_on_one_rank_is_reported_and_blocks_nothing():
    schema, rows = make_table()
    with started("xgb", without_validation(schema, rows, clients=2)) as training:
        bins = training.learner._binning.apply(rows.features)
        with pytest.raises(RuntimeError, match="IndexError"):
            training.parts[0]._call(
                "load",
                parameters={"nthread": 1, "max_bin": 256},
                is_categorical=np.zeros(bins.shape[1], bool),
                bins=bins,
                target=rows.target,
                bounds=[0, 200],  # the second rank's end is missing
                valid_bins=bins,
                valid_bounds=[0, 0, 0],
            )


def test_a_level_is_counted_as_one_round_trip():
    cohort = without_validation(*make_table(classes=0))
    with started("xgb", cohort, depth=3, max_ranks=1) as training:
        training.learner.train_round(1)
        training.clients.traffic = Traffic()
        training.learner.train_round(2)
    added = training.clients.traffic.message_counts()
    # The levels have 1, 1 and 2 histograms. The validation sums take a round trip of their own.
    assert (added["round_trips"], added["per_node_round_trips"]) == (3 + 1, 4 + 1)


def test_clients_behind_connections_cannot_share_a_collective():
    with start(remote=True) as training:
        with pytest.raises(ImpossibleError, match="in one process"):
            training.run()
        assert [part._process for part in training.parts] == [None] * 3
