"""From a study's `threshold` and `recalibrate` to metrics.csv, `predict` and `evaluate`."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import metrics
from sklearn.calibration import CalibrationDisplay
from sklearn.inspection import partial_dependence, permutation_importance

import fedtab
from fedtab.cli.main import commands
from fedtab.data.shards import Shards
from fedtab.errors import FedtabError
from fedtab.jobs.stamps import write_stamp
from fedtab.predict.evaluation import evaluate_files
from fedtab.predict.validation import add_histograms
from fedtab.report.products import make
from fedtab.runs.record import read_record, write_record
from fedtab.runs.summaries.subgroups import read_subgroups
from tests.studies import clinic, make_run, plan_of, visits

SITES = {"partitions": ["natural"], "clients": ["sites"], "models": ["m"]}
BOOSTED = {"type": "gbdt", "rounds": 8, "depth": 2}
ENTRY = clinic(positive="died", subgroups={"ward": None, "age": [60]}, weight_column="w")


def deaths(rows=1500, seed=0):
    """The rare class sorts first."""
    table, rng = visits(rows, seed), np.random.default_rng(seed)
    has_died = table.days + rng.normal(0, 3, rows) > 15
    weight = rng.lognormal(0, 0.5, rows).round(3)
    return table.assign(outcome=np.where(has_died, "died", "survived"), w=weight)


@pytest.fixture(autouse=True)
def table(here):
    deaths().to_csv("visits.csv", index=False)


def finish(model=BOOSTED, entry=ENTRY, **keys):
    """Run what is missing of a study. Return the run's folder and its row of metrics.csv."""
    plan = plan_of(SITES, models={"m": model}, datasets={"clinic": entry}, **keys)
    (run,), step = plan.runs, plan.products[f"{plan.root}/metrics.csv"]
    if not Path(run.output).exists():
        make_run(run)
    make(step.settings, Path(plan.root), Path(step.output))
    return Path(run.output).parent, pd.read_csv(step.output).iloc[0]


def rows_of(run, part):
    if part == "test":
        ids = pd.read_parquet(run / "predictions.parquet").row_id
    else:
        shards = pd.concat(map(pd.read_parquet, sorted(Path().glob("**/client_*.parquet"))))
        ids = shards.row_id[shards.split == part]
    return pd.read_csv("visits.csv", keep_default_na=False, na_values=[""]).iloc[ids]


def recall(model, rows, label="died"):
    given = {"pos_label": label, "sample_weight": rows.w}
    return metrics.recall_score(rows.outcome, model.predict(rows), **given)


def evaluated(run, rows, **options):
    rows.to_csv("labelled.csv", index=False)
    lines = evaluate_files(run, [Path("labelled.csv")], Path("scores.csv"), None, {}, **options)
    return pd.read_csv("scores.csv", index_col="group"), "\n".join(lines)


pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("model", [BOOSTED, BOOSTED | {"algorithm": "solo"}])
def test_a_threshold_is_set_changed_and_removed_without_training(model):
    run, plain = finish(model)
    description, valid, test = (
        (run / "model.json").read_bytes(),
        *map(rows_of, [run] * 2, ["valid", "test"]),
    )
    assert plain.threshold == 0.5 and fedtab.load_model(run).threshold is None
    for rule in (None, {"sensitivity": 0.9}, {"specificity": 0.8}, "balanced", 0.3):
        _, row = finish(model, threshold=rule)
        loaded = fedtab.load_model(run)
        assert (row.positive, loaded.positive) == ("died", "died")
        assert row.sensitivity == pytest.approx(recall(loaded, test))
        assert row.specificity == pytest.approx(recall(loaded, test, "survived"))
        assert row.accuracy == plain.accuracy
        if rule:
            is_flagged = loaded.predict_proba(test)["died"] >= row.threshold
            assert loaded.threshold == row.threshold
            assert ((loaded.predict(test) == "died") == is_flagged).all()
        if isinstance(rule, dict):
            ((name, share),) = rule.items()
            assert recall(loaded, valid, "died" if name == "sensitivity" else "survived") >= share
    finish(model)
    assert (run / "model.json").read_bytes() == description


