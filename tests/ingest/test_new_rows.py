from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fedtab.data.schema import Schema
from fedtab.errors import FedtabError
from fedtab.ingest.new_rows import read_new_rows
from tests.ingest.files import CLEAN, load, workbook, write
from tests.studies import visits

pytestmark = pytest.mark.usefixtures("here")
TYPED = visits(60).assign(
    seen=pd.date_range("2024-01-01", periods=60), smoker=np.arange(60) % 3 == 0
)
TYPED = TYPED.fillna({"dose": -99}).replace({"ward": {"east": "E"}})
STUDY = {"missing": [-99], "values": {"ward": {"E": "east"}}, "rename": {"age": "years"}}


@pytest.fixture
def table():
    written = TYPED.assign(smoker=np.where(TYPED.smoker, "yes", "no"))
    content = written.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    return load(content, **STUDY)[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (None, TYPED),
        (None, TYPED.convert_dtypes().set_index(TYPED.patient)),
        ("new.csv", TYPED.iloc[:, ::-1].rename(columns=str.upper).to_csv(index=False)),
        ("new.csv", TYPED.drop(columns="outcome").to_csv(date_format="%m/%d/%Y")),
        ("new.csv", TYPED.rename(columns={"age": "years"}).to_csv(index=False).lower()),
        ("new.xlsx", workbook(New=TYPED, title="April")),
        ("new.parquet", TYPED.astype({"smoker": int}).to_parquet()),
    ],
    ids=range(7),
)
def test_rows_saved_otherwise_get_the_trainings_features(table, name, content):
    new = read_new_rows(write(name, content) if name else content, table.schema)
    np.testing.assert_array_equal(new.features, table.rows.features)
    assert new.sites == TYPED.hospital.tolist()


def test_one_row_is_read_in_the_trainings_notation_if_it_is_saved_alike(table):
    lines = "age;dose;ward;seen;smoker\n50;1,234;west;02/01/1970;no\n"
    assert read_new_rows(write("new.csv", lines), table.schema).features.tolist() == [
        [50, np.float32(1.234), 2, 1, 0]
    ]
    points = lines.replace(",", ".").replace(";", ",")
    assert read_new_rows(write("new.csv", points), table.schema).features[0, 1] == np.float32(1.234)


def test_an_unseen_category_is_a_gap_and_no_row_is_lost(table):
    rows = TYPED[:2].assign(ward=["moon", None], age=None)
    new = read_new_rows(rows, table.schema)
    assert np.isnan(new.features[:, [0, 2]]).all()
    assert "'ward'" in new.warnings[0]
    assert "'moon'" in new.warnings[0]
    pd.testing.assert_frame_equal(new.cells, rows)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (TYPED.drop(columns="dose"), "lacks the column 'dose'"),
        (TYPED.assign(dose="high"), "'high' in column 'dose', row 0 of the frame"),
        (TYPED.assign(seen=45000), "in column 'seen'.*not a date"),
    ],
)
def test_rows_that_do_not_fit_are_refused(table, rows, message):
    with pytest.raises(FedtabError, match=message):
        read_new_rows(rows, table.schema)


def test_a_file_without_a_header_may_follow_one():
    table, _ = load(CLEAN.partition("\n")[2], columns=list(visits()))
    for rows in (visits(), visits().drop(columns="outcome")):
        for header in (False, True):
            path = write("new.csv", rows.to_csv(index=False, header=header))
            features = read_new_rows(path, table.schema).features
            np.testing.assert_array_equal(features, table.rows.features)


def test_row_labels_are_kept_and_an_empty_row_between_others_is_mentioned(table):
    lines = TYPED[:3].set_axis(["a", "b", "c"]).to_csv().splitlines(keepends=True)
    new = read_new_rows(write("new.csv", "".join([*lines[:2], "\n", *lines[2:]])), table.schema)
    assert new.cells.iloc[:, 0].tolist() == ["a", "b", "c"]
    assert "Left out 1 row without values" in new.warnings[0]
    assert not read_new_rows(write("new.csv", "".join([*lines, "\n"])), table.schema).warnings


def test_per_cent_signs_in_new_rows_are_mentioned(table):
    new = read_new_rows(TYPED[:2].assign(dose="50%"), table.schema)
    assert new.features[:, 1].tolist() == [0.5, 0.5]
    assert "'dose' has per cent signs" in new.warnings[0]


def test_a_schema_stored_without_its_reading_still_serves():
    table, _ = load()
    stored = replace(table.schema, reading={}).to_json()
    assert stored.keys() == {"columns", "target", "classes"}
    new = read_new_rows(visits(), Schema.from_json(stored), site_column="hospital")
    np.testing.assert_array_equal(new.features, table.rows.features)
    assert new.sites == visits().hospital.tolist()


def test_a_long_id_beside_a_gap_is_read_unchanged(table):
    stored = pa.Table.from_pandas(TYPED[:2]).append_column("id", pa.array([2**60 + 1, None]))
    pq.write_table(stored, "new.parquet")
    assert int(read_new_rows(Path("new.parquet"), table.schema).cells["id"].iloc[0]) == 2**60 + 1
