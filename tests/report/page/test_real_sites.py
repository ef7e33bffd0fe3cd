"""What the report says of runs whose rows were at real sites."""

import shlex

import pytest

from fedtab.report.page.answer.card import card
from fedtab.report.tables.costs import costs
from tests.report.studies import finish, grid, method, select


def study(root, algorithm="fedavg", partition="natural", transport="sites"):
    [key] = runs = grid(partitions=[partition], clients=["sites"], models=["mlp"], seeds=[0])
    finish(root, key, details={"transport": transport} if transport else {}, **method(algorithm))
    return select(root, runs), str(root / key.folder)


@pytest.mark.parametrize("transport", ["sites", None])
def test_only_times_at_real_sites_include_the_network(tmp_path, transport):
    selection, _ = study(tmp_path, transport=transport)
    is_real = transport == "sites"
    word = "with" if is_real else "without"
    assert f"1.50 s, {word} network delays." in card(selection, "a").topics["Cost"]
    notes = " ".join(costs.build(selection, "Costs").notes)
    assert ("Training time includes the messages' way" in notes) == is_real
    assert ("simulation" in notes) != is_real


def test_real_sites_are_told_to_add_solo_but_not_to_pool(tmp_path):
    topics = card(study(tmp_path)[0], "a").topics
    assert topics["Pooling"] == "Not known, because real sites do not pool their rows."
    assert "add a model with “algorithm: solo”" in topics["Training alone"]
    simulated = card(study(tmp_path, transport=None)[0], "a").topics
    assert "add a model with “algorithm: centralised”" in simulated["Pooling"]


def test_the_coordinator_predicts_with_a_global_model(tmp_path):
    selection, folder = study(tmp_path)
    answer = card(selection, "a")
    assert answer.advice.endswith("run this in the folder that holds results/:")
    assert shlex.split(answer.command)[2:] == [folder, "new.csv", "--output", "scored.csv"]


def test_a_personal_model_predicts_in_its_sites_folder(tmp_path):
    answer = card(study(tmp_path / "live", "fedbn")[0], "a")
    assert answer.advice.endswith(
        "Each site has its own model. To score new rows, it runs this in the folder that holds "
        "its policy.yaml:"
    )
    assert answer.command == "fedtab predict runs/live/a/mlp/0 new.csv --output scored.csv"
    selection, folder = study(tmp_path / "rehearsal", "fedbn", transport=None)
    simulated = card(selection, "a")
    assert "the new file must give each row's site" in simulated.advice
    assert shlex.split(simulated.command)[2] == folder


def test_parties_predict_without_a_file_at_the_coordinator(tmp_path):
    selection, folder = study(tmp_path, partition="vertical")
    answer = card(selection, "a")
    assert "each party adds “--new-rows FILE” to its “fedtab join”" in answer.advice
    assert shlex.split(answer.command) == ["fedtab", "predict", folder]
