"""The top of the page: one model, against the best that each site could do alone."""

import re
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedtab.registry import MODEL_TYPES, PARTITIONERS
from fedtab.report.page import words
from fedtab.report.page.answer.best import comparison
from fedtab.report.page.answer.card import card
from fedtab.report.page.answer.sentences import as_shown, number
from fedtab.report.results.measures import MEASURES
from fedtab.report.statistics.gains import picks_its_round
from fedtab.report.tables.recommended import alone
from fedtab.runs.record import Record
from fedtab.study.models import resolve_models
from tests.report.reading import column, texts
from tests.report.studies import CLASSIFICATION, COSTS, at_sites, finish, grid, select, validated

# Validation rows favour the trees at North and the line at South, whatever the test rows say.
MODELS = {
    "mlp": ("fedavg", "mlp", (0.4, 0.4), (0.95, 0.95)),
    "gbdt": ("histogram", "gbdt", (0.3, 0.3), (0.9, 0.8)),
    "trees": ("solo", "gbdt", (0.5, 0.9), (0.7, 0.5)),
    "line": ("solo", "linear", (0.6, 0.6), (0.6, 0.7)),
    "lucky": ("centralised", "gbdt", (0.3, 0.3), (0.99, 0.99)),
    "sound": ("centralised", "mlp", (0.2, 0.2), (0.9, 0.9)),
}


def changed(**changes):
    return {name: (*spec, changes.get(name, {})) for name, spec in MODELS.items()}


def values(answer):
    return [float(each.value.rstrip("%").replace("−", "-")) for each in answer.numbers]


def top(answer):
    numbers = [text for each in answer.numbers for text in each]
    parts = answer.verdict, answer.setting, answer.gaps, *numbers, answer.basis
    return " ".join([*parts, *answer.topics.values(), answer.advice])


def test_each_site_picks_its_own_best_and_all_figures_are_of_one_model(tmp_path):
    costs = {"costs": COSTS | {"train_seconds": 7, "bytes_up": 5000, "bytes_down": 0}}
    selection = at_sites(tmp_path, changed(gbdt=costs))
    answer = card(selection, "a")
    assert answer.verdict == "The federated model to choose is F-GBDT. It beats training alone."
    assert values(answer) == pytest.approx([82.5, 70, 12.5], abs=0.4)
    assert answer.case.alone.gain.mean == pytest.approx(values(answer)[2] / 100, abs=1e-4)
    assert answer.command.split()[2].endswith("/gbdt/0")
    assert "7.00 s" in answer.topics["Cost"]
    assert "5.00 kB" in answer.topics["Cost"]
    pooled, own, loss = map(Decimal, re.findall(r"\d+\.\d+", answer.topics["Pooling"])[:3])
    assert (round(pooled), float(own), loss) == (90, values(answer)[0], pooled - own)

    table = alone.build(selection, "")
    assert texts(column(table, "Site")) == ["All", "South", "North"]
    assert texts(column(table, "Picked alone"))[1:] == ["line 100%", "trees 100%"]
    in_table = [column(table, name)[0].text for name in ("With model", "Alone", "Gain")]
    assert in_table == [each.value.rstrip("%") for each in answer.numbers]
    assert all(
        f"{each.heading}: {each.value}" in " ".join(answer.summary) for each in answer.numbers
    )


def test_the_answer_has_no_terms_of_the_trade(tmp_path):
    text = top(card(at_sites(tmp_path, changed(trees={1: "failed"})), "a"))
    assert not re.search(r"Holm|SOLO|natural|iid|client|seed|\bp [<=]|centralised", text)


scores = st.tuples(*[st.floats(0.05, 0.95)] * 2)


@settings(max_examples=10)
@given(st.lists(scores, min_size=len(MODELS), max_size=len(MODELS)))
def test_test_rows_change_no_baseline_and_no_recommendation(tmp_path_factory, drawn):
    models = {
        name: (*spec[:3], own) for (name, spec), own in zip(MODELS.items(), drawn, strict=True)
    }
    case = card(at_sites(tmp_path_factory.mktemp("study"), models, seeds=2), "a").case
    assert (case.choice.model, case.choice.run.key.seed, case.pooled.model) == ("gbdt", 0, "sound")
    assert [pair.baseline.model for pair in case.alone.pairs] == ["trees", "line"] * 2


def test_without_each_sites_loss_all_take_the_best_overall(tmp_path):
    older = {"valid_scores": {}, "client_valid_scores": []}
    changes = changed(trees=older | {"curve": [0.3] * 3}, line=older | {"curve": [0.2] * 3})
    assert card(at_sites(tmp_path, changes), "a").case.alone.baselines == {"line": 10}
    withheld = {"client_valid_scores": [{"valid_rows": 3}, {"valid_rows": 400, "log_loss": 0.1}]}
    pairs = card(at_sites(tmp_path, changed(trees=withheld)), "a").case.alone.pairs
    assert [pair.baseline.model for pair in pairs[:2]] == ["line", "trees"]


