from dataclasses import replace

import numpy as np
import pytest

from fedtab.report.figures import ranks as ranks_figure
from fedtab.report.page.answer.overview import overview
from fedtab.report.statistics.ranks import mean_ranks, rank_test
from fedtab.report.tables.models import ranks
from fedtab.settings.figures import FigureSettings
from tests.report.studies import scored, select


def test_ranks_on_a_worked_example():
    # Rank sums of 5, 8 and 11 give χ² = 12 (25 + 64 + 121) / 48 - 48 = 4.5, with two degrees.
    test = rank_test(np.array([[9, 5, 1], [9, 5, 1], [9, 1, 5], [5, 9, 1]]))
    assert test.mean_ranks == [1.25, 2, 2.75]
    assert test.p_value == pytest.approx(np.exp(-4.5 / 2))
    assert test.critical_difference == pytest.approx(2.343 * (12 / 24) ** 0.5, abs=1e-3)


def test_two_models_get_the_sign_test_and_equal_ones_no_order():
    assert rank_test(np.array([[2, 1]] * 5 + [[1, 1]])).p_value == pytest.approx(2 / 2**5)
    equal = rank_test(np.ones((6, 3)))
    assert (equal.mean_ranks, equal.p_value) == ([2, 2, 2], 1)


def test_ranks_over_data_sets(tmp_path):
    usual = {"a": [0.9], "b": [0.8], "c": [0.7]}
    studies = [usual] * 7 + [usual | {"a": ["diverged"]}, usual | {"b": ["failed"]}, {"a": [1]}]
    parts = [scored(tmp_path, runs, dataset=f"set{n}") for n, runs in enumerate(studies)]
    selection = select(tmp_path, *(grid for part in parts for grid in part.grids))
    [group] = mean_ranks(selection)

    assert group.ranks == {"a": 10 / 8, "b": 15 / 8, "c": 23 / 8}
    assert (group.left_out, group.behind) == (["set8", "set9"], ["c"])
    assert [row["behind_first"] for row in ranks.build(selection, "").csv_rows] == [0, 0, 1]
    assert "the best model is clearly ahead of c." in overview(selection)["Ranks"]
    [axes] = ranks_figure.draw(selection, FigureSettings()).axes
    bars = [line.get_xdata() for line in axes.lines if line.get_linewidth() == 2.5]
    assert np.array(bars) == pytest.approx(np.array([[10, 15], [15, 23]]) / 8, abs=0.05)
    assert not mean_ranks(replace(selection, grids=selection.grids[:6]))
