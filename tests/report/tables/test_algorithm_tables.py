from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedtab.report.products import make
from fedtab.report.tables.clients import gains, per_client
from fedtab.report.tables.costs import costs, to_target
from fedtab.report.tables.models import auc, scores
from fedtab.report.tables.table import write_table
from tests.report.reading import column, read_csv, texts
from tests.report.studies import REGRESSION, fail, finish, grid, method, on_clients, select


def rows_of(table):
    """Each row's cells by heading, by the row's model."""
    named = [dict(zip(table.header, row, strict=True)) for row in table.rows]
    return {row["Model"].text: row for row in named}


def shown(row, *headings):
    return [f"{row[heading].text} {row[heading].mark}".strip() for heading in headings]


def test_many_models_become_rows_and_only_federated_global_ones_are_ranked(tmp_path):
    names = ["solo", "centralised", *"abcdefg"]
    runs = grid(partitions=["iid", "labels-1"], models=names, seeds=[0])
    for key in runs:
        accuracy = 0.9 - names.index(key.model) / 10 - (key.partition == "iid") / 100
        finish(tmp_path, key, scores={"accuracy": accuracy}, **method(key.model))
    table = scores.build(select(tmp_path, runs), "")

    assert table.header == ["Model", "iid", "labels-1", "# best"]
    assert [texts(table.rows[n]) for n in (1, 2, -1)] == [
        ["centralised", "79.00", "80.00", ""],
        ["a", "69.00", "70.00", "2"],
        ["solo (personal)", "89.00", "90.00", ""],
    ]
    assert [row[0].text for row in table.rows if row[1].bold] == ["a"]
    write_table(table, tmp_path / "table")
    assert '"apart"><td class="word">solo' in (tmp_path / "table.html").read_text("utf-8")
    assert "\\addlinespace\nsolo" in (tmp_path / "table.tex").read_text("utf-8")


def test_auc_leaves_out_regression(tmp_path):
    for key in grid("a"):
        finish(tmp_path, key, scores={"accuracy": 0.1, "auc": 0.9 if key.model == "mlp" else 0.8})
    for key in grid("b"):
        finish(tmp_path, key, data=REGRESSION, scores={"mse": 1})
    [row] = auc.build(select(tmp_path, grid("ab")), "").rows
    assert texts(row) == ["a", "AUC (%) ↑", "90.00 ± 0.00", "80.00 ± 0.00"]


@pytest.mark.parametrize("module", [scores, costs, per_client, gains, to_target])
def test_variants_and_unusual_partitions_are_marked(tmp_path, module):
    runs = grid(partitions=["iid", "odd"], models=["solo", "fednova"], seeds=[0])
    for key in runs:
        details = {"variant": "Uses Adam."} if key.model == "fednova" else {}
        details |= {"partition_note": "Topped up."} if key.partition == "odd" else {}
        finish(tmp_path, key, details=details, **method(key.model), **on_clients(1, 1))
    table = module.build(select(tmp_path, runs), "")

    words = {*table.header, *(cell.text for row in table.rows for cell in row)}
    assert {word for word in words if word.endswith(("‡", "§"))} == {"fednova ‡", "odd §"}
    assert "‡ Not the published method (fednova): Uses Adam." in table.notes
    assert "§ Not the usual partition (a, odd, 2 clients): Topped up." in table.notes
    assert ("Uses Adam.", "Topped up.") in {
        (row["variant"], row["partition_note"]) for row in table.csv_rows
    }


@pytest.mark.parametrize("module", [auc, per_client, gains, to_target])
def test_a_study_without_results_says_so(tmp_path, module):
    write_table(module.build(select(tmp_path, grid()), "Title"), tmp_path / "table")
    assert "4 not run" in (tmp_path / "table.md").read_text("utf-8")


