"""What `fedtab init` says of later rows, new sites, weights, subgroups and rare outcomes."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

from fedtab.ingest.preprocess import prepare
from fedtab.sites.site.holdings import OwnFile
from fedtab.sites.site.policy import Policy
from fedtab.study.datasets import resolve_datasets
from fedtab.study.study import read_study
from fedtab.survey.aggregates import survey_at_site
from fedtab.survey.federation import survey_sites
from fedtab.survey.proposal import propose, study_text
from fedtab.survey.reading import Request
from tests.survey.test_init import STUDY, init_on, visits

pytestmark = pytest.mark.usefixtures("here")


def crashes(rows=400):
    rng = np.random.default_rng(0)
    return visits(rows).assign(
        ill=np.where(rng.random(rows) < 0.08, "yes", "no"),
        weight=rng.lognormal(4, 1.6, rows).round(2),
        yearVeh=rng.integers(1970, 2002, rows),
        yearacc=rng.integers(1997, 2003, rows),
        birth_date=pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(0, 9999, rows), "D"),
    )


def test_a_plain_table_gets_no_threshold_split_or_weight():
    said = init_on(visits()) + STUDY.read_text()
    assert not re.search("threshold|split:|weight_column", said)


def test_the_keys_that_it_names_can_be_pasted():
    table = crashes().assign(site=np.arange(400) % 3, caseid=[f"2:{k // 2}" for k in range(400)])
    said = init_on(table, "--client-column", "site")
    study = yaml.safe_load(STUDY.read_text())
    assert read_study(STUDY).settings.threshold == "balanced"
    assert study["datasets"]["visits"]["group_column"] == "caseid"
    keys = re.findall(r"`(\w+: [^`]+)`", said)
    assert keys == [
        *("split: time", "time_column: yearacc", "split: new-site", "weight_column: weight"),
        "subgroups: [age, sex]",
    ]
    entry = study["datasets"]["visits"] | yaml.safe_load("\n".join(keys[:2] + keys[3:]))
    dataset = resolve_datasets({"visits": entry}, STUDY.parent)["visits"]
    assert prepare(dataset.spec(), dataset.own_files)[1]["periods"]["test_from"] >= 2000


def test_real_sites_get_the_same_advice(here):
    crashes().to_csv("own.csv", index=False)
    reply = survey_at_site(OwnFile("a", here / "own.csv", {}), Policy(), None)
    request = Request(here / "federation", "ill", None, (), None, reading={})
    text = study_text(propose(survey_sites(request, None, dict.fromkeys("abc", reply))))
    assert yaml.safe_load(text)["threshold"] == "balanced"
    for key in ("time_column: yearacc", "split: new-site", "weight_column: weight"):
        assert key in text.replace("\n#", "")