@pytest.mark.parametrize("model", [BOOSTED, BOOSTED | {"algorithm": "solo"}])
def test_a_run_of_release_0_2_0_gets_the_same_threshold_from_a_further_job(model):
    keys = {"models": {"m": model}, "datasets": {"clinic": clinic()}, "threshold": "balanced"}
    run, expected = finish(model, clinic(), threshold="balanced")
    (step,) = plan_of(SITES, **keys).runs
    write_stamp(Path(step.output), step.stamp)
    assert not plan_of(SITES, **keys).validations

    write_record(run, replace(read_record(run), files={}))
    (run / "validation.json").unlink()
    assert "no validation scores" in finish(model, clinic(), threshold="balanced")[1].threshold_note
    assert not plan_of(SITES, **keys | {"threshold": 0.2}).validations
    (job,) = plan_of(SITES, **keys).validations.values()
    add_histograms(Path(job.context["root"]), job.settings["runs"], Path(job.output))
    assert finish(model, clinic(), threshold="balanced")[1].threshold == expected.threshold != 0.5


@pytest.mark.parametrize("place", ["study", "dataset"])
def test_a_threshold_changes_no_job_but_the_reports(place):
    def stamps(**own):
        keys = own if place == "study" else {"datasets": {"clinic": clinic(**own)}}
        return {step.output: step.stamp for step in plan_of(**keys)}

    before, after = stamps(), stamps(threshold="balanced")
    changed = {output for output in before if before[output] != after[output]}
    assert "results/t/metrics.csv" in changed
    assert not [o for o in changed if o.endswith(".json")]


def test_the_test_rows_change_neither_threshold_nor_recalibration(monkeypatch):
    keys = {"threshold": {"sensitivity": 0.8}, "recalibrate": True}
    run, before = finish(**keys)
    stored = json.loads((run / "model.json").read_text())

    def spoilt(shards, read=Shards.read_test):
        rows = read(shards)
        return replace(rows, target=1 - rows.target, features=rows.features[::-1].copy())

    monkeypatch.setattr(Shards, "read_test", spoilt)
    (run / "record.json").unlink()
    _, after = finish(**keys)
    assert after.auc != before.auc and after.threshold == before.threshold
    assert json.loads((run / "model.json").read_text()) == stored
    assert {"threshold", "recalibration"} <= set(stored)


def test_recalibration_straightens_the_validation_rows_and_keeps_the_decisions():
    run, before = finish(threshold={"sensitivity": 0.8})
    assert read_record(run).valid_scores["calibration_slope"] > 1.3  # eight rounds are timid
    (run / "record.json").unlink()
    _, after = finish(threshold={"sensitivity": 0.8}, recalibrate=True)
    record, test = read_record(run), rows_of(run, "test")
    assert record.valid_scores["calibration_slope"] == pytest.approx(1, abs=0.01)
    assert record.valid_scores["calibration_intercept"] == pytest.approx(0, abs=0.01)
    assert after.brier < before.brier
    assert (after.auc, after.sensitivity) == pytest.approx((before.auc, before.sensitivity))
    died = fedtab.load_model(run).predict_proba(test)["died"]
    assert after.brier == pytest.approx(
        metrics.brier_score_loss(test.outcome == "died", died, sample_weight=test.w)
    )


