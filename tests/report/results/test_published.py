import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fedtab.data.schema import Column, Rows, Schema
from fedtab.layout import PRESETS
from fedtab.metrics import score
from fedtab.report.figures import published as figure
from fedtab.report.results.published_cells import publication
from fedtab.report.tables.published import benchmark, fedtree
from fedtab.runs.grid import RunKey, runs_of
from fedtab.runs.predictions import write_predictions
from fedtab.settings.figures import FigureSettings
from fedtab.study.published import published_figures, published_tables
from fedtab.study.study import load_study, read_study
from tests.report.reading import column, texts
from tests.report.studies import CLASSIFICATION, COSTS, REGRESSION, fail, finish, select


def study_of(root, names, chosen, partitions=("iid",), clients=(10,), seeds=(0,), **more):
    axes = {"datasets": names, "models": chosen, "partitions": partitions, "clients": clients}
    content = {"name": "s", "seeds": seeds, "experiments": [axes], **more}
    return load_study(content, [Path(root) / "study.yaml"])


def table_of(root, study, name="published"):
    ((kind, grids, settings),) = [t[1:] for t in published_tables(study) if t[0] == name]
    module = {"published": benchmark, "fedtree": fedtree}[kind]
    return module.build(select(root, *grids), "", **json.loads(json.dumps(settings["options"])))


def finish_regression(root, key, truth, predicted):
    finish(root, key, data=REGRESSION, scores=score(truth, predicted))
    test = Rows(np.zeros((len(truth), 1), np.float32), truth, np.arange(len(truth)))
    write_predictions(root / key.folder, Schema((Column("x"),), "y", ()), test, predicted)


def test_the_paper_preset_has_a_run_for_each_of_the_257_cells():
    cells = publication("benchmark").cells
    assert Counter(cell.table for cell in cells) == {"III": 56, "IV": 16, "V": 90, "VI": 95}
    ((_, grids, options),) = published_figures(read_study(PRESETS["paper"]))
    kinds = options["overlap"]["kinds"]
    assert {(*key[:3], *kinds[key.model]) for key in runs_of(grids)} == {c.setup for c in cells}


def test_only_plain_models_on_the_papers_divisions_overlap(tmp_path):
    models = {
        "deep": {"type": "gbdt", "depth": 9},
        "prox": {"type": "mlp", "algorithm": "fedprox"},
        "private": {"type": "gbdt", "epsilon": 1},
        "swept": {"type": "gbdt", "sweep": {"depth": [2, 3]}},
        "odd": {"type": "gbdt", "per_dataset": {"adult": {"epsilon": 1}}},
    }
    chosen = ["mlp", "linear", *models]
    axes = (["adult", "digits"], chosen, ["iid", "dirichlet-0.1"], [10, 3])
    ((_, grids, _),) = published_figures(study_of(tmp_path, *axes, models=models))
    assert runs_of(grids) == [("adult", "iid", 10, model, 0) for model in ("mlp", "deep")]


@pytest.mark.parametrize(
    ("name", "changes"), [("digits", {}), ("adult", {"target": "sex"})], ids=["other", "changed"]
)
def test_another_problem_gets_no_table_and_no_figure(tmp_path, name, changes):
    study = study_of(tmp_path, [name], ["gbdt"], clients=[2, 10], datasets={name: changes})
    assert [*published_tables(study), *published_figures(study)] == []


def test_a_sample_and_a_replaced_file_are_named(tmp_path):
    (tmp_path / "own.csv").write_text("x\n")
    changes = {"heart": {"path": "own.csv"}, "adult": {"rows": 5000}}
    study = study_of(tmp_path, ["adult", "heart", "agaricus"], ["gbdt"], datasets=changes)
    table = table_of(tmp_path, study)
    assert texts(column(table, "Data set")) == ["adult ¶", "agaricus", "heart ¶"]
    assert "adult, a sample of at most 5,000 rows; heart, a replaced file" in " ".join(table.notes)


@pytest.mark.parametrize(
    ("accuracy", "test_rows", "verdict"),
    [(0.83, 10_000, "worse"), (0.83, 150, ""), (0.84, 10**6, ""), (0.88, 10_000, "better")],
)
def test_a_mark_needs_two_points_and_more_than_the_noise(tmp_path, accuracy, test_rows, verdict):
    study = study_of(tmp_path, ["adult"], ["gbdt"], seeds=[0, 1])
    data = replace(CLASSIFICATION, test_rows=test_rows)
    finish(tmp_path, study.runs[0], data=data, scores={"accuracy": accuracy})
    fail(tmp_path, study.runs[1])
    table = table_of(tmp_path, study)
    (row,) = table.csv_rows
    assert row["difference_points"] == pytest.approx(100 * accuracy - 85.77)
    assert (row["verdict"], row["seeds"], row["planned_seeds"]) == (verdict, 1, 2)
    assert column(table, "Difference")[0].mark == verdict
    draws = np.random.default_rng(0).binomial(test_rows, accuracy, 20_000) / test_rows
    assert row["noise_points"] == pytest.approx(196 * draws.std(), rel=0.03)


