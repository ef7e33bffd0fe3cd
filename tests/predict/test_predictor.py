import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fedtab
from fedtab.errors import FedtabError
from fedtab.layout import PACKAGE
from fedtab.runs.model import read_model
from tests.predict.runs import DAYS, finished, stored_and_rows
from tests.studies import clinic, visits

pytestmark = pytest.mark.filterwarnings("ignore:Gaps in:UserWarning")
SOLO = {"type": "gbdt", "algorithm": "solo", "rounds": 3}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("global")):
        return fedtab.load_model(finished())


@pytest.fixture(scope="module")
def personal(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("personal")):
        return fedtab.load_model(str(finished(SOLO)))


@given(st.permutations(list(visits().columns)), st.lists(st.integers(0, 19), max_size=6))
def test_a_row_gets_one_prediction_whatever_is_around_it(personal, columns, rows):
    frame = visits(20, seed=1).set_axis([f"r{k}" for k in range(20)])
    part = frame.iloc[rows][columns].rename(columns=str.upper)
    given_part = part.copy()
    pd.testing.assert_frame_equal(
        personal.predict_proba(part), personal.predict_proba(frame).iloc[rows], check_exact=True
    )
    pd.testing.assert_frame_equal(part, given_part)


def test_it_says_what_it_needs_and_gives(model, personal):
    assert (model.columns, model.sites) == (["age", "dose", "ward"], [])
    assert personal.sites == ["A", "B", "C", "NA"]
    frame = visits(50, seed=1)[model.columns]
    shares, labels = model.predict_proba(frame), model.predict(frame)
    assert list(shares.columns) == model.classes == ["home", "stay", "transfer"]
    assert (labels.name, list(labels)) == ("prediction", list(shares.idxmax(axis=1)))


def test_an_unseen_category_is_a_gap_and_is_mentioned(model):
    frame = visits(10, seed=1)
    with pytest.warns(UserWarning, match="attic") as caught:
        shares = model.predict_proba(frame.assign(ward="attic"))
    assert {warning.filename for warning in caught} == {__file__}
    pd.testing.assert_frame_equal(shares, model.predict_proba(frame.assign(ward=None)))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (visits(5).drop(columns="dose"), "'dose'"),
        (visits(5).assign(age=["1", "2", "old", "4", "5"]), "'old'"),
        (visits(5).to_numpy(), "pandas DataFrame"),
    ],
)
def test_a_frame_that_does_not_fit_is_refused_with_the_cause(model, frame, message):
    with pytest.raises(FedtabError, match=message):
        model.predict(frame)


@pytest.mark.parametrize("labels", [[0, 1], [-1, 1], [False, True], [0.5, 2.0], ["01", "1"]])
def test_labels_equal_those_in_the_users_frame(labels, here):
    frame = visits()
    frame["outcome"] = np.array(labels)[(frame.age > 50).astype(int)]
    frame.to_csv("visits.csv", index=False)
    predicted = fedtab.load_model(finished({"type": "rf", "trees": 9})).predict(frame)
    assert (predicted == frame.outcome).mean() > 0.95


def test_new_rows_are_cleaned_as_the_training_rows_were(here):
    frame = visits()
    frame["ward"] = frame.ward.mask((frame.ward == "east") & (frame.age > 50), "E")
    frame["dose"] = frame.dose.fillna(-99)
    frame.to_csv("visits.csv", index=False)
    entry = clinic(missing=[-99], values={"ward": {"E": "east"}})
    run = finished({"type": "linear", "rounds": 2}, dataset=entry)
    stored, rows = stored_and_rows(run)
    assert {"E", "-99.0"} <= {*rows.ward, *rows.dose}
    shares = fedtab.load_model(run).predict_proba(rows)
    np.testing.assert_array_equal(shares, stored.filter(like="probability_"))


def test_a_regression_has_values_and_no_probabilities(here):
    run = finished(dataset=DAYS)
    (stored, rows), model = stored_and_rows(run), fedtab.load_model(run)
    np.testing.assert_array_equal(model.predict(rows), stored.prediction)
    with pytest.raises(FedtabError, match="quantity 'days'"):
        model.predict_proba(rows)


def test_one_site_can_be_given_for_all_rows(personal):
    frame = visits(30, seed=1)
    at_b = personal.predict_proba(frame.drop(columns="hospital"), site="B")
    pd.testing.assert_frame_equal(at_b, personal.predict_proba(frame.assign(hospital="B")))
    assert not at_b.equals(personal.predict_proba(frame, site="C"))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (visits(3).drop(columns="hospital"), "names no site.*'hospital'.*--site"),
        (visits(3).assign(hospital=["A", None, "B"]), "row 1 names no site"),
        (visits(3).assign(hospital=["A", "B", "Z"]), "none for 'Z' in row 2.*A, B, C, NA"),
    ],
)
def test_a_personal_model_needs_each_rows_site(model, personal, frame, message):
    with pytest.raises(FedtabError, match=message):
        personal.predict(frame)
    assert len(model.predict(frame)) == 3


def test_clients_that_are_no_sites_go_by_their_number(here):
    run = finished(SOLO, {"partitions": ["iid"], "clients": [2]})
    model, frame = fedtab.load_model(run), visits(9, seed=1).assign(ward=None, client=1)
    features = frame[model.columns].to_numpy(np.float32)
    expected = read_model(run)[0].models[1].predict(features)
    np.testing.assert_array_equal(model.predict_proba(frame), expected)
    np.testing.assert_array_equal(model.predict_proba(frame.assign(client=0), site=1), expected)


def test_a_partitions_test_file_names_its_clients_by_number(personal):
    frame = visits(30, seed=1)
    stored = frame.assign(client=frame.patient % 4, row_id=frame.index).drop(columns="hospital")
    pd.testing.assert_frame_equal(personal.predict_proba(stored), personal.predict_proba(frame))
    with pytest.raises(FedtabError, match="names no site"):
        personal.predict(stored.drop(columns="row_id"))


def test_a_folder_without_a_model_is_explained(here):
    with pytest.raises(FedtabError, match=r"no nowhere/model.json.*results/STUDY/runs"):
        fedtab.load_model("nowhere")
    run = finished(experiment={"partitions": ["natural"], "clients": [9]})
    with pytest.raises(FedtabError, match=r"no model \(skipped\).*4 sites"):
        fedtab.load_model(run)
    Path("a/b").mkdir(parents=True)
    Path("a/b/model.json").touch()
    with pytest.raises(FedtabError, match=r"such as a/b\.$"):
        fedtab.load_model("a")


@pytest.mark.parametrize("damage", ["cut", "empty", "missing", "of another model"])
def test_a_damaged_model_is_refused(damage, here):
    path = finished() / "model.npz"
    if damage == "missing":
        path.unlink()
    elif damage == "of another model":
        np.savez(path, weights=np.ones(3))
    else:
        path.write_bytes(path.read_bytes()[: -100 if damage == "cut" else 0])
    with pytest.raises(FedtabError, match="incomplete, damaged"):
        fedtab.load_model(path.parent)


def test_the_package_and_the_help_import_nothing_heavy():
    program = "import sys, fedtab, fedtab.cli.main; print(*fedtab.__all__); print(*sys.modules)"
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=PACKAGE.parent, text=True
    )
    exported, imported = printed.splitlines()
    assert exported == "load_model load_results"
    assert not {"numpy", "pandas", "pydantic", "snakemake"} & set(imported.split())