@pytest.mark.parametrize("algorithm", ["histogram", "solo"])
def test_validation_losses_are_weighted_as_in_scikit_learn(algorithm):
    run, _ = finish(BOOSTED | {"algorithm": algorithm})
    record, valid, model = read_record(run), rows_of(run, "valid"), fedtab.load_model(run)

    def loss(rows):
        died = model.predict_proba(rows)["died"]
        return pytest.approx(metrics.log_loss(rows.outcome == "died", died, sample_weight=rows.w))

    assert record.valid_scores["log_loss"] == loss(valid)
    kept = pd.read_csv(run / "history.csv").iloc[record.costs["best_round"] - 1]
    assert (kept.valid_loss, kept.valid_score) == (
        loss(valid),
        pytest.approx(model.score(valid, valid.outcome, valid.w)),
    )
    assert record.client_valid_scores == [
        {"valid_rows": len(own), "log_loss": loss(own)} for _, own in valid.groupby("hospital")
    ]


@pytest.mark.parametrize(
    ("model", "entry", "words", "warning"),
    [
        (BOOSTED, clinic(), "'survived', which is the commoner one", ""),
        (BOOSTED, clinic(target="ward"), "has 3", "two classes"),
        (BOOSTED | {"epsilon": 5}, ENTRY | {"weight_column": None}, "privacy budget", "budget"),
    ],
    ids=["unnamed positive", "three classes", "private"],
)
def test_what_cannot_be_done_is_said(model, entry, words, warning):
    run, row = finish(model, entry, threshold="balanced", recalibrate=True)
    assert words in row.threshold_note
    if warning:
        record = read_record(run)
        assert any("not recalibrated" in w and warning in w for w in record.details["warnings"])
        assert fedtab.load_model(run).threshold is None
        assert not (run / "validation.json").exists()
        assert ("epsilon" in model) == (not record.valid_scores)


@pytest.mark.parametrize("rule", [0, 1, 90, True, "best", {"sensitivity": 90}, {"recall": 0.9}, {}])
def test_a_wrong_rule_is_refused_by_name(rule):
    with pytest.raises(FedtabError, match=r"threshold: .* should"):
        plan_of(threshold=rule)


def test_a_data_sets_own_setting_wins():
    for own in (0.2, None):
        study = plan_of(datasets={"clinic": clinic(threshold=own)}, threshold="balanced").study
        assert study.decision_setting("threshold", "clinic") == own


def test_a_regression_takes_no_threshold():
    days = clinic(target="days", task="regression", drop=["patient"])
    with pytest.raises(FedtabError, match="threshold needs two classes"):
        plan_of(datasets={"clinic": days | {"threshold": 0.2}})
    (notice,) = plan_of(datasets={"clinic": days}, threshold=0.2).study.notices
    assert "`threshold` is not used" in notice


@pytest.mark.parametrize(
    "entry",
    [ENTRY, ENTRY | {"target": "days", "task": "regression", "positive": None, "drop": "patient"}],
    ids=["classes", "values"],
)
def test_evaluate_reproduces_the_record_from_the_file_and_from_the_partition(entry):
    run, row = finish(entry=entry, threshold=0.3, recalibrate=True)
    record, test = read_record(run), rows_of(run, "test")
    scores, said = evaluated(run, test)
    assert scores.index[0] == "all" and scores.columns[0] == "rows" and "drifted" not in said
    names = scores.columns[1:]
    np.testing.assert_allclose(scores.loc["all", names], row[names].astype(float), rtol=1e-9)
    expected = {f"{g.column}={g.group}": g.scores for g in read_subgroups(run / "subgroups.json")}
    assert {"ward=(missing)", "age=60 or more"} < set(expected)
    sites = (f"hospital={name}" for name in ("A", "B", "C", "NA"))
    expected |= dict(zip(sites, record.client_scores, strict=True))
    assert set(scores.index) == {"all", *expected}
    for group, own in expected.items():
        shared = {name: value for name, value in own.items() if name in names}
        assert scores.loc[group, list(shared)].to_dict() == pytest.approx(shared, rel=1e-6)

    (stored,) = Path().glob("**/test.parquet")
    result = CliRunner().invoke(commands, ["evaluate", str(run), str(stored), "-o", "again.csv"])
    assert result.exit_code == 0, result.output
    np.testing.assert_allclose(pd.read_csv("again.csv", index_col="group"), scores, rtol=1e-6)


