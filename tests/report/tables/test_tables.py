from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedtab.report.tables import datasets
from fedtab.report.tables.costs import costs
from fedtab.report.tables.models import r2, scores
from fedtab.report.tables.table import write_table
from tests.report.reading import column, read_csv, texts
from tests.report.studies import CLASSIFICATION, COSTS, REGRESSION, fail, finish, grid, select, skip


def score(root, runs, metric, values, **fields):
    """values: for each model, one per seed."""
    data = CLASSIFICATION if metric == "accuracy" else REGRESSION
    for key in runs:
        if key.model in values:
            finish(root, key, data=data, scores={metric: values[key.model][key.seed]}, **fields)


def bold(table):
    return [
        [name for name, c in zip(table.header, row, strict=True) if c.bold] for row in table.rows
    ]


def test_the_highest_accuracy_and_the_lowest_error_win(tmp_path):
    score(tmp_path, grid(["a"]), "accuracy", {"mlp": [0.7, 0.8], "gbdt": [0.9, 0.9]})
    score(tmp_path, grid(["b"]), "mse", {"mlp": [1, 3], "gbdt": [4, 4]})
    score(tmp_path, grid(["c"]), "mse", {"mlp": [3e9, 3e9], "gbdt": [2.5e9, 2.5e9]})
    table = scores.build(select(tmp_path, grid("abc")), "Scores")

    assert table.header == ["Data set", "Score", "F-MLP", "F-GBDT"]
    # Two values d apart have a sample deviation of d / sqrt(2).
    assert texts(column(table, "F-MLP")) == ["75.00 ± 7.07", "2.000 ± 1.414", "3.000 ± 0.000"]
    assert texts(column(table, "Score")) == ["Accuracy (%) ↑", "MSE ↓", "MSE (×10⁹) ↓"]
    assert bold(table) == [["F-GBDT"], ["F-MLP"], ["F-GBDT"]]
    assert texts(table.footer[0]) == ["# best", "", "1", "2"]
    assert "For the whole table: partition iid, 2 clients." in table.notes


@given(st.lists(st.floats(1e-12, 1e15), min_size=6, max_size=6))
def test_the_csv_agrees_with_numpy(tmp_path_factory, errors):
    root, runs = tmp_path_factory.mktemp("study"), grid(seeds=range(3))
    values = {"mlp": errors[:3], "gbdt": errors[3:]}
    score(root, runs, "mse", values)
    write_table(scores.build(select(root, runs), "Scores"), root / "scores")
    rows = read_csv(root / "scores.csv")

    assert [row["model"] for row in rows] == list(values)
    for row in rows:
        mean, deviation = np.mean(values[row["model"]]), np.std(values[row["model"]], ddof=1)
        assert float(row["mean"]) == pytest.approx(mean, rel=1e-12, abs=0)
        assert float(row["deviation"]) == pytest.approx(deviation, abs=1e-12 * mean)
    assert min(rows, key=lambda row: float(row["mean"]))["best"] == "true"


def test_means_that_print_alike_share_the_win(tmp_path):
    runs = grid(models=["rf", "gbdt", "xgb"], seeds=[0])
    score(tmp_path, runs, "accuracy", {"rf": [0.8999], "gbdt": [0.90001], "xgb": [0.90002]})
    table = scores.build(select(tmp_path, runs), "")
    assert texts(table.rows[0])[2:] == ["89.99", "90.00", "90.00"]
    assert bold(table) == [["F-GBDT", "F-XGB"]]


def test_gaps_are_marked_and_cannot_win(tmp_path):
    runs = grid(models=["mlp", "resnet", "tabnet", "rf", "gbdt", "xgb"])
    keys = {(key.model, key.seed): key for key in runs}
    score(tmp_path, runs, "accuracy", {"gbdt": [0.6, 0.6], "xgb": [0.5, 0.5]})
    finish(tmp_path, keys["mlp", 0], scores={"accuracy": 0.9})
    finish(tmp_path, keys["mlp", 1], scores={"accuracy": 0.1}, status="diverged")
    fail(tmp_path, keys["resnet", 0])
    for seed in (0, 1):
        skip(tmp_path, keys["tabnet", seed], "Too few sites.")
    table = scores.build(select(tmp_path, runs), "")

    assert [(cell.text, cell.mark) for cell in table.rows[0][2:6]] == [
        ("90.00", "(1/2, diverged)"),
        ("", "failed, not run"),
        ("", "skipped"),
        ("", "not run"),
    ]
    assert bold(table) == [["F-GBDT"]]
    assert "Of 12 runs: 1 diverged, 2 skipped, 1 failed, 3 not run." in table.notes[-1]
    assert "Too few sites" in table.notes[-1]


