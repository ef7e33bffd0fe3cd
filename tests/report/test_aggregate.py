import subprocess
import sys

import pytest

from fedtab.errors import FedtabError
from fedtab.registry import FIGURES, TABLES
from fedtab.report.aggregate import write_metrics
from tests.report.reading import read_csv
from tests.report.studies import fail, finish, grid, on_clients, select, skip


def metrics(root, *grids):
    write_metrics(select(root, *grids), root / "metrics.csv")
    return read_csv(root / "metrics.csv")


def test_every_planned_run_has_a_row_with_its_status(tmp_path):
    runs = grid(models=["xgb"], seeds=range(5))
    ok, diverged, skipped, failed, _ = runs
    finish(tmp_path, ok, scores={"accuracy": 1 / 3}, details={"ranks": 2, "bytes_computed": True})
    finish(tmp_path, diverged, status="diverged", reason="Not finite", details={"device": "cpu"})
    skip(tmp_path, skipped, "Too few sites")
    fail(tmp_path, failed, "Out of\nmemory")
    rows = metrics(tmp_path, runs, runs)

    assert [row["status"] for row in rows] == ["ok", "diverged", "skipped", "failed", "missing"]
    assert [row["reason"] for row in rows] == [
        "",
        "Not finite",
        "Too few sites",
        "Out of memory",
        "",
    ]
    assert [row["accuracy"] for row in rows] == [repr(1 / 3), "0.8", "", "", ""]
    assert [row["bytes_computed"] for row in rows] == ["true", "false", "", "", ""]
    assert (rows[0]["ranks"], rows[0]["mse"], rows[1]["device"]) == ("2", "", "cpu")
    assert ",".join(rows[0]).startswith(
        "dataset,partition,clients,model,seed,status,scope,accuracy,auc,mse,r2,rounds,best_round,"
        "train_seconds,peak_mb,bytes_up,bytes_down,"
    )


def test_the_worst_client_has_the_lowest_accuracy_or_the_highest_error(tmp_path):
    runs = grid("abc", models=["mlp"], seeds=[0])
    accuracies, errors, neither = runs
    finish(tmp_path, accuracies, **on_clients(0.5, 1.0))
    finish(tmp_path, errors, **on_clients(2, 6, metric="mse"))
    finish(tmp_path, neither)
    columns = ("client_weighted", "client_mean", "client_worst")
    assert [[row[name] for name in columns] for row in metrics(tmp_path, runs)] == [
        *(["0.875", "0.75", "0.5"], ["5.0", "4.0", "6"], ["", "", ""])
    ]


def test_a_record_outranks_an_earlier_failure(tmp_path):
    runs = grid(models=["mlp"], seeds=[0])
    fail(tmp_path, *runs)
    finish(tmp_path, *runs)
    assert metrics(tmp_path, runs)[0]["status"] == "ok"


def test_text_is_no_formula_and_a_negative_number_stays_a_number(tmp_path):
    runs = grid(models=["=1+1"], seeds=[0])
    finish(tmp_path, *runs, scores={"r2": -0.5}, reason="\t@SUM(A1)")
    [row] = metrics(tmp_path, runs)
    assert (row["model"], row["reason"], row["r2"]) == ("'=1+1", "'@SUM(A1)", "-0.5")


def test_a_damaged_record_is_named(tmp_path):
    runs = grid(models=["mlp"], seeds=[0])
    finish(tmp_path, *runs)
    next(tmp_path.rglob("record.json")).write_text("{")
    with pytest.raises(FedtabError, match=r"mlp/0/record\.json is damaged"):
        metrics(tmp_path, runs)


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        (["fedtab.report.aggregate", "fedtab.report.page.render", *TABLES.values()], "matplotlib"),
        (FIGURES.values(), "matplotlib.pyplot"),
    ],
)
def test_jobs_import_only_what_they_need(modules, unwanted, pytestconfig):
    imports = "".join(f"import {module}; " for module in modules)
    command = [sys.executable, "-c", f"{imports}import sys; print(*sys.modules)"]
    loaded = set(subprocess.check_output(command, text=True, cwd=pytestconfig.rootpath).split())
    assert not loaded & {unwanted, "pandas", "torch", "numba", "fedtab.nets", "fedtab.trees"}