def test_evaluate_warns_of_drift_and_refuses_what_it_cannot_score():
    (run, _), new = finish(BOOSTED | {"rounds": 2}), deaths(400, seed=1)
    scores, said = evaluated(run, new.assign(sex=["f", "m"] * 200), by=["sex"])
    assert "drifted" not in said and scores.rows["sex=f"] == 200
    drifted = new.assign(age=new.age + 15, dose=new.dose.where(new.age > 60), ward="east")
    _, said = evaluated(run, drifted.drop(columns="w"))
    for words in ("'age' has drifted: its mean", "cells are gaps", "100% of its values are 'east'"):
        assert words in said
    assert "not weighted" in said
    scores, said = evaluated(run, new.assign(outcome=new.outcome.where(new.index >= 7)))
    assert scores.rows["all"] == 393 and "Left out 7 of 400" in said
    for rows, options, words in [
        (new.drop(columns="outcome"), {}, "lacks the target 'outcome'"),
        (new.assign(outcome="lost"), {}, "'lost' in column 'outcome', row 2 .* survived, died"),
        (new, {"by": ["agee"]}, "no column 'agee'"),
        (new, {"threshold": 7}, "between 0 and 1"),
    ]:
        with pytest.raises(FedtabError, match=words):
            evaluated(run, rows, **options)


def test_a_model_of_a_rare_class_has_learned_something_if_it_beats_a_constant():
    table = deaths()
    table[(table.outcome == "survived") | (table.index % 2 == 0)].to_csv("visits.csv", index=False)
    record = read_record(finish(BOOSTED | {"rounds": 2})[0])
    assert record.details["predicts_one_class"] and not record.learned_nothing
    assert replace(record, scores=record.scores | {"brier": 0.2}).learned_nothing


def test_scikit_learns_tools_take_the_model():
    run, _ = finish()
    model, test = fedtab.load_model(run), rows_of(run, "test")
    frame, y, scores = (
        test[model.columns].astype({"age": float}),
        test.outcome,
        read_record(run).scores,
    )
    for scorer, name in [("accuracy",) * 2, ("roc_auc", "auc"), ("neg_log_loss", "log_loss")]:
        found = metrics.get_scorer(scorer)(model, frame, y, sample_weight=test.w)
        assert abs(found) == pytest.approx(scores[name])
    importance = permutation_importance(
        model, frame, y, scoring="roc_auc", n_repeats=1, random_state=0
    )
    assert model.columns[importance.importances_mean.argmax()] == "age"
    (surviving,) = partial_dependence(model, frame, ["age"], grid_resolution=2)["average"]
    assert list(model.classes_) == ["died", "survived"] and surviving[0] > surviving[1] + 0.05
    drawn = CalibrationDisplay.from_estimator(model, frame, y, pos_label="died")
    np.testing.assert_array_equal(drawn.y_prob, model.predict_proba(frame)["died"])
    assert list(model.predict_proba(frame)) == model.classes == ["survived", "died"]


@pytest.mark.parametrize(
    ("entry", "scorer", "name"),
    [
        (clinic(target="days", task="regression", drop="patient"), "r2", "r2"),
        (clinic(target="ward"), "neg_log_loss", "log_loss"),
        (clinic(target="ward"), "roc_auc_ovr", "auc"),
    ],
)
def test_scorers_take_regressions_and_several_classes(entry, scorer, name):
    deaths().fillna({"ward": "west"}).to_csv("visits.csv", index=False)
    run, row = finish(entry=entry)
    test = rows_of(run, "test")
    found = metrics.get_scorer(scorer)(fedtab.load_model(run), test, test[entry["target"]])
    assert abs(found) == pytest.approx(abs(row[name]))
