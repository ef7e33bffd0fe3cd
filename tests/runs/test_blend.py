"""A blend: its plan, its weights, its costs and its folder."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import fedtab
from fedtab.data.shards import Shards
from fedtab.errors import FedtabError
from fedtab.explain.explaining import explain
from fedtab.runs.explanations import read_explanations
from fedtab.runs.model import read_model
from fedtab.runs.record import read_record, write_record
from fedtab.runs.training import train
from fedtab.sites import tables
from tests.sites.federation import FOLDER, Federation, hospitals
from tests.studies import clinic, make_shards, plan_of, visits

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore:Gaps in")]
MEMBERS = {
    "a": {"type": "glm"},
    "b": {"type": "gbdt", "rounds": 8},
    "c": {"type": "glm", "l2": 1e6},
}
DAYS = {"target": "days", "task": "regression", "drop": ["patient", "outcome"]}


def planned(members=MEMBERS, blend=(), experiment=(), dataset=(), **keys):
    models = {**members, "both": {"type": "blend", "members": [*members], **dict(blend)}}
    datasets = {"clinic": clinic(**dict(dataset))}
    return plan_of(
        {"models": ["both"], **dict(experiment)}, models=models, datasets=datasets, **keys
    )


def folder_of(step):
    return Path(step.output).parent


def finish(plan, shards=None, federation=None):
    """Train the members and then the blend. Return the records and the blend's folder."""
    blend, *members = plan.runs
    shards = shards or make_shards(members[0])
    records = [
        train(run.settings, shards, folder_of(run), run.stamp.summary(), federation=federation)
        for run in (*members, blend)
    ]
    return records, folder_of(blend)


@pytest.mark.parametrize("dataset", [{}, DAYS, DAYS | {"weight_column": "age"}])
def test_the_weights_are_those_of_the_pooled_validation_rows(dataset):
    plan = planned(dataset=dataset, blend={"secure_aggregation": True})
    (*_, record), folder = finish(plan)
    parts = Shards.open(make_shards(plan.runs[1])).read_clients()
    training, valid = (type(own[0]).joined(own) for own in zip(*parts, strict=True))
    each = np.stack(
        [read_model(folder_of(r))[0].predict(valid.features) for r in plan.runs[1:]], -1
    )

    def loss(weights):
        mixed = each @ weights
        if dataset:
            return np.average((mixed - valid.target) ** 2, weights=valid.weights)
        return -np.log(mixed[range(len(valid)), valid.target]).mean()

    def objective(free):
        weights = np.exp(free) / np.exp(free).sum()
        per_row = np.log(loss(weights)) / 2 if dataset else loss(weights)
        return len(valid) * per_row - np.log(weights).sum()

    best = np.exp(minimize(objective, np.zeros(3)).x)
    weights = np.array([record.details["blend"][name] for name in MEMBERS])
    np.testing.assert_allclose(weights, best / best.sum(), atol=1e-3)
    assert weights[2] < weights[0]
    np.testing.assert_allclose(read_model(folder)[0].predict(valid.features), each @ weights)
    variance = np.cov(training.target, aweights=training.weights, bias=True) if dataset else 1
    (stated,) = pd.read_csv(folder / "history.csv").valid_loss
    assert stated == pytest.approx(loss(weights) / variance)


def test_its_cost_is_the_sum_and_its_folder_alone_predicts_and_explains():
    plan = planned({"a": MEMBERS["b"], "b": {"type": "mlp", "rounds": 2}})
    (*members, blend), folder = finish(plan)
    for name in ("train_seconds", "bytes_up", "bytes_down", "round_trips", "rounds"):
        assert blend.costs[name] == pytest.approx(sum(m.costs[name] for m in members))
    shutil.copytree(folder, "alone")
    shutil.rmtree(folder.parents[1])
    stored = pd.read_parquet("alone/predictions.parquet")
    predicted = fedtab.load_model("alone").predict_proba(visits().iloc[stored.row_id])
    np.testing.assert_allclose(predicted, stored.filter(like="probability"), atol=1e-6)
    explain(Path(), {"alone": str(make_shards(plan.runs[1]))}, Path("explained.json"))
    (found,) = read_explanations(Path("explained.json"))
    assert found.columns[np.argmax(found.importances["permutation"])] == "age"


def test_centralised_members_make_a_pooled_blend_with_the_same_weights():
    (*_, federated), _ = finish(planned())
    pooled = {name: own | {"algorithm": "centralised"} for name, own in MEMBERS.items()}
    (*_, record), _ = finish(planned(pooled))
    assert record.settings["algorithm"] == "centralised"
    assert record.details["blend"] == pytest.approx(federated.details["blend"])


