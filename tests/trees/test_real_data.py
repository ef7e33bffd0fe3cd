"""The scores that the `fedtree` preset aims at. The other tests need no data, so these run only
if FEDTAB_TEST_MIRROR names a folder laid out as for FEDTAB_MIRROR.
"""

import os
from pathlib import Path
from statistics import fmean

import pytest

from fedtab.ingest.download import MIRROR, download
from fedtab.layout import PRESETS
from fedtab.study.plan import Plan
from fedtab.study.reading import read_yaml
from fedtab.study.study import load_study
from tests.studies import make_run

FOLDER = os.environ.get("FEDTAB_TEST_MIRROR")
HOME = Path.cwd()
PRESET = PRESETS["fedtree"]

pytestmark = [
    pytest.mark.skipif(not FOLDER, reason="FEDTAB_TEST_MIRROR does not name a folder of data"),
    pytest.mark.usefixtures("here"),
]


@pytest.fixture(autouse=True)
def mirror(monkeypatch):
    monkeypatch.setenv(MIRROR, str(HOME / FOLDER))


def aucs(experiment, **changes):
    """Run an experiment on the preset's models, after `changes` to them."""
    preset = read_yaml(PRESET)
    models = {name: given | changes.get(name, {}) for name, given in preset["models"].items()}
    plan = Plan(load_study(preset | {"experiments": [experiment], "models": models}, [PRESET]))
    for step in (plan.downloads[path] for path in plan.runs[0].lineage()[-1].downloads):
        download(step.context["urls"], step.settings["sha256"], Path(step.output))
    return [make_run(run).scores["auc"] for run in plan.runs]


SHORT_OF_IT = pytest.mark.xfail(
    strict=True, raises=AssertionError, reason="50 rounds at a rate of 0.1 give 0.987"
)


@pytest.mark.parametrize(
    ("dataset", "least"), [("a9a", 0.90), pytest.param("cod-rna", 0.99, marks=SHORT_OF_IT)]
)
def test_boosting_reaches_the_talks_auc(dataset, least):
    (auc,) = aucs({"datasets": [dataset], "models": ["gbdt"], "clients": [2]})
    assert auc >= least


def test_xgboost_does_no_better_on_cod_rna():
    ours, theirs = aucs({"datasets": ["cod-rna"], "models": ["gbdt", "xgb-centralised"]})
    assert ours == pytest.approx(theirs, abs=0.001)


def test_private_boosting_is_useful_at_epsilon_1_and_falls_towards_chance():
    # Without masks every client adds the whole noise, which is the harder case.
    private = {"secure_aggregation": False, "sweep": {"epsilon": [1e-5, 0.01, 1]}}
    scores = aucs({"datasets": ["adult"], "models": ["private"], "seeds": [0, 1]}, private=private)
    least, small, one = scores[:2], scores[2:4], scores[4:]
    assert min(one) >= 0.85
    assert fmean(least) < fmean(small) < fmean(one)
    assert fmean(least) == pytest.approx(0.5, abs=0.1)
