import datetime
import io
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from fedtab.cli.main import commands
from fedtab.errors import FedtabError
from fedtab.layout import PRESETS
from fedtab.predict import scored_file
from fedtab.registry import MODEL_TYPES
from tests.predict.runs import DAYS, SITES, as_written, finished, stored_and_rows
from tests.studies import clinic, visits

pytestmark = pytest.mark.usefixtures("here")
ADDED = ["prediction", "probability_home", "probability_stay", "probability_transfer"]
SHORT = {name: {"type": name, "trees" if name == "rf" else "rounds": 2} for name in MODEL_TYPES}
del SHORT["blend"]  # it needs other runs: see tests/runs/test_blend.py
SHORT["xgb"]["max_ranks"] = 1
SHARED_SITES = {"partitions": ["natural"], "clients": [3]}
CASES = {
    **{name: (settings, SITES) for name, settings in SHORT.items()},
    "personal network": (SHORT["resnet"] | {"algorithm": "fedbn"}, SITES),
    "network alone": (SHORT["mlp"] | {"algorithm": "solo"}, SHARED_SITES),
    "trees alone": (SHORT["gbdt"] | {"algorithm": "solo"}, SHARED_SITES),
    "vertical": (SHORT["gbdt"], {"partitions": ["vertical"], "clients": [2]}),
    "private": (SHORT["gbdt"] | {"epsilon": 5}, SITES),
    **{name: (SHORT["gbdt"] | {"algorithm": name}, SITES) for name in ("bagging", "cyclic", "fel")},
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("run")):
        return finished()


def predict(*arguments):
    return CliRunner().invoke(commands, ["predict", *map(str, arguments)], catch_exceptions=False)


def new_file(frame=None, name="new.csv", **options):
    (visits(12, seed=1) if frame is None else frame).to_csv(name, index=False, **options)
    return name


@pytest.mark.parametrize(
    ("case", "is_regression"),
    [*((case, False) for case in CASES), *((case, True) for case in ("mlp", "rf", "trees alone"))],
)
def test_the_test_rows_get_the_stored_predictions(case, is_regression):
    run = finished(*CASES[case], DAYS if is_regression else None)
    stored, rows = stored_and_rows(run)
    predict(run, new_file(rows[rows.columns[::-1]]), "--output", "scored.csv")
    scored = as_written("scored.csv")
    expected = stored.drop(columns=["row_id", "truth"])
    assert list(scored.columns) == [*rows.columns[::-1], *expected.columns]
    assert scored[expected.columns].to_numpy().tolist() == expected.map(str).to_numpy().tolist()


def test_the_files_own_cells_come_back_as_written(run):
    frame = as_written(new_file()).assign(code="007", note='a, "b"\nc', outcome="", dose="?")
    predict(run, new_file(frame), "-o", "out/scored.csv")
    pd.testing.assert_frame_equal(as_written("out/scored.csv").drop(columns=ADDED), frame)


def test_every_kind_of_input_and_output_gives_the_same(run):
    frame = visits(12, seed=1)
    printed = pd.read_csv(io.StringIO(predict(run, new_file(frame)).stdout))[ADDED]
    frame.to_parquet("new.parquet")
    with pd.ExcelWriter("new.xlsx") as book:
        frame[:3].to_excel(book, sheet_name="old", index=False)
        frame.to_excel(book, sheet_name="new", index=False)
    new_file(frame, "german.csv", sep=";", decimal=",", encoding="cp1252")
    german = ["german.csv", "--separator", ";", "--decimal", ",", "--encoding", "cp1252"]
    for arguments in (["new.parquet"], ["new.xlsx", "--sheet", "new"], german):
        predict(run, *arguments, "-o", "scored.parquet")
        predict(run, *arguments, "-o", "scored.TSV")
        pd.testing.assert_frame_equal(pd.read_parquet("scored.parquet")[ADDED], printed)
        written = pd.read_csv("scored.TSV", sep="\t", decimal="," if arguments is german else ".")
        pd.testing.assert_frame_equal(written[ADDED], printed)


def test_columns_of_any_type_are_carried_along(run):
    mixed = [1, "one", datetime.date(2020, 1, 2), None]
    visits(4).assign(mixed=mixed).to_excel("new.xlsx", index=False)
    predict(run, "new.xlsx", "-o", "scored.parquet")
    assert list(pd.read_parquet("scored.parquet").mixed.fillna("")) == [
        "1",
        "one",
        "2020-01-02",
        "",
    ]
    visits(2).assign(lists=[[1], [2]], kind=pd.Categorical(["=1", None])).to_parquet("new.parquet")
    predict(run, "new.parquet", "-o", "scored.csv")
    carried = as_written("scored.csv")[["lists", "kind"]]
    assert carried.to_numpy().tolist() == [["[1]", "'=1"], ["[2]", ""]]


@pytest.mark.parametrize(
    "option", ["encoding=klingon", "format=zip", "separator=ab", "decimal=x", "site=Z"]
)
def test_a_wrong_option_is_named_with_its_value(run, option):
    with pytest.raises(FedtabError, match=option.replace("=", ".*")):
        predict(run, new_file(), f"--{option}")


