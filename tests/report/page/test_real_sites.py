"""What the report says of runs whose rows were at real sites."""

import shlex
from dataclasses import replace

import numpy as np
import pytest

from fedtab.report.figures import decision
from fedtab.report.page.answer.card import card
from fedtab.report.tables.costs import costs
from fedtab.report.tables.recommended import subgroups
from fedtab.runs.folder import CALIBRATION, SUBGROUPS, checksums
from fedtab.runs.summaries.distribution import Distribution, write_distribution
from fedtab.runs.summaries.subgroups import Subgroup, write_subgroups
from fedtab.settings.figures import FigureSettings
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


def test_thresholds_curves_and_subgroups_need_no_predictions(tmp_path):
    [key] = runs = grid(partitions=["natural"], clients=["sites"], models=["mlp"], seeds=[0])
    rows, folder = np.array([[900, 50, 10], [4, 6, 30]]), tmp_path / key.folder
    counts = Distribution(np.array([0.01, 0.3, 0.8]), rows, rows, rows)
    write_distribution(folder / CALIBRATION, counts)
    groups = Subgroup("sex", "f", (0, 0), 1000, {}, counts), Subgroup("sex", "x", (0, 1))
    write_subgroups(folder / SUBGROUPS, groups)
    finish(tmp_path, key, details={"transport": "sites"}, files=checksums(folder))
    selection = select(tmp_path, runs)
    asked = replace(selection, thresholds={"a": {"rule": 0.2, "names_positive": True}})

    flags = card(asked, "a").topics["What it flags"]
    assert "Of 1,000 cases, 40 are “yes”. It catches 36 of them and misses 4." in flags
    assert "Of the other 960, it falsely flags 60." in flags
    assert "It catches 30 of them" in card(selection, "a").topics["What it flags"]
    shown, hidden = subgroups.build(asked, "").rows
    assert shown[3].text.startswith("90 (")
    assert (hidden[0].mark, {cell.text for cell in hidden[1:]}) == ("hidden", {""})
    roc, _, benefit = decision.draw(asked, FigureSettings()).axes
    assert roc.lines[-1].get_xydata()[0] == pytest.approx([6.25, 90])
    assert benefit.lines[-1].get_xydata()[0] == pytest.approx([20, 36 - 60 / 4])