def test_per_client_ranks_each_column_among_global_models(tmp_path):
    results = {"fedbn": (1, 1), "uneven": (0.4, 1), "even": (0.75, 0.75)}
    runs = grid(models=results, seeds=[0])
    for key in runs:
        finish(tmp_path, key, **method(key.model), **on_clients(*results[key.model]))
    table = per_client.build(select(tmp_path, runs), "")

    assert texts(column(table, "Model")) == ["uneven", "even", "fedbn (personal)"]
    assert texts(table.rows[0])[-4:] == ["85.00", "70.00", "40.00", "10"]
    assert [texts(c for c in row if c.bold) for row in table.rows] == [["85.00"], ["75.00"] * 2, []]
    assert table.breaks == {2}


@settings(max_examples=20)
@given(st.lists(st.tuples(st.floats(0.01, 1e6), st.integers(1, 1000)), min_size=1, max_size=8))
def test_per_client_agrees_with_numpy(tmp_path_factory, clients):
    root, runs = tmp_path_factory.mktemp("study"), grid(models=["mlp"], seeds=[0])
    errors, rows = zip(*clients, strict=True)
    finish(root, *runs, **on_clients(*errors, rows=[*rows, 0], metric="mse"))
    [row] = per_client.build(select(root, runs), "").csv_rows
    assert [row["client_weighted"], row["client_mean"], row["client_worst"]] == pytest.approx(
        [np.average(errors, weights=rows), np.mean(errors), np.max(errors)]
    )


def test_gains_are_paired_by_seed_and_model_type(tmp_path):
    runs = grid(models=["gbdt-solo", "solo", "mlp", "rf"], seeds=range(3))
    results = {"solo": [(0.5, 0.5), (0.9, 0.7)], "mlp": [(0.7, 0.5), (0.8, 1.0), (0, 0)]}
    for key in runs:
        if key.model not in results:
            kind = method("solo", "gbdt") if "solo" in key.model else method("histogram", "rf")
            finish(tmp_path, key, **kind, **on_clients(0, 0))
        elif key.seed < len(results[key.model]):
            kind = method("fedavg" if key.model == "mlp" else "solo")
            finish(tmp_path, key, **kind, **on_clients(*results[key.model][key.seed]))
        else:
            fail(tmp_path, key)
    table = gains.build(select(tmp_path, runs), "")
    rows = rows_of(table)

    clients = ("Client 0", "Client 1", "Client 2")
    assert shown(rows["Against solo"], *clients) == ["10 rows", "30 rows", "0 rows"]
    assert shown(rows["F-MLP"], "Model", *gains.HEADINGS, *clients) == [
        *("F-MLP (2/3, no SOLO score)", "+10.00 ± 0.00", "50%", "25%", "−5.00", "+25.00"),
        *("+5.00", "+15.00", ""),
    ]
    assert [row["gain"] for row in table.csv_rows] == pytest.approx([0.2, 0, -0.1, 0.3])
    assert any(note.startswith("Left out") and "F-RF" in note for note in table.notes)


@pytest.mark.parametrize("partitions", [["iid"], ["vertical"], ["iid", "vertical"]])
def test_only_a_horizontal_solo_is_called_personal(tmp_path, partitions):
    runs = grid(partitions=partitions, models=["solo", "gbdt"], seeds=[0])
    for key in runs:
        kind = method("histogram" if key.model == "gbdt" else "solo", "gbdt")
        kind |= {"scope": "global"} if key.partition == "vertical" else {}
        finish(tmp_path, key, **kind, **on_clients(1, rows=(40, 0)))
    notes = " ".join(gains.build(select(tmp_path, runs), "").notes)
    assert ("personal" in notes) == ("iid" in partitions)
    assert ("label holder" in notes) == ("vertical" in partitions)


