"""They run only if FEDTAB_TEST_MIRROR names a folder laid out as for FEDTAB_MIRROR."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from fedtab.ingest.download import MIRROR, download
from fedtab.study.plan import Plan
from fedtab.study.study import load_study
from tests.studies import make_run

FOLDER = os.environ.get("FEDTAB_TEST_MIRROR")
HOME = Path.cwd()
pytestmark = [
    pytest.mark.skipif(not FOLDER, reason="FEDTAB_TEST_MIRROR does not name a folder of data"),
    pytest.mark.usefixtures("here"),
]


def runs_of(monkeypatch, dataset, partitions, clients, **settings):
    monkeypatch.setenv(MIRROR, str(HOME / FOLDER))
    grid = {"datasets": dataset, "partitions": partitions, "clients": clients, "models": "glm"}
    study = {"name": "s", "seeds": 0, "experiments": [grid], "models": {"glm": settings}}
    plan = Plan(load_study(study, [Path("study.yaml")]))
    for step in plan.downloads.values():
        download(step.context["urls"], step.settings["sha256"], Path(step.output))
    return plan.runs


def test_it_loses_nothing_on_adult_when_each_client_holds_one_class(monkeypatch):
    runs = runs_of(monkeypatch, "adult", ["iid", "labels-1"], 10)
    iid, skewed = (make_run(run).scores["accuracy"] for run in runs)
    assert skewed >= 0.865
    assert skewed == pytest.approx(iid, abs=0.003)


def input_of(term, rows):
    """Build a term's input from its name alone."""
    name, _, contrast = term.partition(": ")
    if term == "(intercept)":
        return np.ones(len(rows))
    if not contrast:
        return rows[name].astype(float).fillna(rows[name].astype(float).mean())
    level = contrast.rpartition(" vs ")[0]
    return rows[name].isna() if level == "(missing)" else rows[name] == level


@pytest.mark.parametrize("is_masked", [False, True])
@pytest.mark.parametrize("division", [("iid", 10), ("labels-1", 10), ("natural", "sites")])
def test_the_textbook_fit_on_heart_equals_statsmodels(division, is_masked, monkeypatch):
    settings = {"l2": 0, "encoding": "standard", "secure_aggregation": is_masked}
    (run,) = runs_of(monkeypatch, "heart-hospitals", *division, **settings)
    record = make_run(run)
    terms = pd.read_csv(Path(run.output).with_name("coefficients.csv"))
    shards = Path(run.context["shards"]).glob("client_*.parquet")
    rows = pd.concat(map(pd.read_parquet, shards), ignore_index=True).query("split == 'train'")
    warnings = " ".join(record.details.get("warnings", ()))
    terms = terms[[f"'{term}' follows" not in warnings for term in terms.term]]
    inputs = np.column_stack([input_of(term, rows) for term in terms.term]).astype(float)
    target = rows.iloc[:, record.data.features] == record.data.groups[1]
    peer = sm.GLM(target.to_numpy() * 1, inputs, sm.families.Binomial()).fit(tol=1e-9)
    # A few rows with gaps are separated. There, statsmodels only runs away.
    is_finite = peer.bse < 1000
    assert list(terms.estimate.notna()) == list(is_finite)
    assert is_finite.mean() > 0.8
    np.testing.assert_allclose(terms.estimate[is_finite], peer.params[is_finite], 1e-5)
    np.testing.assert_allclose(terms.std_error[is_finite], peer.bse[is_finite], 1e-5)
