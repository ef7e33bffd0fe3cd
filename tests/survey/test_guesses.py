import numpy as np
import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from fedtab.study.estimates import Size
from fedtab.survey.checks import dependence
from fedtab.survey.findings import Setting, comment, content, yaml_lines
from fedtab.survey.labels import positive_class, translation
from fedtab.survey.proposal import BUDGET_SECONDS, choose_workload


@given(st.text(), st.text())
@example("yes", "null")
@example("<<", "a\u2028b\x85 #c: d\n")
@example("1e3", "0x1F")
def test_any_text_survives_as_key_value_item_and_comment(one, other):
    kept = [Setting(("a", one), other, other), Setting(("b",), one, one, is_item=True)]
    suggested = [
        Setting(("b",), other, one, True, True),
        Setting(("c", other), one, "", False, True),
    ]
    lines = [*yaml_lines([*kept, *suggested])]
    assert yaml.safe_load("\n".join([*comment(one + other), *lines])) == content(kept)
    taken = [line.replace("#? ", "", line.lstrip().startswith("#? ")) for line in lines]
    assert yaml.safe_load("\n".join(taken)) == content([*kept, *suggested])


def test_dependence_is_the_share_of_variance_that_a_column_explains():
    column, noise = np.random.default_rng(0).normal(size=(2, 20_000))
    assert dependence(column, column + noise, "regression") == pytest.approx(0.5, abs=0.03)
    assert dependence(column, (noise > 1).astype(int), "classification") == pytest.approx(
        0, abs=0.03
    )
    assert dependence(column, (column > 1).astype(int), "classification") == 1


@pytest.mark.parametrize(
    ("classes", "positive"),
    [
        ({"no": 1, "yes": 9}, "yes"),
        ({"-1": 1, "1": 9}, "1"),
        ({"readmitted": 9, "not readmitted": 1}, "readmitted"),
        ({"<=50K": 1, ">50K": 9}, ">50K"),
        ({"churned": 1, "stayed": 9}, "churned"),
    ],
)
def test_the_positive_class(classes, positive):
    assert positive_class(classes)[0] == positive


@pytest.mark.parametrize(
    ("own", "usual", "meant"),
    [
        ("1 2", "0 1", {"1": "0", "2": "1"}),
        ("0 1 2", "0 1", {"2": "1"}),
        ("m f", "female male", {"m": "male", "f": "female"}),
        ("stage1 stage2", "stage1 stage3", {}),
        ("cat dog", "cat fox owl", {}),
    ],
)
def test_translations(own, usual, meant):
    assert translation(dict.fromkeys(own.split(), 1), dict.fromkeys(usual.split(), 1))[0] == meant


@pytest.mark.parametrize("rows", [100, 5000, 50_000, 1_000_000])
def test_a_study_takes_minutes_and_samples_only_a_large_table(rows):
    workload = choose_workload(Size(rows, 30, 1), "natural", 4)
    assert workload.seconds <= BUDGET_SECONDS
    assert workload.seeds >= 5
    assert (workload.sample is not None) == (rows == 1_000_000)
