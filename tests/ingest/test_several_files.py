from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fedtab.errors import FedtabError
from fedtab.ingest.new_rows import read_new_rows
from fedtab.study.datasets import resolve_datasets
from tests.ingest.files import assert_same, build, load, workbook, write
from tests.studies import clinic, visits

pytestmark = pytest.mark.usefixtures("here")
SITES = {
    "B": {"rename": {"Alter": "age", "result": "outcome"}, "values": {"ward": {"Ost": "east"}}},
    "C": {"sheet": "2024", "values": {"outcome": {0: "home", 1: "stay", 2: "transfer"}}},
}
FOLDER = clinic(path="sites", sites=SITES)
PARTIES = {"path": ["lab.csv", "bank.csv"], "id_column": "id", "target": "y", "task": "regression"}


def write_sites():
    """Four files that differ in every way, and the one table that they stand for."""
    whole = visits().sort_values("hospital", kind="stable")
    whole.loc[whole.hospital == "NA", "dose"] = np.nan
    a, b, c, d = (rows.drop(columns="hospital") for _, rows in whole.groupby("hospital"))
    write("sites/A.csv", a.to_csv(index=False))
    b = b.replace("east", "Ost").rename(columns={"age": "Alter", "outcome": "result"})
    write("sites/B.csv", b.to_csv(index=False, sep=";", decimal=",").encode("cp1252"))
    c = c.assign(outcome=c.outcome.map({"home": 0, "stay": 1, "transfer": 2}))
    write("sites/C.xlsx", workbook(**{"2023": pd.concat([c, c]), "2024": c.iloc[:, ::-1]}))
    write("sites/NA.parquet", d.drop(columns="dose").rename(columns=str.upper).to_parquet())
    write("sites/README.txt", "Not a table")
    write("sites/~$C.xlsx", "Excel's lock")
    return whole


def write_parties():
    ids = np.arange(20)
    bank = pd.DataFrame({"id": ids, "x": ids + 0.5, "y": ids * 2, "town": ["a", "b"] * 10})
    lab = pd.DataFrame({"x": -ids - 2.25, "ID": ids + 2})[::-1]
    write("bank.csv", bank.to_csv(index=False))
    write("lab.csv", lab.to_csv(index=False, sep=";", decimal=","))


def test_a_folder_of_differing_sites_gives_the_one_clean_table():
    whole = write_sites()
    table, manifest = build(**FOLDER)
    assert_same(table, load(whole.to_csv(index=False))[0])
    assert any("NA.parquet lacks 'dose'" in line for line in manifest["origin"]["warnings"])


def test_a_sites_new_file_is_read_as_its_training_file_was():
    write_sites()
    table, _ = build(**FOLDER)
    for site, name in [(1, "B.csv"), (3, "NA.parquet")]:
        new = read_new_rows(Path("sites", name), table.schema)
        np.testing.assert_array_equal(new.features, table.rows.features[table.site == site])
        assert set(new.sites) == {table.site_names[site]}
    rows = pd.DataFrame({"age": 50, "dose": 1, "ward": "Ost", "Hospital": ["B", "A"]})
    np.testing.assert_array_equal(read_new_rows(rows, table.schema).features[:, 2], [1, np.nan])


def test_files_without_a_header_keep_each_sites_order():
    orders = {"a": ["x", "z", "y"], "b": ["z", "x", "y"]}
    for name, order in orders.items():
        rows = pd.DataFrame({"x": 1, "z": 2, "y": range(10)})[order]
        write(f"sites/{name}.csv", rows.to_csv(index=False, header=False))
    sites = {name: {"columns": order} for name, order in orders.items()}
    schema = build(path="sites", sites=sites, target="y", task="regression")[0].schema
    assert schema.reading["client_column"] == "site"
    assert read_new_rows(write("n.csv", "2,1\n"), schema, site="b").features.tolist() == [[1, 2]]
    with pytest.raises(FedtabError, match="no header"):
        read_new_rows(Path("n.csv"), schema)


def test_sites_that_share_no_label_are_reported():
    write_sites()
    _, manifest = build(**{**FOLDER, "sites": {"B": SITES["B"]}})
    assert any("'outcome', no value of C.xlsx" in line for line in manifest["origin"]["warnings"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sites": {}}, "'outcome', which B.csv lacks.*`rename`"),
        ({"sites": {"D": {}}}, "no file is named 'D'.*A, B, C, NA"),
        ({"sites": {"A": {"shet": 1}}}, r"sites\.A\.shet: unknown key. Did you mean 'sheet'"),
        ({"sites": {"A": {"rename": {"x": "age"}}}}, r"sites\.A\.rename` names the column 'x'"),
        (
            {"client_column": "ward"},
            "name is put into the column 'ward', but A.csv already has such a column",
        ),
        ({"path": ["sites", "sites/A.csv"]}, "two files have the name 'A'"),
        ({"path": "."}, "holds no file that ends in .csv"),
    ],
)
def test_a_folder_that_does_not_fit_its_study_is_refused(changes, message):
    write_sites()
    with pytest.raises(FedtabError, match=message):
        build(**{**FOLDER, **changes})


def test_unset_keys_stay_out_of_the_spec():
    write("visits.csv", "")
    spec = resolve_datasets({"own": clinic()}, Path())["own"].spec()
    assert spec.keys() == {"task", "target", "client_column", "drop", "reader", "files"}
    assert spec["files"][0].keys() == {"sha256"}


def test_parties_are_matched_by_id_and_the_label_holder_comes_first():
    write_parties()
    table, manifest = build(**PARTIES)
    ids = np.arange(2, 20)
    assert manifest["origin"]["parties"] == [
        {"name": "bank", "columns": ["bank.x", "town"]},
        {"name": "lab", "columns": ["lab.x"]},
    ]
    np.testing.assert_array_equal(table.rows.features.T, [ids + 0.5, ids % 2, -ids - 0.25])
    np.testing.assert_array_equal(table.rows.target, ids * 2)
    assert manifest["origin"]["unmatched_rows"] == 4
    new = read_new_rows([Path("bank.csv"), Path("lab.csv")], table.schema)
    np.testing.assert_array_equal(new.features, table.rows.features)


@pytest.mark.parametrize(
    ("lab", "message"),
    [
        ("id,x\n1,1\n1,2\n", "'1' in column 'id', row 3 of lab.csv, is there twice"),
        ("id,x\n77,1\n", "no value of 'id' occurs in all"),
        ("key,x\n1,1\n", "'id', which lab.csv lacks"),
        ("id,y\n1,1\n", "both lab.csv and bank.csv have the column 'y'"),
    ],
)
def test_parties_that_cannot_be_matched_are_refused(lab, message):
    write_parties()
    write("lab.csv", lab)
    with pytest.raises(FedtabError, match=message):
        build(**PARTIES)


def test_libsvm_leaves_out_zeros_and_even_whole_columns():
    write("a", "+1 1:0.5 3:2\n-1 2:1\n" * 5)
    write("a.t", "-1 2:4\n")
    table, manifest = build(path=["a", "a.t"], target="label", task="classification")
    assert [column.name for column in table.schema.columns] == ["x1", "x2", "x3"]
    assert table.rows.features[-3:].tolist() == [[0.5, 0, 2], [0, 1, 0], [0, 4, 0]]
    assert (table.schema.classes, manifest["origin"]["warnings"]) == (("-1", "1"), [])
    assert read_new_rows(Path("a.t"), table.schema).features.tolist() == [[0, 4, 0]]