def test_errors_are_compared_in_points_of_variance_with_the_bootstraps_noise(tmp_path):
    study = study_of(tmp_path, ["abalone"], ["gbdt"])
    rng = np.random.default_rng(0)
    truth = rng.normal(10, 3, 800)
    predicted = 0.6 * truth + 4 + rng.normal(0, 2.4, 800)
    finish_regression(tmp_path, study.runs[0], truth, predicted)
    by_mse, by_r2 = table_of(tmp_path, study).csv_rows
    errors = (predicted - truth) ** 2
    assert by_mse["difference_points"] == pytest.approx(100 * (5.63 - errors.mean()) / truth.var())
    assert by_r2["difference_points"] == pytest.approx(
        100 - 100 * errors.mean() / truth.var() - 46.2
    )
    assert by_mse["verdict"] == by_r2["verdict"] == "worse"
    draws = rng.integers(0, 800, (2000, 800))
    means = errors[draws].mean(axis=1)
    assert by_mse["noise_points"] == pytest.approx(196 * means.std() / truth.var(), rel=0.06)
    ratios = means / truth[draws].var(axis=1)
    assert by_r2["noise_points"] == pytest.approx(196 * ratios.std(), rel=0.06)


def test_the_figure_has_a_point_for_each_score_and_rings_the_worse(tmp_path):
    study = study_of(tmp_path, ["adult", "abalone"], ["gbdt", "xgb"])
    data = replace(CLASSIFICATION, test_rows=10_000)
    for key, accuracy in zip(study.runs, (0.86, 0.80), strict=False):
        finish(tmp_path, key, data=data, scores={"accuracy": accuracy})
    ((_, grids, options),) = published_figures(study)
    accuracy, regression = figure.draw(select(tmp_path, *grids), FigureSettings(), **options).axes
    points = [line.get_xydata()[0] for line in accuracy.lines[:-1]]
    np.testing.assert_allclose(points, [[85.77, 86], [87.5, 80], [87.5, 80]])
    assert [text.get_text() for text in regression.texts] == ["No score."]


def test_the_talks_tables_put_each_of_our_methods_in_its_row(tmp_path):
    models = {
        "secure": {"type": "gbdt", "secure_aggregation": True},
        "paillier": {"type": "gbdt", "encryption": "paillier"},
    }
    axes = (["abalone"], ["gbdt", *models], ["iid", "vertical"], [2])
    study = study_of(tmp_path, *axes, models=models)
    counts = {"messages": 44, "round_trips": 22, "per_node_messages": 124}
    counts |= {"per_node_round_trips": 62, "setup_messages": 4, "setup_round_trips": 2}
    costs = COSTS | counts | {"bytes_up": 7, "bytes_down": 0, "setup_bytes": 7}
    for number, key in enumerate(study.runs, 1):
        settings = {"rounds": 3, "key_bits": 512} if key.model == "paillier" else {"rounds": 50}
        scores = {"mse": (2.8 * number) ** 2}
        finish(tmp_path, key, data=REGRESSION, scores=scores, costs=costs, settings=settings)

    def figures(name):
        rows = table_of(tmp_path, study, f"fedtree-{name}").rows
        return {row[0].text: (row[2].text, row[3].text + row[3].mark) for row in rows}

    assert study.runs[3] == RunKey("abalone", "vertical", 2, "paillier", 0)
    scores, times = figures("scores"), figures("times")
    assert len(scores) == 11
    assert scores["Horizontal FedTree"] == ("0.079", "0.100")
    assert scores["Horizontal FedTree+SA"] == ("0.079", "0.200")
    assert scores["Vertical FedTree+HE"] == ("0.078", "0.400(changed)")
    assert scores["Vertical FEL"] == ("0.266", "")
    assert times["Vertical FedTree+HE"] == ("0.877", "0.500(changed)")
    assert times["Vertical FedTree"] == ("", "0.500")
    assert figures("batching")["Vertical: speed-up"] == ("2.4×", "3.0×")
    notes = " ".join(table_of(tmp_path, study, "fedtree-scores").notes)
    assert "rounds 3, key_bits 512 on abalone (paillier)" in notes