def test_a_lower_error_is_a_gain_and_many_clients_are_in_the_csv_only(tmp_path):
    runs = grid(clients=[100], models=["solo", "fedbn"], seeds=[0])
    for key, error in zip(runs, (5, 3), strict=True):
        clients = on_clients(*[error] * 100, rows=range(1, 101), metric="mse")
        finish(tmp_path, key, **method(key.model), **clients)
    table = gains.build(select(tmp_path, runs), "")
    assert table.header == ["Data set", "Model", *gains.HEADINGS]
    assert [shown(row, "Mean gain") for row in rows_of(table).values()] == [
        *(["fall in MSE"], ["+2.000"])
    ]
    assert [(row["test_rows"], row["gain"]) for row in table.csv_rows] == [
        (rows, 2) for rows in range(1, 101)
    ]


def test_the_target_is_fedavgs_best_on_the_same_seed(tmp_path):
    curves = {
        "fedavg": ([0.1, 0.2, 0.3, 0.6, 0.5], [0.1, 0.8, 0.8]),
        "scaffold": ([0.5, 0.6 - 1e-15, 0.9], [0.9]),
        "moon": ([0.7], [0.7]),
        "fedprox": ([0.5], [0.7]),
        "solo": ([1.0], [1.0]),
        "histogram": ([0.2, 0.3], [0.2, 0.3]),
    }
    runs = grid(models=[*curves, "lonely"])
    for key in runs:
        kind = {"histogram": "gbdt", "lonely": "resnet"}.get(key.model, "mlp")
        sent = {"scaffold": 1000, "solo": 0}.get(key.model, 500)
        curve = curves.get(key.model, ([0.5], [0.5]))[key.seed]
        finish(tmp_path, key, curve, sent, **method(key.model, kind))
    rows = rows_of(to_target.build(select(tmp_path, runs), ""))

    assert {name: shown(row, *to_target.HEADINGS) for name, row in rows.items()} == {
        "fedavg": ["70.00", "70.00", "3", "1.0×", "3.00 kB", "1.0×"],
        "scaffold": ["70.00", "90.00", "1.5", "2.0×", "3.00 kB", "1.0×"],
        "moon": ["70.00", "70.00", "1 (1/2 reached)", "4.0×", "1.00 kB", "4.0×"],
        "fedprox": ["70.00", "60.00", "never reached", "", "", ""],
        "histogram": ["30.00", "30.00", "2", "1.0×", "2.00 kB", "1.0×"],
        "lonely": ["no baseline", "50.00", "", "", "", ""],
        "solo (personal)": ["no baseline", "100.00", "", "", "", ""],
    }


def test_the_baseline_is_the_fedavg_model_with_the_closest_settings(tmp_path):
    runs = grid(models=["fedavg-1", "fedavg-5", "fednova-5", "fednova-1"], seeds=[0])
    for key in runs:
        algorithm, epochs = key.model.split("-")
        finish(tmp_path, key, **method(algorithm, local_epochs=int(epochs)))
    table = to_target.build(select(tmp_path, runs), "")
    assert texts(column(table, "Baseline")) == ["fedavg-1", "fedavg-5", "fedavg-5", "fedavg-1"]


def test_a_spec_can_set_the_target_and_an_error_must_fall_to_it(tmp_path):
    runs = grid(models=["fedavg", "moon"], seeds=[0])
    for key, curve in zip(runs, ([9, 7, 4, 1], [9, 5, 6]), strict=True):
        finish(tmp_path, key, curve, data=REGRESSION, **method(key.model))
    models = {name: {"label": name, "colour": 7} for name in runs.models}
    spec = {
        "modules": [to_target.__name__, "fedtab.report.tables.table"],
        "selection": {"grids": [asdict(runs)], "models": models},
        "title": "To target",
        "options": {"target": 5},
    }
    make(spec, tmp_path, tmp_path / "table.md")
    rows = read_csv(tmp_path / "table.csv")
    assert [(row["best"], row["rounds"], row["bytes_speedup"]) for row in rows] == [
        *(("1.0", "3.0", "1.0"), ("5.0", "2.0", "1.5"))
    ]
