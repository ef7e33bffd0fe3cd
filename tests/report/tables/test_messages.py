from dataclasses import replace

import pytest

from fedtab.federation.client import in_process
from fedtab.federation.learner import Federation
from fedtab.report.tables.costs import messages
from fedtab.runs.client.training import Keeper
from fedtab.runs.grid import runs_of
from fedtab.runs.server.fitting import Fitter
from fedtab.trees.boosting import client
from tests.report.reading import column, texts
from tests.report.studies import COSTS, finish, grid, method, select
from tests.tables import make_table
from tests.trees.training import settings_of, without_validation

LINK = {"latency_ms": 50, "bandwidth_mbps": 8}  # 0.1 s per round trip, and 1 MB per second


def test_a_real_run_takes_a_round_trip_per_level_or_per_node(tmp_path):
    cohort = without_validation(*make_table(2000, classes=0), clients=2)
    settings, checkpoint = settings_of("gbdt", 10, depth=4), tmp_path / "checkpoint"
    trainer = client.start(replace(cohort, checkpoint=checkpoint), settings)
    federation = Federation(cohort.schema, in_process(trainer, Keeper(trainer)), seed=0)
    fit = Fitter(settings, checkpoint).fit(federation)
    last = fit.progress.history[-1]
    costs = COSTS | fit.messages | {"bytes_up": last.bytes_up, "bytes_down": last.bytes_down}
    runs = grid(models=["gbdt"], seeds=[0])
    finish(tmp_path, *runs, costs=costs)
    (row,) = messages.build(select(tmp_path, runs), "", LINK).csv_rows
    # A tree asks for 1, 1, 2 and 4 histograms, and only the last validation travels alone.
    assert (row["round_trips"], row["per_node_round_trips"]) == (10 * 4 + 1, 10 * 8 + 1)
    assert row["seconds"] == pytest.approx(4.1 + row["bytes"] / 1e6)
    assert row["per_node_seconds"] == pytest.approx(8.1 + row["bytes"] / 1e6)
    whole = 0.1 * costs["round_trips"] + (last.bytes_up + last.bytes_down) / 1e6
    assert row["seconds"] + row["setup_seconds"] == pytest.approx(whole)


def test_networks_have_no_nodes_baselines_no_row_and_old_records_no_count(tmp_path):
    runs = grid(models=["mlp", "gbdt", "alone"], seeds=[0])
    network, old, alone = runs_of([runs])
    counts = {"messages": 12, "per_node_messages": 12, "round_trips": 3, "per_node_round_trips": 3}
    setup = dict.fromkeys(("setup_messages", "setup_round_trips", "setup_bytes"), 0)
    finish(tmp_path, network, costs=COSTS | counts | setup)
    finish(tmp_path, old)
    finish(tmp_path, alone, **method("solo"))
    table = messages.build(select(tmp_path, runs), "", LINK)
    assert [cell.mark for cell in column(table, "Model")] == ["", "not counted"]
    assert texts(column(table, "Time (s)")) == ["3.71", ""]
    assert texts(column(table, "Speed-up")) == ["", ""]
