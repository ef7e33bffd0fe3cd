"""The page and the model card of small studies that are really trained."""

from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from fedtab.cli import messages
from fedtab.jobs.stamps import write_stamp
from fedtab.report import MODEL_CARD
from fedtab.report.figures import decision
from fedtab.report.page.answer.card import card
from fedtab.report.page.answer.case import Case
from fedtab.report.page.model_card import model_card
from fedtab.report.products import make
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.recommendation import choose
from fedtab.settings.figures import FigureSettings
from tests.report.reading import Html, assert_fits_a_phone, read_csv
from tests.studies import clinic, make_run, plan_of, visits

MODELS = {
    "gbdt": {"rounds": 5, "depth": 2},
    "alone": {"type": "gbdt", "algorithm": "solo", "rounds": 3, "depth": 2},
}
SHOWN = ("alone-clinic", "by-site-clinic", "subgroups-clinic")


def trained(seeds=(0, 1), experiment=(), **changes):
    """Return the plan and the selection. Of the page's parts, only the tables in SHOWN are made."""
    random, table = np.random.default_rng(0), visits(1500)
    is_long = table.days + random.normal(0, 3, len(table)) > 15
    table = table.assign(
        outcome=np.where(is_long, "yes", "no"),
        sex=random.choice(["f", "m", "<x>"], len(table), p=[0.49, 0.49, 0.02]),
        year=random.integers(2000, 2010, len(table)),
        w=random.integers(1, 5, len(table)),
    )
    if "group_column" in changes:
        table["pair"] = np.arange(len(table)) // 2
    table.to_csv("visits.csv", index=False)
    plan = plan_of(
        {"models": list(MODELS), "partitions": "natural", "clients": "sites", **dict(experiment)},
        models=MODELS,
        datasets={"clinic": clinic(subgroups=["sex"], **changes)},
        seeds=list(seeds),
        metric="auc",
        threshold={"sensitivity": 0.9},
    )
    for run in plan.runs:
        make_run(run)
    root, page = Path(plan.root), plan.products["results/t/report.html"]
    steps = [step for path, step in plan.products.items() if Path(path).stem in SHOWN]
    for step in steps:
        make(step.settings, root, Path(step.output))
    parts = {"tables": [f"tables/{Path(step.output).stem}" for step in steps], "figures": []}
    make(page.settings | {"page": page.settings["page"] | parts}, root, Path(page.output))
    return plan, Selection.from_json(root, page.settings["selection"])


def read(path):
    return Html(Path(path).read_text(encoding="utf-8"))


def test_what_the_page_says_follows_from_the_predictions(here):
    plan, selection = trained(weight_column="w")
    answer, root = card(selection, "clinic"), Path(plan.root)
    folder = Path(answer.command.split()[2])
    test = pd.read_parquet(folder / "predictions.parquet")
    truth, risk = test.truth == "yes", test.probability_yes
    flagged, per_thousand = (
        risk >= answer.case.decision.threshold,
        1000 * test.weight / test.weight.sum(),
    )
    caught, missed, false = (
        round(per_thousand[rows].sum())
        for rows in (truth & flagged, truth & ~flagged, ~truth & flagged)
    )
    flags = answer.topics["What it flags"]
    assert f"{caught + missed} are “yes”. It catches {caught} of them and misses {missed}." in flags
    assert f"other {1000 - caught - missed}, it falsely flags {false}." in flags
    assert "for a sensitivity of 90% on the validation rows" in flags
    assert answer.basis.endswith("All scores are weighted by “w”.")

    figure = decision.draw(selection, FigureSettings())
    assert_fits_a_phone(figure)
    (x, y), (recall, precision) = (axes.lines[0].get_xydata().T / 100 for axes in figure.axes[:2])
    assert np.trapezoid(y, x) == pytest.approx(
        roc_auc_score(truth, risk, sample_weight=test.weight)
    )
    area = np.diff(recall, prepend=0) @ precision
    assert area == pytest.approx(average_precision_score(truth, risk, sample_weight=test.weight))

    groups = {row["group"]: row for row in read_csv(root / "tables/subgroups-clinic.csv")}
    assert [groups[name]["is_small"] for name in ("f", "m", "<x>")] == ["false", "false", "true"]
    is_f = pd.read_csv("visits.csv").sex[test.row_id].to_numpy() == "f"
    sensitivity = np.average(flagged[is_f & truth], weights=test.weight[is_f & truth])
    assert float(groups["f"]["sensitivity"]) == pytest.approx(sensitivity, abs=0.02)
    assert float(groups["f"]["score_low"]) < float(groups["f"]["score"])
    assert answer.topics["Subgroups"].endswith("1 of 3 groups has too few cases to judge.")
    sites = read_csv(root / "tables/by-site-clinic.csv")
    assert {row["site"] for row in sites} == {"All", "A", "B", "C", "NA"}
    assert f"slope {float(sites[0]['calibration_slope']):.2f};" in answer.topics["Probabilities"]

    [link] = (each for each in read(root / "report.html").links if not each.startswith("#"))
    assert root / unquote(link) == folder / MODEL_CARD
    written = read(folder / MODEL_CARD)
    assert "x" not in written.tags
    for fact in (
        *(number.value for number in answer.numbers),
        "4 sites: “A”, “B”, “C” and “NA”",
        "Left out: 2 columns (“patient” and “days”)",
        "depth 2",
        "sex: <x> small",
        "not on later rows or new sites",
        "gave them no protection",
        f"a sensitivity of {np.average(flagged[truth], weights=test.weight[truth]):.1%} and",
        "to predict “outcome” from 5 predictors in 1,500 rows",
    ):
        assert fact in written.text

    for step in (*plan.runs, *plan.products.values()):
        for output in map(Path, step.outputs):
            output.parent.mkdir(exist_ok=True)
            output.touch()
        write_stamp(Path(step.output), step.stamp)
    assert "\n".join(answer.summary) in "\n".join(messages.success(plan.anew()))