@pytest.mark.parametrize(
    ("losses", "rows", "settings", "picks"),
    [
        ((0.5, 0.9), 40, {}, ["line", "line"]),  # too few rows to go against all sites' verdict
        ((0.59, 0.59), 40, {}, ["trees", "trees"]),
        ((0.59, 0.59), 40, {"patience": 10}, ["line", "line"]),  # a penalty of 1 / 40
        ((0.59, 0.59), 400, {"patience": 10}, ["trees", "trees"]),
    ],
)
def test_few_validation_rows_do_not_lead_a_site_astray(tmp_path, losses, rows, settings, picks):
    trees = validated(*losses, rows=rows) | {"settings": {"algorithm": "solo", **settings}}
    models = changed(trees=trees, line=validated(0.6, 0.6, rows=rows))
    pairs = card(at_sites(tmp_path, models, 1), "a").case.alone.pairs
    assert [pair.baseline.model for pair in pairs] == picks


@pytest.mark.parametrize("kind", sorted(set(MODEL_TYPES) - {"blend"}))
def test_a_record_tells_whether_validation_rows_chose_its_round(kind):
    solo = resolve_models({"m": {"type": kind, "algorithm": "solo"}}, "cpu")["m"]
    record = Record("a", "iid", 2, "m", 0, "ok", CLASSIFICATION, kind, solo.values())
    assert picks_its_round(record) != solo.settings.schedule().keep_last


def test_an_unlucky_choice_alone_does_not_flatter_the_gain_in_silence(tmp_path):
    assert "hindsight" not in card(at_sites(tmp_path, MODELS), "a").topics["Training alone"]
    models = MODELS | {"line": ("solo", "linear", (0.6, 0.6), (0.9, 0.7))}
    text = card(at_sites(tmp_path, models), "a").topics["Training alone"]
    assert re.search(r"line throughout would have scored 7[45]\.\d+%.* F-GBDT gains 7\.", text)
    models = MODELS | {"line": ("solo", "linear", (0.6, 0.6), (0.99, 0.79))}
    verdict = card(at_sites(tmp_path, models), "a").verdict
    assert verdict.endswith(
        "It beats training alone, but that depends on which models the sites pick."
    )


@given(st.floats(0, 1), st.floats(0, 1), st.integers(-12, 12), st.sampled_from(["auc", "mse"]))
def test_the_gain_is_the_difference_of_the_numbers_shown(own, other, power, metric):
    scale = 10.0**power if metric == "mse" else 1
    shown = (number(value, metric) for value in as_shown(own * scale, other * scale, metric))
    own, other, gain = (Decimal(text.replace("−", "-").replace(",", "")) for text in shown)
    assert gain == (other - own if metric == "mse" else own - other)


@pytest.mark.parametrize(
    ("kind", "score", "sent", "seeds", "expected"),
    [
        ("glm", 0.899, 3_400_000, 5, "other is simpler and is as good"),
        ("rf", 0.899, 1000, 5, "other sends only 1.00 kB and is as good"),
        ("glm", 0.99, 1000, 5, "other is simpler, sends only 1.00 kB and does even better"),
        ("rf", 0.899, 3_400_000, 5, ""),
        ("mlp", 0.899, 1000, 5, ""),
        ("glm", 0.87, 1000, 2, ""),  # within the noise of two seeds, but far behind
        ("glm", 0.899, 1000, 1, ""),
    ],
)
def test_a_simpler_or_cheaper_model_that_is_as_good_is_named(
    tmp_path, kind, score, sent, seeds, expected
):
    costs = {"costs": COSTS | {"bytes_up": 0, "bytes_down": sent}}
    models = {
        "gbdt": ("histogram", "gbdt", (0.3, 0.3), (0.9, 0.9)),
        "other": ("", kind, (0.31, 0.31), (score, score), costs),
    }
    text = card(at_sites(tmp_path, models, seeds), "a").topics.get("As good", "")
    assert text.startswith(expected)
    assert bool(text) == bool(expected)


def test_what_was_not_measured_is_not_shown_as_zero(tmp_path):
    cost = card(at_sites(tmp_path, changed(gbdt={"costs": {"best_round": 2}})), "a").topics["Cost"]
    assert cost == "Its training time was not recorded. Its traffic was not recorded."


@pytest.mark.parametrize("status", ["failed", "skipped", "missing", "diverged"])
@pytest.mark.parametrize(
    ("model", "seeds", "effect"),
    [
        ("mlp", range(3), "F-MLP could not be considered, and might be better."),
        ("line", [0], "the sites might do better alone than shown"),
        ("sound", [2], "The comparison with pooling is incomplete."),
    ],
)
def test_the_top_says_what_runs_without_a_score_do(tmp_path, status, model, seeds, effect):
    answer = card(at_sites(tmp_path, changed(**{model: dict.fromkeys(seeds, status)}), 3), "a")
    assert answer.gaps.startswith(f"{len(seeds)} of 18 runs ha")
    assert f"no score: {len(seeds)} {status.replace('missing', 'not run')}." in answer.gaps
    assert effect in answer.gaps
    assert answer.gaps.count(".") == 2
    assert answer.summary[1] == f"  {answer.gaps}"


