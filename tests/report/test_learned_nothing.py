"""Results that would mislead without a word: idle models, leaking columns and duplicate rows."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.text import Text

import fedtab
from fedtab.cli import messages
from fedtab.jobs.script import spec_argument
from fedtab.jobs.stamps import write_stamp
from fedtab.layout import WORKFLOW
from fedtab.report.aggregate import write_metrics
from fedtab.report.figures import clients, ranks
from fedtab.report.page.answer.best import comparison
from fedtab.report.page.answer.card import card
from fedtab.report.results.selection import Selection
from fedtab.report.tables.models import all_scores, differences, scores
from fedtab.report.tables.models import ranks as ranks_table
from fedtab.runs.grid import runs_of
from fedtab.runs.record import Record
from fedtab.settings.figures import FigureSettings
from tests.report.reading import read_csv
from tests.report.studies import CLASSIFICATION, REGRESSION, finish, grid, select
from tests.studies import clinic, make_run, plan_of, visits


@pytest.mark.parametrize(
    ("data", "found", "expected"),
    [
        (CLASSIFICATION, {"accuracy": 0.9, "balanced_accuracy": 0.5}, True),
        (CLASSIFICATION, {"accuracy": 0.6, "balanced_accuracy": 0.51}, False),
        (replace(CLASSIFICATION, classes=3), {"balanced_accuracy": 0.5}, False),
        (REGRESSION, {"r2": -0.01}, True),
        (REGRESSION, {"r2": 0.01}, False),
        (REGRESSION, {"mse": 1}, False),
    ],
)
def test_the_scores_of_an_earlier_release_tell(data, found, expected):
    record = Record("a", "iid", 2, "m", 0, "ok", data, "mlp", {}, scores=found)
    assert record.learned_nothing == expected


def test_a_run_that_predicts_one_class_says_so(here):
    models = {"gbdt": {"rounds": 3}, "idle": {"type": "gbdt", "rounds": 1, "min_child_weight": 1e9}}
    plan = plan_of({"models": list(models)}, models=models)
    records = [make_run(run) for run in plan.runs]
    assert [r.details.get("predicts_one_class") for r in records] == [None, True]
    assert [r.learned_nothing for r in records] == [False, True]
    for run in plan.runs:
        write_stamp(Path(run.output), run.stamp)
    assert "1 of the runs learned nothing" in "\n".join(messages.success(plan))
    with pytest.warns(UserWarning, match="This run learned nothing"):
        fedtab.load_model(Path(plan.runs[1].output).parent).predict(visits().dropna())


def study(root, datasets=("a",)):
    """The leader, F-MLP, predicts one class in the first seed on the first data set."""
    for key in runs_of([planned := grid(datasets)]):
        details = {"predicts_one_class": True} if key == ("a", "iid", 2, "mlp", 0) else {}
        finish(root, key, scores={"accuracy": 0.9 if key.model == "mlp" else 0.8}, details=details)
    return select(root, planned)


@pytest.mark.parametrize("kind", [scores, all_scores, differences, ranks_table])
def test_tables_mark_it_and_nothing_else(kind, tmp_path):
    table = kind.build(study(tmp_path, "abc"), "")
    assert [cell.mark for row in table.rows for cell in row if cell.mark] == ["∅"]
    assert "F-MLP in 1 of 2 seeds (a, iid, 2 clients)" in table.notes[-1]


@pytest.mark.parametrize(("kind", "datasets"), [(clients, "a"), (ranks, "abc")])
def test_figures_mark_it(kind, datasets, tmp_path):
    figure = kind.draw(study(tmp_path, datasets), FigureSettings())
    texts = [" ".join(text.get_text().split()) for text in figure.findobj(Text)]
    assert {"F-MLP ∅", "F-GBDT"} <= set(texts)
    assert any("learned nothing" in text for text in texts)


def test_the_answer_and_the_metrics_mark_it(tmp_path):
    answer = card(selection := study(tmp_path), "a")
    assert "learned nothing" in answer.verdict
    assert "F-MLP ∅ leads" in comparison(selection, "a")["On the test rows"]
    assert "F-MLP in 1 of 2 seeds" in comparison(selection, "a")["Learned nothing"]
    write_metrics(selection, tmp_path / "metrics.csv")
    marks = [row["learned_nothing"] for row in read_csv(tmp_path / "metrics.csv")]
    assert marks == ["true", "false", "false", "false"]


def test_a_leaking_column_and_duplicate_rows_reach_the_answer(here):
    pd.concat([visits(), visits()[:7]]).to_csv("visits.csv", index=False)
    plan = plan_of(datasets={"clinic": clinic(drop=["patient"])})
    data = plan.data("clinic")
    spec = spec_argument(data.stamp.spec, json.dumps(data.context, default=str))
    script = [sys.executable, WORKFLOW / "scripts/preprocess.py"]
    subprocess.run([*script, spec, "--output", data.output, "--log", "log"], check=True)
    make_run(plan.runs[0])
    shown = plan.products["results/t/report.html"].settings["selection"]
    leak, copies = card(Selection.from_json(Path(plan.root), shown), "clinic").warnings
    assert leak.startswith("'days' gives the target away")
    assert copies.startswith("7 duplicate rows")