def test_the_card_of_a_blend_describes_its_members(here):
    models = {"a": {"type": "gbdt", "rounds": 2}, "b": {"type": "glm"}}
    models["both"] = {"type": "blend", "members": ["a", "b"]}
    plan = plan_of({"models": list(models)}, models=models)
    for run in plan.runs:
        make_run(run)
    settings = plan.products["results/t/report.html"].settings
    selection = Selection.from_json(Path(plan.root), settings["selection"])
    division = selection.main_division("clinic")
    case = Case(selection, division, choose(selection, division, ["both"]))
    found, weights = model_card(case, {}), case.choice.record.details["blend"]
    assert f"trees ({weights['a']:.0%}) and a logistic regression (" in found.methods
    assert '"rounds": 2' in found.settings["member a"]


def test_later_rows_have_an_interval_from_one_seed(here):
    _, selection = trained([0], split="time", time_column="year", group_column="pair")
    answer = card(selection, "clinic")
    assert "earlier rows" in answer.question
    assert answer.numbers[2].remark.startswith("95% interval")
    text, data = (
        read(Path(answer.command.split()[2], MODEL_CARD)).text,
        answer.case.choice.record.data,
    )
    assert "not at new sites" in text
    left_out = 1500 - data.train_rows - data.valid_rows - data.test_rows
    assert text.count(f"Left out {left_out} of the rows") == 2  # exclusions and methods


def test_new_sites_get_a_summary_and_no_gain_over_training_alone(here):
    plan, selection = trained(range(4), split="new-site")
    answer = card(selection, "clinic")
    assert "site" in answer.question
    assert answer.numbers[1].heading == "To expect at one new site"
    assert answer.topics["Training alone"].startswith("Does not apply")
    assert answer.gaps == ""
    overall, *sites = read_csv(Path(plan.root, "tables/by-site-clinic.csv"))
    assert f"{100 * float(overall['score']):.2f}%" == answer.numbers[0].value
    assert len(sites) == 4
    assert all(float(site["low"]) < float(site["score"]) < float(site["high"]) for site in sites)
    page, groups = (
        read(Path(plan.root, n)) for n in ("report.html", "tables/subgroups-clinic.html")
    )
    assert page.text.count("t-test") == groups.text.count("t-test") == 1  # only subgroups use it
    text = read(Path(answer.command.split()[2], MODEL_CARD)).text
    assert "federated over 3 of 4 sites" in text
    assert "all test rows together" not in text
    assert f"Brier score {float(overall['brier']):.4f}" in text
    assert f"slope {float(overall['calibration_slope']):.2f};" in answer.topics["Probabilities"]


def test_the_gain_of_parties_at_new_sites_is_the_centre_of_its_interval(here):
    vertical = {"partitions": "vertical", "clients": 2}
    answer = card(trained(range(3), vertical, split="new-site")[1], "clinic")
    found = answer.case.alone
    assert found.score - found.baseline_score == pytest.approx(np.mean(found.gain.interval))
    assert found.score == answer.case.overall.mean
    assert "the mean over 3 held-out sites" in answer.basis
