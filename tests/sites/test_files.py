"""Files that a site must read as a simulation would, and that its model must read again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fedtab.data.shards import Shards
from fedtab.errors import FedtabError
from fedtab.predict.scorer import Scorer
from fedtab.sites.site.holdings import OwnFile
from fedtab.sites.site.policy import Policy
from fedtab.survey.aggregates import survey_at_site
from fedtab.survey.federation import survey_sites
from fedtab.survey.reading import Request
from tests.sites.federation import FOLDER, Federation, hospitals, leaves

pytestmark = pytest.mark.usefixtures("here")
GBDT = {"rounds": 2}


def features(federation):
    return [column.name for column in Shards.open(federation.shards).schema.columns]


def predicted_at(site, source):
    return Scorer(Path(site, "runs/live/t/m/0")).score(source, None, {}).predicted


def test_a_column_named_site_is_not_lost_to_the_sites_names(monkeypatch):
    frames = {name: frame.rename(columns={"ward": "site"}) for name, frame in hospitals().items()}
    federation = Federation(monkeypatch, frames)
    for run in (federation.train, federation.rehearse):
        with pytest.raises(FedtabError, match=r"'site' .* Give `client_column` a new name"):
            run(GBDT)
    federation.train(GBDT, drop=["days", "site"])
    assert features(federation) == ["age", "dose"]

    replies = {n: survey_at_site(host.file, Policy(), None) for n, host in federation.hosts.items()}
    request = Request(FOLDER, "outcome", client_column=None, drop=(), task=None, reading={})
    given = {each.keys: each.value for each in survey_sites(request, None, replies).given}
    federation.train(GBDT, client_column=given["client_column",])
    assert features(federation) == ["age", "dose", "site"]


def test_a_site_may_call_itself_by_another_name_in_its_file(monkeypatch):
    frames = hospitals()
    frames["oslo"] = frames["oslo"].drop(columns="dose").assign(site="Rikshospitalet")
    frames["oslo"].loc[:9, "site"] = None
    record, _ = Federation(monkeypatch, frames).train(GBDT)
    assert record.data.train_rows + record.data.valid_rows + record.data.test_rows == 450
    expected = predicted_at("oslo", frames["oslo"].drop(columns="site"))
    np.testing.assert_array_equal(predicted_at("oslo", Path("files/oslo.csv")), expected)


def test_a_site_predicts_its_file_with_two_columns_of_one_name(monkeypatch):
    frames = hospitals()
    frames["graz"] = pd.concat([frames["graz"], frames["graz"].dose * 2], axis=1)
    Federation(monkeypatch, frames).train(GBDT)
    assert len(predicted_at("graz", Path("files/graz.csv"))) == 150


def test_a_site_predicts_its_stata_file_whose_labels_the_study_replaces(monkeypatch):
    frames = hospitals()
    federation = Federation(monkeypatch, frames)
    frames["graz"].astype({"ward": "category"}).to_stata("v.dta", write_index=False, version=118)
    federation.hosts["graz"].file = OwnFile("graz", Path("v.dta"), {})
    federation.train(GBDT, values={"ward": {"east": "E", "west": "W", "Zürich": "Z"}})
    expected = predicted_at("graz", frames["graz"])
    np.testing.assert_array_equal(predicted_at("graz", Path("v.dta")), expected)


def test_the_policy_hides_the_row_labels_too(monkeypatch):
    frames = hospitals()
    federation = Federation(monkeypatch, frames, columns=list(frames["graz"]))
    for name, frame in frames.items():
        frame.set_axis(frame.index * 7 + 1000).to_csv(f"files/{name}.csv")
    federation.train(GBDT, categorical=["column 1"])
    assert features(federation) == ["age", "dose", "ward"]
    with pytest.raises(FedtabError, match="rule `columns`"):
        federation.train(GBDT, group_column="column 1")


def test_columns_that_a_site_cannot_apply_are_refused(monkeypatch):
    federation = Federation(monkeypatch, hospitals())
    names = ["age", "dose", "ward", "outcome", "days"]
    assert federation.train(GBDT, header=True, columns=names)[0].status == "ok"
    with pytest.raises(FedtabError, match="basel: The study's `columns` do not fit its file"):
        federation.train(GBDT, header=True, columns=["dose", "age", *names[2:]])


def test_a_warning_names_neither_the_file_nor_an_odd_row(monkeypatch):
    frames = hospitals()
    frames["graz"].loc[4, "dose"] = 98765432
    federation = Federation(monkeypatch, frames)
    federation.train(GBDT)
    texts = {leaf for leaf in leaves(federation.messages) if isinstance(leaf, str)}
    assert [text for text in texts if "'dose' has values that lie far outside the others." in text]
    assert not [text for text in texts if "graz.csv" in text or "row 6" in text]
