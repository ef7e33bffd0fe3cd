"""Exported models, run by onnxruntime, against `load_model`."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import fedtab
from fedtab.errors import FedtabError
from fedtab.export.exporting import export
from fedtab.runs.decision import amend_description
from tests.predict.runs import DAYS, finished
from tests.studies import clinic, make_run, plan_of, visits

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
BINARY = clinic(values={"outcome": {"transfer": "stay"}})
TASKS = {"three classes": clinic(), "two classes": BINARY, "regression": DAYS}


def new_visits():
    """With gaps in every column, unseen and respelt categories, and far values."""
    rows = visits(120, seed=1).astype({"age": float})
    rows.loc[::7, "age"] = np.nan
    rows.loc[1:12, "ward"] = ["EAST", "West", "north", "", "NA", "?"] * 2
    rows.loc[20:23, "dose"] = [1e6, -1e6, 30, -999]
    return rows


def exported(run, rows):
    export(run, run.parent / "model.onnx")
    session = onnxruntime.InferenceSession(run.parent / "model.onnx")
    feed = {}
    for column in session.get_inputs():
        cells = rows[[column.name]]
        is_text = column.type == "tensor(string)"
        feed[column.name] = cells.fillna("").to_numpy(str) if is_text else cells.to_numpy("f4")
    return session, session.run(None, feed)[0]


def assert_same(run, rows):
    session, values = exported(run, rows)
    model = fedtab.load_model(run)
    expected = model.predict_proba(rows) if model.classes else model.predict(rows).to_frame()
    assert [output.name for output in session.get_outputs()] == [
        "probabilities" if model.classes else "prediction"
    ]
    assert [column.name for column in session.get_inputs()] == model.columns
    np.testing.assert_allclose(values, expected, atol=1e-5, rtol=1e-6)
    return session, expected


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "settings",
    [
        {"type": "gbdt", "rounds": 5},
        {"type": "gbdt", "rounds": 5, "epsilon": 5},
        {"type": "rf", "trees": 5},
        {"type": "glm"},
        {"type": "xgb", "rounds": 3, "algorithm": "centralised"},
    ],
    ids=str,
)
def test_a_model_predicts_the_same_in_onnxruntime(settings, task, here):
    _, expected = assert_same(finished(settings, dataset=TASKS[task]), new_visits())
    assert len(expected.drop_duplicates()) > 3


@pytest.mark.parametrize(
    ("settings", "task"),
    [
        ({"type": "mlp", "encoding": "piecewise", "dropout": 0.2}, "two classes"),
        ({"type": "resnet"}, "regression"),
        ({"type": "tabnet", "n_steps": 2}, "three classes"),
        ({"type": "tabm", "k": 3, "hidden": [8]}, "three classes"),
    ],
    ids=str,
)
def test_a_network_predicts_the_same_in_onnxruntime(settings, task, here):
    assert_same(finished({"rounds": 2, **settings}, dataset=TASKS[task]), new_visits())


@pytest.mark.parametrize("column", ["age", "ward"])
def test_a_glm_with_one_kind_of_input(column, here):
    drop = [name for name in ("age", "dose", "ward", "patient", "days") if name != column]
    assert_same(finished({"type": "glm"}, dataset=clinic(drop=drop)), new_visits())


def test_the_recalibration_is_inside_and_the_threshold_is_named(here):
    run = finished({"type": "rf", "trees": 3}, dataset=BINARY)
    before = assert_same(run, new_visits())[1]
    threshold = {"rule": 0.2, "positive": "stay", "probability": 0.2, "note": ""}
    amend_description(run, recalibration={"intercept": -1, "slope": 0.5}, threshold=threshold)
    session, after = assert_same(run, new_visits())
    assert not np.allclose(before, after, atol=0.01)
    assert session.get_modelmeta().custom_metadata_map["threshold"] == "0.2"


def test_a_blend(here):
    models = {"a": {"type": "rf", "trees": 2}, "b": {"type": "glm"}}
    models["both"] = {"type": "blend", "members": ["a", "b"]}
    for run in plan_of({"models": list(models)}, models=models).runs:
        make_run(run)
    assert_same(Path(run.output).parent, new_visits())


def test_trees_without_a_split(here):
    run = finished({"type": "gbdt", "rounds": 2, "min_child_weight": 1e6})
    assert len(assert_same(run, new_visits())[1].drop_duplicates()) == 1


def test_the_cleaning_is_inside_and_any_name_serves(here):
    def renamed(rows):
        rows = rows.rename(columns={"age": "_1", "dose": "Dosis (µg)"})
        return rows.assign(code=[f"c{n % 70}" for n in rows.patient])

    renamed(visits()).to_csv("visits.csv", index=False)
    values = {"ward": {"north": "east"}, "_1": {"999": "85"}}
    run = finished({"type": "rf", "trees": 5}, dataset=clinic(missing=[-999], values=values))
    rows = renamed(new_visits())
    rows.loc[30:50, "Dosis (µg)"], rows.loc[51:70, "_1"] = -999, 999
    session, _ = assert_same(run, rows)
    facts = session.get_modelmeta().custom_metadata_map
    assert json.loads(facts["classes"]) == ["home", "stay", "transfer"]


def test_dates_go_in_as_days(here):
    rows = visits()
    days = 19_000 + 10 * rows.pop("age")
    rows.assign(seen=pd.to_datetime(days, unit="D")).to_csv("visits.csv", index=False)
    run = finished()
    assert "days since 1970-01-01: 'seen'" in export(run, here / "model.onnx")[0]
    expected = fedtab.load_model(run).predict_proba(pd.read_csv("visits.csv"))
    np.testing.assert_allclose(exported(run, rows.assign(seen=days))[1], expected, atol=1e-5)


def test_what_cannot_be_exported_is_refused_and_writes_nothing(here):
    run = finished({"type": "gbdt", "rounds": 2, "algorithm": "solo"})
    with pytest.raises(FedtabError, match="has a model for each site"):
        export(run, here / "model.onnx")
    with pytest.raises(FedtabError, match=r"ends in \.onnx"):
        export(run, run / "model.npz")
    assert not (here / "model.onnx").exists()
