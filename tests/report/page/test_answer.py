import shlex
from dataclasses import replace

import pytest

from fedtab.files import write_json
from fedtab.report.page.answer.best import comparison
from fedtab.report.page.answer.card import card
from fedtab.report.tables.clients import gains, sites
from tests.report.reading import column, texts
from tests.report.studies import finish, grid, method, name_sites, on_clients, select

SITES = {"partitions": ["natural"], "clients": ["sites"]}


def test_the_run_is_chosen_by_validation_among_federated_models_on_the_real_sites(tmp_path):
    # A history's loss is twice its curve, and round 2 is the one that was kept.
    curves = {"flashy": (0, 0.4, 0), "sound": (0.9, 0.3, 0.9)}
    models = [*curves, "centralised", "solo", "fedbn"]
    grids = grid(models=models), grid(models=models, **SITES)
    for key in (*grids[0], *grids[1]):
        curve = [value / (1 + key.seed) for value in curves.get(key.model, (0.01,) * 3)]
        scores = {"accuracy": 0.9 if key.model == "flashy" else 0.6}
        finish(tmp_path, key, curve, scores=scores, **method(key.model))
    answer = card(select(tmp_path, *grids), "a")
    assert shlex.split(answer.command)[2] == f"{tmp_path}/runs/a/natural/sites/sound/0"
    assert answer.verdict == "The federated model to choose is sound."


def test_without_validation_no_run_is_chosen_among_several(tmp_path):
    for key in grid():
        finish(tmp_path, key, (None,) * 3)
    assert not card(select(tmp_path, grid()), "a").command
    assert "/mlp/0" in card(select(tmp_path, grid(models=["mlp"])), "a").command


@pytest.mark.parametrize("name", ["it's", "$(x) `y`; z", "a_b & 50%", "<script>"])
def test_a_name_stays_one_word_of_the_command(tmp_path, name):
    [key] = runs = grid(models=[name], seeds=[0])
    finish(tmp_path, key)
    shell = shlex.shlex(
        card(select(tmp_path, runs), "a").command, posix=True, punctuation_chars=True
    )
    shell.whitespace_split = True
    assert list(shell)[2:] == [str(tmp_path / key.folder), "new.csv", "--output", "scored.csv"]


def two_sites(root):
    """North loses 10, 0 and 20 points; South gains 30, 31 and 29."""
    runs = grid(models=["solo", "mlp", "gbdt"], seeds=range(3), **SITES)
    for key in runs:
        north, south = (0.7, 0.8, 0.6)[key.seed], (0.8, 0.81, 0.79)[key.seed]
        own = on_clients(
            *{"solo": (0.8, 0.5), "mlp": (north, south), "gbdt": (1, 1)}[key.model], rows=(10, 30)
        )
        kind = method(
            "solo" if key.model == "solo" else "", "gbdt" if key.model == "gbdt" else "mlp"
        )
        finish(root, key, scores={"accuracy": {"mlp": 0.7}.get(key.model, 0.9)}, **own, **kind)
        name_sites(root, key, ["North", "South"])
    return select(root, runs)


def test_a_sites_gain_has_its_name_rows_and_interval(tmp_path):
    selection = two_sites(tmp_path)
    table = sites.build(selection, "")
    # South: 4.303 √(1/3 + 1/4) = 3.29 points either way.
    assert [texts(row)[:4] + texts(row)[5:9] for row in table.rows] == [
        ["South", "F-MLP", "+30.00", "+26.71 to +33.29", "420", "30", "50.00", "80.00"],
        ["North", "F-MLP", "−10.00", "−42.86 to +22.86", "300", "10", "80.00", "70.00"],
    ]
    assert [cell.bold for cell in column(table, "Gain")] == [True, False]
    assert gains.build(selection, "").header[-2:] == ["North", "South"]


def test_older_records_are_compared_on_each_clients_rows(tmp_path):
    answer = card(two_sites(tmp_path), "a")
    assert [number.value for number in answer.numbers] == ["77.50%", "57.50%", "+20.00"]
    assert "all test rows together, as in most tables, its accuracy is 70.00%" in answer.basis
    assert "“North”, with 300 training rows, loses 10.00 points" in answer.topics["For whom"]
    assert "The gain is clear for “South”." in answer.topics["For whom"]
    assert answer.topics["Pooling"].startswith("Not known: add a model with “algorithm: central")


def test_clients_without_the_headline_are_compared_by_accuracy(tmp_path):
    selection = replace(two_sites(tmp_path), headlines={"classification": "auc"})
    assert {row["metric"] for row in sites.build(selection, "").csv_rows} == {"accuracy"}


def test_tuning_budgets_and_warnings_about_the_data_are_told(tmp_path):
    details = {
        "mlp": {"tuning": {"budget": 20}},
        "gbdt": {"privacy": {"epsilon": 0.5, "delta": 1e-5, "public": ["the columns"]}},
    }
    for key in grid():
        finish(tmp_path, key, details=details[key.model])
    write_json(tmp_path / "data/a/manifest.json", {"origin": {"warnings": ["Dropped 3 rows."]}})
    answer = card(select(tmp_path, grid()), "a")
    topics = comparison(select(tmp_path, grid()), "a")
    assert "Its settings were tuned with 20 trials" in answer.topics["The model"]
    assert answer.topics["Privacy"] == "F-MLP has no differential privacy."
    assert "F-GBDT untuned" in topics["Tuning"]
    assert "ε = 0.5 and δ = 1e-05 for F-GBDT" in topics["Privacy"]
    assert "their privacy differs" in topics["Privacy"]
    private = select(tmp_path, grid(models=["gbdt"]))
    assert "differs" not in comparison(private, "a")["Privacy"]
    assert "ε = 0.5 and δ = 1e-05" in card(private, "a").topics["Privacy"]
    assert answer.warnings == ["Dropped 3 rows."]
    assert "untuned" not in comparison(select(tmp_path, grid(models=["mlp"])), "a")["Tuning"]
