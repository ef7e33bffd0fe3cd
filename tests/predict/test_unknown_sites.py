"""Leaving the rows of a site without a model empty."""

from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import fedtab
from fedtab.cli.main import commands
from fedtab.errors import FedtabError
from tests.predict.runs import DAYS, finished
from tests.studies import visits

SOLO = {"type": "gbdt", "algorithm": "solo", "rounds": 3}
pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore::UserWarning")]


def rows():
    return visits().dropna()[:4].assign(hospital=["A", "new", None, "B"])


@pytest.mark.parametrize("dataset", [None, DAYS], ids=["classes", "numbers"])
def test_the_other_rows_are_scored_as_without_them(dataset):
    model = fedtab.load_model(finished(SOLO, dataset=dataset))
    with pytest.raises(FedtabError, match=r"none for 'new'.*--allow-unknown-sites"):
        model.predict(rows())
    for predict in (model.predict, model.predict_proba)[: 1 if dataset else 2]:
        with pytest.warns(UserWarning, match="2 of 4 rows have no prediction"):
            found = predict(rows(), allow_unknown_sites=True)
        assert found.iloc[[1, 2]].isna().all(axis=None)
        assert found.iloc[[0, 3]].values.tolist() == predict(rows().iloc[[0, 3]]).values.tolist()
    with pytest.raises(FedtabError, match="none for 'new'"):
        model.predict(rows().assign(hospital="new"), allow_unknown_sites=True)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_the_command_leaves_their_cells_empty(name):
    run = finished(SOLO)
    rows().to_csv("new.csv", index=False)
    arguments = ["predict", str(run), "new.csv", "-o", name, "--allow-unknown-sites"]
    assert "The first is row 3" in CliRunner().invoke(commands, arguments).output
    scored = (pd.read_csv if Path(name).suffix == ".csv" else pd.read_parquet)(name)
    is_empty = scored.filter(regex="prediction|probability").isna()
    assert is_empty.mean(axis=1).tolist() == [0, 1, 1, 0]
