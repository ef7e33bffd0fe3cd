from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from fedtab.errors import FedtabError
from fedtab.metrics import score
from fedtab.registry import METRICS
from fedtab.report.aggregate import write_metrics
from fedtab.report.figures import calibration, tradeoff
from fedtab.report.results.measures import MEASURES
from fedtab.report.tables.models import all_scores, scores
from fedtab.settings.figures import FigureSettings
from tests.report.reading import read_csv, texts
from tests.report.studies import REGRESSION, finish, grid, predict, scored, select
from tests.studies import plan_of


def products(**keys):
    return {Path(path).stem: step for path, step in plan_of(**keys).products.items()}


def test_every_score_can_be_the_headline_and_be_shown():
    computed = score(np.arange(2), np.eye(2)) | score(np.arange(2.0), np.ones(2))
    assert set(computed) >= set(METRICS) == set(MEASURES) - {""}


def test_a_study_names_a_headline_for_each_task(here):
    made = products(metric=["rmse", "auc"])
    headlines = made["report"].settings["selection"]["headlines"]
    assert headlines == {"classification": "auc", "regression": "rmse"}
    assert "rmse is not used" in made["report"].settings["page"]["notices"][0]
    assert set(products()) - set(made) == {"auc-experiment-1"}


@pytest.mark.parametrize(
    ("metric", "hint"), [("f1", "macro_f1"), (["auc", "pr_auc"], "at most one")]
)
def test_a_wrong_headline_is_refused(here, metric, hint):
    with pytest.raises(FedtabError, match=f"metric.*{hint}"):
        plan_of(metric=metric)


def test_statistics_are_planned_only_where_they_can_say_something(here):
    models = {"alone": {"type": "gbdt", "algorithm": "solo"}}
    experiment = {"models": ["gbdt", "rf", "alone"], "partitions": "natural", "clients": "sites"}
    more = set(products(experiment=experiment, models=models)) - set(products())
    assert more == {"differences-experiment-1", "gains-experiment-1"} | {
        f"{kind}-clinic" for kind in ("sites", "alone", "by-site")
    }
    experiment = {"models": ["gbdt", "rf"], "datasets": ["clinic", "cancer", "diabetes"]}
    assert "ranks" in products(experiment=experiment)


def test_the_headline_sets_table_and_figure(tmp_path):
    selection = scored(tmp_path, {"a": [0.5, 0.7], "b": [0.2, 0.4]}, "log_loss")
    [row] = scores.build(selection, "").rows
    assert texts(cell for cell in row if cell.bold) == ["0.3000 ± 0.1414"]
    time, traffic = tradeoff.draw(selection, FigureSettings()).axes
    assert time.get_ylabel() == "Log loss"
    assert time.lines[0].get_xydata()[0] == pytest.approx([1.5, 0.6])
    assert traffic.lines[1].get_xydata()[0] == pytest.approx([3_412_000, 0.3])


def test_an_older_record_gets_the_new_scores_from_its_predictions(tmp_path):
    runs = grid("abc", models=["mlp"], seeds=[0])
    classes, values, without_file = runs
    finish(tmp_path, classes, scores={"accuracy": 0.5})
    predict(tmp_path, classes, [0, 1], [[0.5, 0.5], [0.875, 0.125]], ("z", "probability_a"))
    finish(tmp_path, values, data=REGRESSION, scores={"mse": 12.5})
    predict(tmp_path, values, [0.0, 0.0], [3.0, 4.0], ())
    finish(tmp_path, without_file)
    selection = select(tmp_path, runs)
    write_metrics(selection, tmp_path / "metrics.csv")

    first, second, third = read_csv(tmp_path / "metrics.csv")
    assert float(first["log_loss"]) == pytest.approx(np.log(4))
    assert (second["mae"], third["log_loss"]) == ("3.5", "")
    assert "1.386" in texts(all_scores.build(selection, "").rows[0])
    by_mae = replace(selection, headlines={"regression": "mae"})
    assert scores.build(by_mae, "").csv_rows[1]["mean"] == 3.5


def test_calibration_agrees_with_scikit_learn(tmp_path):
    random = np.random.default_rng(0)
    chance = random.random(400)
    truth = (random.random(400) < chance**2).astype(int)
    for key, half in zip(grid(models=["mlp"]), (slice(200), slice(200, None)), strict=True):
        finish(tmp_path, key)
        predict(tmp_path, key, truth[half], np.column_stack([1 - chance, chance])[half])
    [axes] = calibration.draw(select(tmp_path, grid()), FigureSettings()).axes
    _, line = axes.lines
    share, mean = calibration_curve(truth, chance, n_bins=10, strategy="quantile")
    assert line.get_xydata() == pytest.approx(np.column_stack([mean, share]))
