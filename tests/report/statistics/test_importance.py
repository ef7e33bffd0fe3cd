import csv
from dataclasses import replace

import numpy as np
import pytest

from fedtab.report.figures.importance import draw
from fedtab.report.statistics.importance import read_importances
from fedtab.report.tables.importance import build
from fedtab.report.tables.table import write_table
from fedtab.runs.explanations import Explanation, write_explanations
from fedtab.settings.figures import FigureSettings
from tests.report.reading import assert_fits_a_phone
from tests.report.studies import ODD_NAMES, finish_all, grid

COLUMNS = ["a", "=1+1", "$x$"]


def study_with(root, importances, columns=COLUMNS, models=("mlp", "gbdt"), **fields):
    """importances: by model and seed."""
    selection = finish_all(root, grid(models=models))
    explanations = [
        replace(Explanation(run.key.folder, run.record.stamp, columns, found), **fields)
        for run in selection.runs
        if (found := importances.get((run.key.model, run.key.seed))) is not None
    ]
    write_explanations(root / "explanations" / "a" / "nets.json", explanations)
    return selection


@pytest.fixture
def selection(tmp_path):
    importances = {
        ("mlp", 0): {"permutation": [0.1, 0.2, 0.0]},
        ("mlp", 1): {"permutation": [0.1, 0.4, -0.02]},
        ("gbdt", 0): {"permutation": [0.2, 0.1, 0.0], "gain": [0.75, 0.25, 0.0]},
    }
    return study_with(tmp_path, importances)


def test_the_table_lists_means_over_the_explained_seeds(selection, tmp_path):
    table = build(selection, "Importance")
    assert [[cell.text for cell in row] for row in table.rows] == [
        ["Permutation", "F-MLP", "=1+1 (30.0), a (10.0)"],
        ["Permutation", "F-GBDT", "a (20.0), =1+1 (10.0)"],
        ["Split gain", "F-GBDT", "a (75.0), =1+1 (25.0)"],
    ]
    assert "From 1 seed with partition iid, 2 clients (F-GBDT)." in table.notes
    write_table(table, tmp_path / "importance")
    rows = list(csv.DictReader((tmp_path / "importance.csv").read_text().splitlines()))
    assert (len(rows), rows[1]["column"], rows[1]["seeds"]) == (9, "'=1+1", "2")
    assert float(rows[1]["deviation"]) == pytest.approx(np.sqrt(0.02))


def test_the_figure_puts_each_mean_in_its_columns_row(selection):
    figure = draw(selection, FigureSettings())
    cells = {(axes, t.get_position()): t.get_text() for axes in figure.axes for t in axes.texts}
    assert [tile.label for tile in figure.tiles.panels] == [
        "Permutation (points)",
        "Split gain (%)",
    ]
    for axes in figure.axes:
        assert [label.get_text() for label in axes.get_yticklabels()] == ["=1+1", "a", "$x$"]
    assert [
        [label.get_text(), *(cells[axes, (x, y)] for y in axes.get_yticks())]
        for axes in figure.axes
        for x, label in zip(axes.get_xticks(), axes.get_xticklabels(), strict=True)
    ] == [
        ["F-MLP", "30.0", "10.0", "−1.0"],
        ["F-GBDT", "10.0", "20.0", "0.0"],
        ["F-GBDT", "25.0", "75.0", "0.0"],
    ]


def test_few_validation_rows_are_said(tmp_path):
    selection = study_with(tmp_path, {("mlp", 0): {"permutation": [1, 0, 0]}}, valid_rows=74)
    assert "only 74 validation rows" in " ".join(build(selection, "").notes)


def test_what_is_cut_off_is_said(tmp_path):
    models, columns = [f"m{k}" for k in range(14)], [*ODD_NAMES, *map(str, range(777))]
    importances = {(model, 0): {"permutation": [*np.linspace(1, 0, 784)]} for model in models}
    figure = draw(study_with(tmp_path, importances, columns, models), FigureSettings())
    notes = " ".join(figure.texts[1].get_text().split())
    assert "15 of 784 columns" in notes
    assert "12 of 14 models" in notes
    assert_fits_a_phone(figure)
    narrow = draw(study_with(tmp_path, importances, columns, models), FigureSettings(width=3.6))
    assert (narrow.tiles.columns, [len(a.get_xticks()) for a in narrow.axes]) == (1, [4, 4, 4])


def test_the_explanation_of_an_earlier_training_is_ignored(tmp_path):
    selection = study_with(tmp_path, {("mlp", 0): {"gain": [1, 0, 0]}}, stamp={"spec": "old"})
    assert read_importances(selection, "a").values == {}


def test_a_model_without_importances_is_named_with_the_reason(tmp_path):
    selection = study_with(tmp_path, {("mlp", 0): {}}, reason="it diverged")
    table = build(selection, "Importance")
    write_table(table, tmp_path / "importance")
    assert table.notes[1:] == [
        "No permutation importance (F-MLP): it diverged.",
        "No permutation importance (F-GBDT): it has not been explained yet.",
    ]
    assert "it diverged" in draw(selection, FigureSettings()).texts[1].get_text()
