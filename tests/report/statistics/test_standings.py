import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fedtab.report.page.answer.best import comparison
from fedtab.report.page.answer.card import card
from fedtab.report.statistics.standings import standings
from fedtab.report.tables.models import differences, scores
from tests.report.reading import column, texts
from tests.report.studies import scored

HIGH, LOW = [0.90, 0.92, 0.91, 0.89, 0.93], [0.71, 0.72, 0.70, 0.70, 0.72]


def result_of(selection):
    return standings(selection, *selection.divisions)


def words(selection):
    return comparison(selection, "a")["On the test rows"]


def verdicts(selection):
    table = differences.build(selection, "")
    return dict(zip(*(texts(column(table, name)) for name in ("Model", "Verdict")), strict=True))


def test_a_clear_winner_is_named_and_baselines_do_not_compete(tmp_path):
    selection = scored(tmp_path, {"solo": [1] * 5, "centralised": [1] * 5, "a": LOW, "b": HIGH})
    assert verdicts(selection) == {"b": "winner", "a": "worse"}
    assert words(selection).startswith("b clearly leads the federated models.")
    # The differences have a deviation of 0.01, and 200 test rows stand against 800 others.
    assert "by 20.00 points of accuracy (95% interval 18.14 to 21.86)" in words(selection)
    assert "With 71.00% on the same rows, a loses 29.00" in card(selection, "a").topics["Pooling"]


def test_two_identical_models_yield_no_winner(tmp_path):
    selection = scored(tmp_path, {"a": HIGH, "b": [x + 1e-16 for x in HIGH], "c": LOW})
    assert verdicts(selection) == {"a": "no clear winner", "b": "same scores", "c": "worse"}
    assert words(selection).startswith("No clear winner among the models.")
    assert "It ties with b." in words(selection)


def test_one_seed_names_no_winner(tmp_path):
    selection = scored(tmp_path, {"a": [0.9], "b": [0.1]})
    assert verdicts(selection)["b"] == "1 seed: no test"
    assert words(selection).startswith("No winner can be named without a test.")


def test_the_correction_covers_every_pair(tmp_path):
    others = {name: np.roll(HIGH, n) - 0.01 for n, name in enumerate("cde", 1)}
    result = result_of(scored(tmp_path, {"b": LOW, "a": HIGH, **others}))
    tests = sorted(
        2 * stats.t.sf(np.mean(d) / np.std(d, ddof=1) / 0.45**0.5, 4)
        for d in (np.subtract(own, LOW) for own in (HIGH, *others.values()))
    )
    assert result.leads["b"].p_value == pytest.approx(tests[0])
    assert result.leads["b"].p_holm == pytest.approx(10 * tests[0])


def test_the_lowest_error_leads(tmp_path):
    result = result_of(scored(tmp_path, {"a": HIGH, "b": LOW}, "rmse"))
    assert (result.leader, result.has_winner) == ("b", True)


def test_models_meet_on_the_seeds_that_they_share(tmp_path):
    selection = scored(tmp_path, {"lucky": [0.8], "steady": [0.9, 0.5, 0.5]})
    assert result_of(selection).leader == "steady"
    assert "behind by 10.00 points of accuracy on the seeds that both finished" in words(selection)
    assert not any(cell.bold for cell in scores.build(selection, "").rows[0])


def test_gaps_are_no_victory(tmp_path):
    runs = {"wild": [*HIGH[:4], "diverged"], "calm": LOW, "lost": ["failed"] * 5}
    selection = scored(tmp_path, runs)
    assert verdicts(selection) == {
        "calm": "no clear winner",
        "wild": "better, but unsteady",
        "lost": "no score",
    }
    assert "without a score are not compared: lost" in words(selection)
    assert "“Better, but unsteady” means" in " ".join(differences.build(selection, "").notes)


@settings(max_examples=15)
@given(
    st.dictionaries(
        st.sampled_from(["a", "b", "c", "solo", "centralised"]),
        st.lists(st.sampled_from([0, 0.5, 0.51, 1, "failed", "diverged"]), min_size=1, max_size=3),
        min_size=1,
    ),
    st.sampled_from(["auc", "mae"]),
)
def test_any_outcome_has_an_answer_that_agrees_with_the_table(tmp_path_factory, runs, metric):
    selection = scored(tmp_path_factory.mktemp("study"), runs, metric)
    has_winner = "winner" in [row["verdict"] for row in differences.build(selection, "").csv_rows]
    assert has_winner == ("clearly leads" in words(selection))
    assert card(selection, "a").verdict


@pytest.mark.parametrize(
    ("pooled", "words"),
    [(LOW, "raises MAE by 0.2 (95% interval 0.1814 to 0.2186)"), (HIGH, "the same as a")],
)
def test_the_loss_against_pooling_in_an_error(tmp_path, pooled, words):
    selection = scored(tmp_path, {"a": HIGH, "centralised": pooled}, "mae")
    assert words in card(selection, "a").topics["Pooling"]