def test_each_sites_file_is_read_by_that_sites_rules():
    Path("sites").mkdir()
    north, south = (visits(100, seed).drop(columns="hospital") for seed in (0, 1))
    south = south.drop(columns="dose").rename(columns={"age": "Alter"}).replace("east", "Ost")
    files = [new_file(north, "sites/north.csv"), new_file(south, "sites/south.csv", sep="\t")]
    own = {"rename": {"Alter": "age"}, "values": {"ward": {"Ost": "east"}}}
    entry = clinic(path="sites", client_column=None, sites={"south": own})
    run = finished(SHORT["gbdt"] | {"algorithm": "solo"}, dataset=entry)
    Path(files[1]).rename("new.txt")
    arguments = [files[0]], ["new.txt", "--site", "South", "--separator", r"\t"]
    scored = pd.concat(as_written(io.StringIO(predict(run, *each).stdout)) for each in arguments)
    stored = pd.read_parquet(run / "predictions.parquet")
    np.testing.assert_array_equal(scored[ADDED].iloc[stored.row_id], stored[ADDED].map(str))


def test_a_model_of_several_parties_takes_their_files():
    frame = visits().assign(id=range(1000, 1300))
    files = [
        new_file(frame[["id", "age", "outcome"]], "ward.csv"),
        new_file(frame[["dose", "ward", "id"]][::-1], "lab.csv"),
    ]
    entry = {"path": files, "id_column": "id", "target": "outcome", "task": "classification"}
    run = finished(experiment={"partitions": ["vertical"], "clients": [2]}, dataset=entry)
    stored = pd.read_parquet(run / "predictions.parquet")
    for given in (files, [new_file(frame)]):
        scored = as_written(io.StringIO(predict(run, *given).stdout))
        np.testing.assert_array_equal(scored[ADDED].iloc[stored.row_id], stored[ADDED].map(str))


def test_formulas_stay_text_and_numbers_stay_numbers():
    frame = visits().replace({"outcome": {"home": "=1+1", "stay": "-1", "transfer": "<script>"}})
    frame.to_csv("visits.csv", index=False)
    run = finished()
    harmless, formulas = ["-5", "+1,5", "-1e-3", "-", "it's"], ["=A1", "+A1", "-1+A1", "@A1", "=1"]
    new_file(frame[:100].assign(**{"=B2": [*harmless, *formulas] * 10}))
    predict(run, "new.csv", "-o", "scored.csv")
    scored = as_written("scored.csv")
    assert list(scored["'=B2"][:10]) == [*harmless, *(f"'{text}" for text in formulas)]
    assert set(scored.prediction) == {"'=1+1", "-1", "<script>"}
    predict(run, "new.csv", "-o", "scored.parquet")
    assert "=1+1" in set(pd.read_parquet("scored.parquet").prediction)


def test_a_scored_file_can_be_scored_again(run):
    predict(run, new_file(visits(5).assign(prediction="mine", prediction_="too")), "-o", "1.csv")
    said = predict(run, "1.csv", "-o", "2.csv").stderr
    first, second = as_written("1.csv"), as_written("2.csv")
    assert list(first.columns[-6:-3]) == ["prediction__", "prediction_", "prediction"]
    np.testing.assert_array_equal(second.iloc[:, :-4], first)
    assert "'probability_home' is written as 'probability_home_'" in said


def test_semicolons_and_decimal_commas_are_answered_in_kind(run):
    predict(run, new_file(), "-o", "plain.csv")
    predict(run, new_file(sep=";", decimal=","), "-o", "1.csv")
    predict(run, "1.csv", "-o", "2.csv")
    for name in ("1.csv", "2.csv"):
        scored = pd.read_csv(name, sep=";", decimal=",")[["dose", *ADDED]]
        pd.testing.assert_frame_equal(scored, pd.read_csv("plain.csv")[["dose", *ADDED]])


def test_the_user_is_told_of_unseen_categories_and_gaps(run):
    frame = visits(12, seed=1).assign(ward="attic")
    frame.loc[3, "age"] = np.nan
    said = predict(run, new_file(frame), "-o", "scored.csv").stderr
    assert "attic" in said
    assert "'age'" in said
    assert said.endswith("Wrote 12 rows to scored.csv\n")


@pytest.mark.parametrize("output", ["new.csv", "./sub/../new.csv", "link.csv", "predictions"])
def test_no_input_is_overwritten(run, output):
    Path("sub").mkdir()
    Path("link.csv").symlink_to(new_file())
    output = run / "predictions.parquet" if output == "predictions" else Path(output)
    before = output.read_bytes()
    with pytest.raises(FedtabError, match="would overwrite an input"):
        predict(run, "new.csv", "-o", output)
    assert output.read_bytes() == before


def test_a_failure_leaves_the_earlier_output(run, monkeypatch):
    def write_half(table, file, *notation):
        file.write(b"age,")
        raise OSError("disk full")

    Path("scored.csv").write_text("earlier")
    with pytest.raises(FedtabError, match="'age'"):
        predict(run, new_file(visits(5).drop(columns="age")), "-o", "scored.csv")
    with pytest.raises(FedtabError, match=r"\.csv, \.tsv or \.parquet"):
        predict(run, new_file(), "-o", "scored.xlsx")
    monkeypatch.setattr(scored_file, "_write_text", write_half)
    with pytest.raises(OSError, match="disk full"):
        predict(run, "new.csv", "-o", "scored.csv")
    assert sorted(path.name for path in Path().iterdir()) == ["new.csv", "scored.csv"]
    assert Path("scored.csv").read_text() == "earlier"


def test_the_help_names_every_shipped_study():
    words = "".join(CliRunner().invoke(commands, ["--help"]).stdout.split())
    assert ",".join(PRESETS) in words