def test_personal_scores_are_not_ranked_against_global_ones(tmp_path):
    runs = grid(models=["mlp", "rf", "gbdt"], seeds=[0])
    score(tmp_path, runs, "accuracy", {"mlp": [0.99]}, scope="personal")
    score(tmp_path, runs, "accuracy", {"rf": [0.6], "gbdt": [0.7]})
    table = scores.build(select(tmp_path, runs), "")
    assert texts(column(table, "F-MLP (personal)")) == ["99.00"]
    assert bold(table) == [["F-GBDT"]]


def test_rows_of_several_grids_are_ordered_and_unplanned_cells_are_empty(tmp_path):
    first = grid(partitions=["natural", "iid"], clients=[10], models=["mlp"])
    second = grid(partitions=["natural"], clients=["sites", 3], models=["gbdt"])
    table = scores.build(select(tmp_path, first, second), "")
    assert [texts(row[:2]) for row in table.rows] == [
        *(["natural", "3"], ["natural", "10"], ["natural", "sites"], ["iid", "10"])
    ]
    assert [cell.mark for cell in column(table, "F-MLP")] == ["", "not run", "", "not run"]


def test_dropped_rows_are_marked_and_counted(tmp_path):
    runs = grid(partitions=["labels-1", "iid"])
    for key in runs:
        dropped = 1500 if key.partition == "labels-1" else 0
        finish(tmp_path, key, data=replace(CLASSIFICATION, dropped_rows=dropped))
    table = scores.build(select(tmp_path, runs), "")
    assert texts(column(table, "Partition")) == ["labels-1 †", "iid"]
    assert any("1,500 (a, labels-1, 2 clients)" in note for note in table.notes)


def test_r2_leaves_out_classification_and_keeps_unfinished_sets_as_gaps(tmp_path):
    score(tmp_path, grid(["a"]), "accuracy", {"mlp": [1, 1], "gbdt": [1, 1]})
    score(tmp_path, grid(["b"]), "r2", {"mlp": [-2, -2], "gbdt": [0.5, 0.5]})
    table = r2.build(select(tmp_path, grid("abc")), "")
    assert texts(column(table, "Data set")) == ["b", "c"]
    assert texts(column(table, "F-MLP")) == ["−200.00 ± 0.00", ""]
    assert bold(table) == [["F-GBDT"], []]


def test_datasets_gives_size_credit_and_licence(tmp_path):
    data = replace(REGRESSION, train_rows=12_345)
    finish(tmp_path, next(iter(grid())), data=data)
    credits = {"a": ["Nash et al.", "CC BY 4.0"]}
    known, unknown = datasets.build(select(tmp_path, grid("ab")), "", credits).rows
    assert "|".join(texts(known)) == "a|regression|12,345|80|200|5||Nash et al.|CC BY 4.0"
    assert (unknown[0].text, unknown[1].mark) == ("b", "not run")


def test_costs_are_means_and_say_which_bytes_are_computed(tmp_path):
    runs = grid(models=["gbdt", "xgb"])
    for key in runs:
        details = {"ranks": 2, "bytes_computed": True} if key.model == "xgb" else {}
        spent = COSTS | {"train_seconds": 1 + key.seed, "bytes_up": 999_900}
        finish(tmp_path, key, costs=spent, details=details)
    table = costs.build(select(tmp_path, runs), "")

    assert "|".join(texts(table.rows[1])) == "a|F-XGB|3|2|1.50|200|1.00 MB|3.40 MB|2"
    assert [cell.mark for cell in column(table, "Sent up")] == ["", "(computed)"]
    assert any("computed, not counted" in note for note in table.notes)
    assert [(row["bytes_up"], row["bytes_computed"]) for row in table.csv_rows] == [
        *((999_900, False), (999_900, True))
    ]


@pytest.mark.parametrize("module", [datasets, scores, r2, costs])
def test_a_study_without_results_gives_a_table_of_gaps(tmp_path, module):
    write_table(module.build(select(tmp_path, grid()), "Title"), tmp_path / "beta-0.5")
    for kind in ("md", "tex", "html"):
        assert "not run" in (tmp_path / f"beta-0.5.{kind}").read_text(encoding="utf-8")
    assert read_csv(tmp_path / "beta-0.5.csv")[0]["dataset"] == "a"
