"""A regression in a study: its files, its table, its label and `load_results`."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fedtab
from fedtab.errors import FedtabError
from fedtab.federation.learner import Coefficient
from fedtab.report.products import make
from fedtab.runs.coefficients import read_coefficients, write_coefficients
from tests.studies import clinic, make_run, plan_of, visits

pytestmark = pytest.mark.usefixtures("here")
ODDS = {"type": "glm", "l2": 0, "encoding": "standard", "label": "Logistic <regression>"}
NOISY = {"path": "noisy.csv", "drop": ["patient", "dose"]}
RELEASED = Path(__file__).parents[1] / "released"


def finished(models, **dataset):
    """Return the plan, and the rows of its table."""
    table = visits().dropna(subset="ward").reset_index(drop=True)
    table["days"] += np.random.default_rng(0).normal(0, 4, len(table)).round(1)
    table["long"] = (table.days > 11) * 1
    table.drop(columns="outcome").to_csv("noisy.csv", index=False)
    experiment = {"models": [*models], "partitions": ["natural"], "clients": ["sites"]}
    plan = plan_of(experiment, models=models, datasets={"clinic": clinic(**NOISY | dataset)})
    for run in plan.runs:
        make_run(run)
    return plan, table


def drawn(plan, name):
    step = plan.products[f"{plan.root}/{name}"]
    make(step.settings, Path(plan.root), Path(step.output))
    return Path(step.output)


@pytest.mark.parametrize("target", ["long", "days"])
def test_the_table_has_the_intervals_of_statsmodels(target):
    task, other = ("classification", "days") if target == "long" else ("regression", "long")
    dataset = {"target": target, "task": task, "drop": [*NOISY["drop"], other]}
    plan, table = finished({"odds": ODDS, "glm": {}}, **dataset)
    shards = Path(plan.runs[0].context["shards"]).glob("client_*.parquet")
    rows = pd.concat(map(pd.read_parquet, shards)).query("split == 'train'").row_id
    reference = table.ward[rows].mode()[0]
    formula = f"{target} ~ age + C(ward, Treatment('{reference}'))"
    peer = (smf.logit if target == "long" else smf.ols)(formula, table.loc[rows]).fit()
    order = [0, 3, 1, 2]  # it puts categories first

    stored = pd.read_csv(Path(plan.runs[0].output).with_name("coefficients.csv"))
    assert list(stored.columns) == ["term", "estimate", "std_error"]
    np.testing.assert_allclose(stored.estimate, peer.params.iloc[order], 1e-6)
    page = drawn(plan, "tables/coefficients-clinic.md")
    shown = pd.read_csv(page.with_suffix(".csv")).query("model == 'odds'")
    intervals = peer.conf_int().iloc[order]
    np.testing.assert_allclose(shown[["low", "high"]], intervals, 1e-5)
    if target == "long":
        np.testing.assert_allclose(shown.odds_ratio_high, np.exp(intervals[1]), 1e-5)
        assert f"| {np.exp(peer.params.age):.3f} |".replace(" ", "") in page.read_text().replace(
            " ", ""
        )
    assert ("(intercept)" in page.read_text()) == (target == "days")
    assert page.read_text().count("Its penalty shrinks") == 1
    assert "Logistic &lt;regression&gt;" in page.with_suffix(".html").read_text()


def test_the_table_says_that_whole_weights_count_as_repeated_rows():
    dataset = {"target": "days", "task": "regression", "drop": [*NOISY["drop"], "long"]}
    plan, table = finished({"odds": ODDS}, **dataset, weight_column="age")
    shards = Path(plan.runs[0].context["shards"]).glob("client_*.parquet")
    rows = table.loc[pd.concat(map(pd.read_parquet, shards)).query("split == 'train'").row_id]
    formula = f"days ~ C(ward, Treatment('{rows.groupby('ward').age.sum().idxmax()}'))"
    peer = smf.ols(formula, rows.loc[rows.index.repeat(rows.age)]).fit()
    page = drawn(plan, "tables/coefficients-clinic.md")
    shown = pd.read_csv(page.with_suffix(".csv"))
    np.testing.assert_allclose(shown[["low", "high"]], peer.conf_int(), 1e-5)
    assert f"those of {rows.age.sum():,} rows" in page.read_text()


def test_terms_survive_their_file_and_are_no_formulas():
    terms = [
        Coefficient("=1+1", -0.1, 1e-300, ("-1", "a,b")),
        Coefficient("'quoted'\nx", None, None, ("+", "NA"), (0.0, 2.5)),
    ]
    write_coefficients(Path(), terms)
    assert read_coefficients(Path("coefficients.csv")) == terms
    assert pd.read_csv("coefficients.csv").term[0] == "'=1+1"


def test_the_baselines_and_load_results():
    twins = {name: {"type": "glm", "algorithm": name} for name in ("solo", "centralised")}
    dataset = {"target": "long", "drop": [*NOISY["drop"], "days"]}
    plan, _ = finished({"NA": {"type": "glm"}, **twins}, **dataset)
    drawn(plan, "metrics.csv")
    results = fedtab.load_results(plan.root)
    metrics = results.metrics.set_index("model")
    assert list(metrics.scope) == ["global", "personal", "global"]
    assert metrics.log_loss["NA"] == pytest.approx(metrics.log_loss["centralised"])
    assert metrics.log_loss["NA"] != pytest.approx(metrics.log_loss["solo"])
    assert dict(results.history.groupby("model")["round"].max()) == dict(metrics.rounds)
    rows = results.predictions.merge(results.metrics, on=list(results.metrics.columns[:5]))
    hits = (rows.truth == rows.prediction).groupby(rows.model).mean()
    assert dict(hits) == pytest.approx(dict(metrics.accuracy))


def test_under_a_vertical_partition_only_the_baselines_run():
    twins = {name: {"type": "glm", "algorithm": name} for name in ("solo", "centralised")}
    plan = plan_of({"models": ["glm", *twins], "partitions": ["vertical"]}, models=twins)
    alone, pooled = map(make_run, plan.runs)
    assert (alone.status, alone.scope, pooled.status) == ("ok", "global", "ok")
    assert alone.scores["log_loss"] > pooled.scores["log_loss"]


def test_load_results_opens_those_of_release_0_2_0():
    shutil.copytree(RELEASED / "0.2.0", "old")
    (folder,) = Path("old/results").iterdir()
    results = fedtab.load_results(folder)
    runs = len(list(folder.glob("runs/**/history.csv")))
    for frame in (results.history, results.predictions):
        assert len(frame.iloc[:, :5].drop_duplicates().merge(results.metrics)) == runs > 0
    unread = fedtab.load_results(folder)
    shutil.rmtree(folder / "runs")
    with pytest.raises(FedtabError, match=r"has lost its record\.json"):
        _ = unread.history
    with pytest.raises(FedtabError, match=r"old holds no run"):
        fedtab.load_results("old")


def test_a_label_changes_the_tables_and_retrains_nothing():
    def plan(**label):
        swept = {"type": "glm", "sweep": {"bins": [4, 8]}, **label}
        models = {"m": swept, "glm": {"search": {"l2": [1, 2]}} | label}
        return plan_of({"models": [*models]}, models=models)

    plain, named = plan(), plan(label="Mine")
    labels = [model.label for model in named.study.models.values()]
    assert labels == ["Mine (bins=4)", "Mine (bins=8)", "Mine"]
    assert [run.stamp for run in plain.runs] == [run.stamp for run in named.runs]
    assert all(step.stamp != named.products[name].stamp for name, step in plain.products.items())


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"label": 2024}, "label: 2024 should be one line of text"),
        ({"label": "a\nb"}, "should be one line of text"),
        ({"label": "F-RF"}, "would both be shown as 'F-RF'"),
        ({"lable": "x"}, "Did you mean 'label'"),
        ({"l2": -1}, "should be 'auto' or a number from 0"),
        ({"l2_pieces": 1}, "l2_pieces: needs a number above 0"),
        ({"encoding": "standard", "bins": 8}, "bins: needs `encoding: piecewise`"),
        ({"epsilon": 1}, "does not apply to glm"),
    ],
)
def test_bad_settings_are_named(own, message):
    with pytest.raises(FedtabError, match=message):
        plan_of({"models": ["glm", "rf"]}, models={"glm": own})


@pytest.mark.parametrize("name", ["glm", "blend", "tabm"])
def test_an_older_study_may_have_taken_a_new_types_name(name):
    (run,) = plan_of({"models": [name]}, models={name: {"type": "linear"}}).runs
    assert run.settings["type"] == "linear"
