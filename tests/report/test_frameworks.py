"""The table and the figure of score and cost by framework."""

from dataclasses import replace

import pytest

from fedtab.report.figures import frameworks as figure
from fedtab.report.results.frameworks import UNEQUAL
from fedtab.report.tables.costs import frameworks as table
from fedtab.runs.grid import runs_of
from fedtab.settings.figures import FigureSettings
from tests.report.studies import COSTS, fail, finish, grid, method, select

NO_BYTES = {name: cost for name, cost in COSTS.items() if "bytes" not in name}


@pytest.fixture
def selection(tmp_path):
    """`other` is fedtab's with other settings, and comes first. Flower's second seed failed."""
    models = {
        "other": (0.5, method("fedavg", rounds=9), COSTS),
        "mlp": (0.8, method("fedavg", rounds=3, patience=None), COSTS | {"setup_bytes": 12_000}),
        "flower": (0.79, method("fedavg", rounds=3, framework="flower"), COSTS),
        "pfl": (0.83, method("fedavg", rounds=3, framework="pfl"), NO_BYTES),
    }
    runs = grid(models=models)
    for key in runs_of([runs]):
        score, fields, costs = models[key.model]
        if (key.model, key.seed) == ("flower", 1):
            fail(tmp_path, key)
        else:
            finish(tmp_path, key, scores={"accuracy": score + key.seed / 10}, costs=costs, **fields)
    chosen = select(tmp_path, runs)
    own = {name: replace(chosen.styles[name], framework=name) for name in ("flower", "pfl")}
    return replace(chosen, styles={**chosen.styles, **own})


def test_the_table_pairs_equal_settings_and_seeds_and_leaves_unknown_bytes_empty(selection):
    rows = table.build(selection, "t").csv_rows
    assert [row["framework"] for row in rows] == ["fedtab", "fedtab", "flower", "pfl"]
    assert [row["difference"] for row in rows] == pytest.approx([None, None, -0.01, 0.03])
    assert [row["bytes"] for row in rows] == [3_412_000, 3_400_000, 3_412_000, None]


def test_the_figure_has_a_point_for_each_known_measure(selection):
    panels = figure.draw(selection, FigureSettings()).axes
    points = [[line.get_xdata()[0] for line in axes.lines] for axes in panels]
    assert points[0] == pytest.approx([55, 85, 79, 88])
    assert list(map(len, points)) == [4, 4, 4, 3]


def test_a_twin_that_stopped_early_is_noted(selection):
    assert UNEQUAL not in table.build(selection, "t").notes
    for run in selection.divisions[selection.runs[0].division]["mlp"]:
        run.record.costs["rounds"] = 2
    assert UNEQUAL in table.build(selection, "t").notes
