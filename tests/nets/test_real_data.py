"""It runs only if FEDTAB_TEST_MIRROR names a folder laid out as for FEDTAB_MIRROR."""

import os
from pathlib import Path

import pytest

from fedtab.ingest.download import MIRROR, download
from fedtab.study.plan import Plan
from fedtab.study.study import load_study
from tests.studies import make_run

FOLDER = os.environ.get("FEDTAB_TEST_MIRROR")
HOME = Path.cwd()


@pytest.mark.skipif(not FOLDER, reason="FEDTAB_TEST_MIRROR does not name a folder of data")
@pytest.mark.usefixtures("here")
def test_fedsgd_loses_nothing_on_adult_when_each_client_holds_one_class(monkeypatch):
    monkeypatch.setenv(MIRROR, str(HOME / FOLDER))
    grid = {"datasets": "adult", "partitions": ["iid", "labels-1"], "clients": 10, "models": "mlp"}
    models = {"mlp": {"algorithm": "fedsgd", "encoding": "piecewise"}}
    study = {"name": "s", "seeds": 0, "experiments": [grid], "models": models}
    plan = Plan(load_study(study, [Path("study.yaml")]))
    for step in plan.downloads.values():
        download(step.context["urls"], step.settings["sha256"], Path(step.output))
    iid, skewed = (make_run(run).scores["accuracy"] for run in plan.runs)
    assert skewed >= 0.865
    assert skewed == pytest.approx(iid, abs=0.003)