def test_the_figures_say_on_how_many_repeats_they_rest(tmp_path):
    answer = card(at_sites(tmp_path, changed(gbdt={0: "failed"}, mlp={1: "failed"}), 3), "a")
    assert "The figures rest on 2 of 3 repeats." in answer.gaps
    assert "The comparison with F-MLP rests on fewer repeats." in answer.gaps
    assert "over 2 repeats" in answer.basis
    assert answer.command.split()[2].endswith("/gbdt/1")


def test_gaps_elsewhere_are_told_apart_from_those_that_move_the_answer(tmp_path):
    simulated, real = grid(), grid(partitions=["natural"], clients=["sites"])
    for key in simulated:
        finish(tmp_path, key)
    assert card(select(tmp_path, simulated), "a").gaps == ""
    gaps = card(select(tmp_path, simulated, grid(clients=[3])), "a").gaps
    assert gaps == "4 of 8 runs have no score: 4 not run. None of them bears on this answer."
    gaps = card(select(tmp_path, simulated, real), "a").gaps
    assert "No run finished with the table's sites, so this answer is about another" in gaps


def test_tuning_is_not_claimed_of_a_model_that_left_no_record(tmp_path):
    tuned = {"details": {"tuning": {"budget": 20}}}
    models = {name: changed(gbdt=tuned, mlp={0: "failed"})[name] for name in ("gbdt", "mlp")}
    assert comparison(at_sites(tmp_path, models, 1), "a")["Tuning"].startswith(
        "Every model that ran"
    )
    selection = at_sites(tmp_path / "b", changed(gbdt=tuned, mlp=tuned | {0: "diverged"}), 1)
    assert comparison(selection, "a")["Tuning"].startswith("F-MLP and F-GBDT had a search of 20")
    assert "were not tuned, which may flatter the gain" in card(selection, "a").topics["The model"]


def test_a_blend_is_as_tuned_as_its_members(tmp_path):
    tuned = {"details": {"tuning": {"budget": 20}}}
    mix = {"details": {"blend": {"gbdt": 0.75, "mlp": 0.25}}}
    models = {name: changed(gbdt=tuned, mlp=tuned)[name] for name in ("gbdt", "mlp")}
    selection = at_sites(
        tmp_path, models | {"both": ("mix", "blend", (0.1, 0.1), (0.9, 0.9), mix)}, 1
    )
    text = card(selection, "a").topics["The model"]
    assert "mixes F-GBDT 75% and F-MLP 25%" in text
    assert text.endswith("Of its 2 members, 2 had a search for settings.")
    assert "untuned" not in comparison(selection, "a")["Tuning"]


statuses = st.sampled_from(["ok", "ok", "failed", "skipped", "missing", "diverged"])


@settings(max_examples=25)
@given(
    st.fixed_dictionaries(dict.fromkeys(MODELS, st.tuples(statuses, statuses))),
    st.sampled_from(["auc", "mse"]),
)
def test_the_sentences_agree_whichever_runs_finish(tmp_path_factory, outcomes, metric):
    models = changed(**{name: dict(enumerate(each)) for name, each in outcomes.items()})
    selection = at_sites(tmp_path_factory.mktemp("study"), models, 2, metric)
    answer, finished = card(selection, "a"), {m for m, each in outcomes.items() if "ok" in each}
    absent = sum(status != "ok" for each in outcomes.values() for status in each)
    assert answer.gaps.startswith(f"{absent} of 12 runs") == bool(absent)
    assert bool(answer.command) == bool(finished & {"mlp", "gbdt"})
    if case := answer.case:
        assert case.choice.model in finished
        assert case.label in answer.verdict
        assert (len(answer.numbers) == 3) == ("alone" in answer.verdict) == bool(case.alone)
        assert ("Not known" in answer.topics["Training alone"]) == (not case.alone)
        assert ("only candidate" in answer.topics["The model"]) == (not case.choice.rivals)
        assert not re.search(r"\bnan\b|None\b(?! of)", top(answer))
    if case and case.alone:
        assert ("It beats" in answer.verdict) <= (values(answer)[2] > 0)
        assert (
            alone.build(selection, "").rows[0][1].text == answer.numbers[2].value or metric == "mse"
        )


def test_every_type_score_and_partition_has_plain_words():
    assert set(MODEL_TYPES) <= set(words.KINDS)
    assert set(MEASURES) - {""} <= set(words.SCORES)
    assert set(PARTITIONERS) == {*words.PARTITIONS, "vertical"}
