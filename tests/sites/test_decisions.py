"""Thresholds, recalibration, weights and subgroups at real sites."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fedtab
from fedtab.errors import FedtabError
from fedtab.predict.scorer import Scorer
from fedtab.report.products import make
from fedtab.runs import training
from fedtab.runs.decision import read_decision
from fedtab.runs.server import scoring
from fedtab.runs.server.scoring import add_scores
from fedtab.runs.summaries.subgroups import read_subgroups
from fedtab.sites.prediction import predict_jointly
from fedtab.sites.site.holdings import OwnFile
from tests.sites.federation import FOLDER, Federation, hospitals, parties
from tests.sites.test_policy import PRIVATE

MODEL = {"rounds": 5, "depth": 2, "learning_rate": 0.3}
pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore::UserWarning")]


def frames(names=("basel", "graz", "oslo")):
    found, rng = hospitals(names, 300), np.random.default_rng(0)
    for frame in found.values():
        frame["outcome"] = np.where(frame.days + rng.normal(0, 3, 300) > 13, "ill", "fine")
        frame["w"] = rng.lognormal(5, 1, 300).round(2)
        frame["team"] = rng.choice(["large", "medium", "tiny"], 300, p=[0.68, 0.3, 0.02])
        frame.loc[:4, "team"] = "tiny"
    return found


def metrics_of(plan):
    step = plan.products[f"{plan.root}/metrics.csv"]
    make(step.settings, Path(plan.root), Path(step.output))
    return pd.read_csv(step.output).iloc[0]


def test_masked_sums_give_what_a_rehearsal_computes_from_the_rows(monkeypatch):
    sites = Federation(monkeypatch, tables := frames())
    keys = {"weight_column": "w", "subgroups": ["ward"], "recalibrate": True}
    (real, folder), (rehearsed, other) = sites.train(MODEL, **keys), sites.rehearse(MODEL, **keys)
    assert real.scores == pytest.approx(rehearsed.scores, abs=2e-3)
    assert real.valid_scores == pytest.approx(rehearsed.valid_scores, abs=2e-3)
    for own, expected in zip(real.client_valid_scores, rehearsed.client_valid_scores, strict=True):
        assert own == pytest.approx(expected)
    groups = [read_subgroups(each / "subgroups.json") for each in (folder, other)]
    for group, expected in zip(*groups, strict=True):
        assert (group.group, group.rows) == (expected.group, expected.rows)
        assert group.scores == pytest.approx(expected.scores, abs=5e-3)

    sent = len(sites.messages)
    keys["threshold"] = {"sensitivity": 0.8}
    rows = [metrics_of(sites.plan(MODEL, rehearsed, **keys)) for rehearsed in (False, True)]
    assert len(sites.messages) == sent
    names = ["threshold", "sensitivity", "specificity", "precision"]
    np.testing.assert_allclose(*(row[names].astype(float) for row in rows), rtol=1e-9)
    assert read_decision(folder).threshold == rows[0].threshold != 0.5
    at_site, central = map(fedtab.load_model, ("basel/runs/live/t/m/0", folder))
    pd.testing.assert_frame_equal(*(m.predict_proba(tables["basel"]) for m in (at_site, central)))


@pytest.mark.parametrize("names", [("basel", "graz"), ("basel", "graz", "oslo")])
def test_a_small_group_is_hidden_with_the_next_smallest(monkeypatch, names):
    sites = Federation(monkeypatch, frames(names), fewest_rows=8, allow=[])
    record, folder = sites.train(MODEL, subgroups=["team"])
    groups = read_subgroups(folder / "subgroups.json")
    assert [group.group for group in groups if not group.is_hidden] == ["large"]
    assert len(groups) > 2 and not any(g.scores or g.distribution for g in groups if g.is_hidden)
    assert any("by 'team' leave out" in warning for warning in record.details["warnings"])
    assert all(set(own) == {"valid_rows"} for own in record.client_valid_scores)
    if len(names) == 2:  # without masks, no site tells its own small counts either
        pairs = zip(sites.messages[::2], sites.messages[1::2], strict=True)
        told = [r[1] for q, r in pairs if isinstance(q, list) and q[-1][1] == "count_subgroup"]
        assert len(told) == 2 and all(np.count_nonzero(counts) == 1 for counts in told)


def test_parties_predict_together_by_the_recalibration_and_the_threshold(monkeypatch):
    tables = parties(500)
    is_ill = (tables["clinic"].outcome == "transfer") ^ (tables["clinic"].x > 1)
    tables["clinic"]["outcome"] = np.where(is_ill, "ill", "fine")
    sites = Federation(monkeypatch, tables, allow=["vertical", "rows"])
    model, keys = MODEL | {"encryption": None}, {"id_column": "id", "recalibrate": True}
    (record, folder), (_, other) = sites.train(model, **keys), sites.rehearse(model, **keys)
    assert (
        record.details["recalibration"]
        and "training_columns" not in (folder / "model.json").read_text()
    )
    threshold = metrics_of(sites.plan(model, **keys, threshold={"sensitivity": 0.95})).threshold
    for name, host in sites.hosts.items():
        tables[name].drop(columns="outcome", errors="ignore").to_csv(f"{name}.csv", index=False)
        host.new_rows = OwnFile(name, Path(f"{name}.csv"), {})
    predict_jointly(folder, FOLDER)
    found = pd.read_csv("clinic/runs/live/t/m/0/predictions.csv")
    expected = Scorer(other).score([Path("clinic.csv"), Path("agency.csv")], None, {}).predicted
    np.testing.assert_allclose(found.probability_ill, expected[:, 1])
    assert ((found.prediction == "ill") == (found.probability_ill >= threshold)).all()
    assert found.probability_ill.between(threshold, 0.5).any()


def test_a_private_run_that_asks_for_validation_scores_is_refused(monkeypatch):
    sites = Federation(monkeypatch, frames())

    def as_if_not_private(record, *others):
        return add_scores(replace(record, details={}), *others)

    monkeypatch.setattr(training, "add_scores", as_if_not_private)
    with pytest.raises(FedtabError, match="a private run may score only the test rows"):
        sites.train(PRIVATE, drop=["days", "w"])
    monkeypatch.setattr(scoring, "_store_training_columns", lambda *given: None)
    with pytest.raises(FedtabError, match="a private run may score only the test rows"):
        sites.train(PRIVATE, drop=["days", "w"])
