"""Records on which a careless sentence would be false."""

from dataclasses import replace

import pytest

from fedtab.report.page.answer.best import comparison
from fedtab.report.page.answer.card import card
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.paired import paired_test
from fedtab.report.tables.clients import sites
from fedtab.runs.grid import RunKey
from fedtab.study.products import product_steps
from fedtab.study.step import Step
from fedtab.study.study import read_study
from tests.report.reading import column
from tests.report.studies import (
    CLASSIFICATION,
    fail,
    finish,
    grid,
    method,
    on_clients,
    scored,
    select,
)

HIGH, LOW = [0.90, 0.92, 0.91, 0.89, 0.93], [0.71, 0.72, 0.70, 0.70, 0.72]
BUDGET = {"epsilon": 1, "delta": 1e-5}
MIDDLE = [0.80, 0.83, 0.81, 0.80, 0.82]


def study_of(root, models):
    """models: by name, its algorithm, its type and a score for each seed."""
    runs = grid(models=models, seeds=range(5))
    for key in runs:
        algorithm, kind, scores = models[key.model]
        score = scores[key.seed]
        own = on_clients(score, score, rows=(100, 100)) | method(algorithm, kind)
        finish(root, key, scores={"accuracy": score}, **own)
    return select(root, runs)


def on_test_rows(selection, dataset="a"):
    return comparison(selection, dataset)["On the test rows"]


@pytest.mark.parametrize("better", [("histogram", "gbdt", HIGH), ("fedbn", "mlp", HIGH)])
def test_a_loss_to_training_alone_names_a_federated_model_that_gains(tmp_path, better):
    models = {"solo": ("solo", "mlp", MIDDLE), "mlp": ("fedavg", "mlp", LOW)}
    answer = card(study_of(tmp_path, models | {"better": better}), "a")
    assert answer.verdict == "The federated model to choose is F-MLP. But training alone beats it."
    assert (
        "better does better than training alone: it gains 9.80" in answer.topics["Training alone"]
    )


def test_a_gain_that_chance_could_explain_is_neither_claimed_nor_denied(tmp_path):
    models = {"solo": ("solo", "mlp", LOW), "mlp": ("fedavg", "mlp", [0.9, *LOW[1:]])}
    verdict = card(study_of(tmp_path, models), "a").verdict
    assert verdict.endswith("It is ahead of training alone, but not clearly.")


def test_wins_and_losses_that_cancel_are_a_tie_despite_rounding(tmp_path):
    assert paired_test([0.3 - 0.2, 0.7 - 0.8], 0.25).mean == 0
    assert "It ties with b." in on_test_rows(scored(tmp_path, {"a": [0.3, 0.7], "b": [0.2, 0.8]}))


def test_a_winner_is_not_called_better_than_models_that_it_never_met(tmp_path):
    text = on_test_rows(scored(tmp_path, {"a": HIGH, "b": LOW, "lost": ["failed"] * 5}))
    assert text.startswith("a clearly leads the federated models that have a score.")
    models = {"a": ("fedavg", "mlp", MIDDLE), "b": ("fedavg", "mlp", LOW)}
    text = on_test_rows(study_of(tmp_path / "personal", models | {"own": ("fedbn", "mlp", HIGH)}))
    assert text.startswith("a clearly leads the global models.")
    assert "Personal models are not ranked: own." in text


def test_a_baseline_without_a_record_does_not_compete(tmp_path):
    (tmp_path / "study.yaml").write_text(
        "name: t\nseeds: [0]\nmodels: {alone: {type: gbdt, algorithm: solo}}\nexperiments:\n"
        "- {datasets: [synthetic], partitions: [iid], clients: [2], models: [gbdt, alone]}\n"
    )
    study = read_study(tmp_path / "study.yaml")
    *_, page = product_steps(study, "t", lambda key: Step(key.folder, "", {}, ""))
    selection = Selection.from_json(tmp_path, page.settings["selection"])
    finish(tmp_path, RunKey("synthetic", "iid", 2, "gbdt", 0))
    fail(tmp_path, RunKey("synthetic", "iid", 2, "alone", 0))
    topics = card(selection, "synthetic").topics
    assert "alone" not in on_test_rows(selection, "synthetic")
    assert "no repeat has a score for both" in topics["Training alone"]


def test_a_skipped_seed_does_not_set_the_share_of_test_rows(tmp_path):
    selection = scored(tmp_path, {"a": HIGH, "b": LOW})
    for model in "ab":
        data = replace(CLASSIFICATION, test_rows=0)
        finish(tmp_path, RunKey("a", "iid", 2, model, 0), (), status="skipped", data=data)
    assert "95% interval" in on_test_rows(selection)


def test_the_answer_is_about_a_federation_with_rivals_and_says_that_there_are_others(tmp_path):
    grids = grid(clients=[1]), grid(clients=[3], models=["mlp"]), grid(clients=[5])
    for key in (key for each in grids for key in each):
        finish(tmp_path, key)
    assert card(select(tmp_path, *grids), "a").setting.startswith(
        "5 simulated sites, with rows dealt at random; one of 3 divisions"
    )


@pytest.mark.parametrize(
    ("other", "left_out"),
    [
        (method("fedbn"), "other has a model for each site"),
        ({"status": "diverged"}, "other diverged"),
        ({"curve": [None] * 3, "details": {"privacy": BUDGET}}, "other is private"),
        ({"curve": [None] * 3, **method("own.py", epsilon=1)}, "other has no validation loss"),
    ],
)
def test_the_advice_names_the_models_that_had_no_part_in_the_choice(tmp_path, other, left_out):
    runs = grid(models=["other", "mlp", "gbdt"])
    for key in runs:
        is_odd = key.model == "other" and not (key.seed and "status" in other)
        loss = {"other": 0.1, "mlp": 0.3, "gbdt": 0.2}[key.model]
        finish(tmp_path, key, **{"curve": [loss] * 3} | (other if is_odd else {}))
    answer = card(select(tmp_path, runs), "a")
    assert "/gbdt/0" in answer.command
    assert left_out in answer.topics["The model"] + answer.gaps
    assert ("has no differential privacy" in answer.topics.get("Privacy", "")) == (
        "private" in left_out
    )


def test_a_site_says_if_only_some_seeds_gave_it_a_score(tmp_path):
    runs = grid(["a"], ["natural"], ["sites"], ["solo", "mlp"], range(3))
    for key in runs:
        own = on_clients(*[0.5, 0.6][: 1 + bool(key.seed)], rows=(10, 30))
        finish(tmp_path, key, **own, **method(key.model))
    marks = [cell.mark for cell in column(sites.build(select(tmp_path, runs), ""), "95% interval")]
    assert marks == ["2 seeds", ""]