def test_real_sites_give_the_rehearsals_blend_from_masked_sums(monkeypatch):
    sites = Federation(monkeypatch, hospitals())
    sites.plan({})  # notes the files' checksums
    experiment = {"partitions": ["natural"], "clients": ["sites"]}
    models = {**MEMBERS, "both": {"type": "blend", "members": ["a", "b"]}}

    def plan(name, **place):
        entry = {"target": "outcome", "task": "classification", "drop": ["days"], **place}
        keys = {"name": name, "models": models, "datasets": {"clinic": entry}}
        return plan_of({"models": ["both"], **experiment}, **keys)

    live = plan("live", federation=str(FOLDER))
    shards, data = live.runs[1].lineage()[1:]
    tables.preprocess(data.settings, FOLDER, folder_of(data), {})
    tables.partition(shards.settings, folder_of(data), folder_of(shards), {}, FOLDER)
    real, folder = finish(live, folder_of(shards), FOLDER)
    rehearsed, _ = finish(plan("rehearsal", path="files", split="per-site"))
    for one, other in zip(real, rehearsed, strict=True):
        assert one.scores["log_loss"] == pytest.approx(other.scores["log_loss"])
    assert real[-1].details["blend"] == pytest.approx(rehearsed[-1].details["blend"])
    calls = [
        call for m in sites.messages if isinstance(m, list) for call in m if type(call) is list
    ]
    masks = [call[3] for call in calls if call[:2] == ["sum", "sum_mix"]]
    assert masks
    assert all(masks)
    sites.shards = folder_of(shards)
    assert sites.explain(folder).importances["permutation"]
    at_site = fedtab.load_model("oslo/runs/live/clinic/both/0").predict_proba(visits(5))
    np.testing.assert_allclose(at_site, fedtab.load_model(folder).predict_proba(visits(5)))


@pytest.mark.parametrize("status", ["skipped", "diverged"])
def test_a_member_that_has_not_ended_well_skips_the_blend(status):
    plan = planned({name: MEMBERS[name] for name in "ac"})
    _, folder = finish(plan)
    member = folder_of(plan.runs[2])
    write_record(member, replace(read_record(member), status=status, reason="no luck"))
    record = train(plan.runs[0].settings, make_shards(plan.runs[1]), folder, {})
    assert record.status == "skipped"
    assert record.reason.startswith("its member c ")
    assert record.reason.endswith(": no luck")
    assert not (folder / "model.npz").exists()


def test_it_waits_for_tuned_and_swept_members_and_follows_their_edits():
    members = {
        "a": {"type": "glm", "search": {"l2": [1, 2]}},
        "b": {"type": "rf", "sweep": {"depth": [2, 3]}},
    }
    blend, *others = planned(members).runs
    assert blend.sources[1:] == tuple(others)
    assert len(others) == 3
    assert any(step.output.endswith("search.json") for step in blend.lineage())
    members["a"]["search"]["l2"] = [1, 3]
    assert planned(members).runs[0].stamp.spec != blend.stamp.spec


def test_it_masks_if_a_member_does():
    plan = planned(MEMBERS | {"a": {"type": "glm", "secure_aggregation": True}})
    assert plan.runs[0].settings["settings"]["secure_aggregation"]
    assert "secure_aggregation" not in planned().runs[0].settings["settings"]


@pytest.mark.parametrize(
    ("member", "blend", "message"),
    [
        ({}, {"members": ["a", "gbtd"]}, "'gbtd' is unknown. Did you mean 'gbdt'"),
        ({}, {"members": ["a", "both"]}, "'both' is a blend itself"),
        ({"type": "blend", "members": ["a", "both"]}, {}, "is a blend itself"),
        ({}, {"members": ["a", "a"]}, "'a' is named twice"),
        ({}, {"members": ["a"]}, "mixes 2 to 50 models, not 1"),
        ({}, {"sweep": {"secure_aggregation": [True, False]}}, "models.both: a blend takes no"),
        ({}, {"algorithm": "centralised"}, "its members make it 'mix'"),
        ({"algorithm": "solo"}, {}, "'b' gives each client a model of its own"),
        ({"type": "resnet", "algorithm": "fedbn"}, {}, "'b' gives each client"),
        ({"epsilon": 1}, {}, "'b' has an `epsilon`"),
        ({"per_dataset": {"clinic": {"epsilon": 1}}}, {}, "'b' has an `epsilon`"),
        ({"algorithm": "centralised"}, {}, "'b' is centralised, and others are federated"),
    ],
)
def test_bad_members_are_refused_when_planning(member, blend, message):
    with pytest.raises(FedtabError, match=message):
        planned({"a": MEMBERS["a"], "b": {"type": "gbdt", **member}}, blend)


def test_a_blend_without_a_definition_says_what_it_needs():
    with pytest.raises(FedtabError, match="'blend' needs members"):
        plan_of({"models": ["blend"]})


def test_it_is_left_out_where_it_or_a_member_cannot_run():
    members = {"a": {"type": "rf"}, "b": {"type": "gbdt"}}
    study = planned(members, experiment={"partitions": ["vertical"], "clients": [2]}).study
    assert study.notices == [
        "Left out both under vertical: only gbdt and rf federate over columns."
    ]
    study = planned(members | {"b": {"type": "xgb"}}, transport="processes").study
    assert "Left out both under iid: its member b is left out." in study.notices
    assert [run.model for run in study.runs] == ["a"]
