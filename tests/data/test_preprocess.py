import gzip
import itertools
from pathlib import Path

import numpy as np
import pytest

from fedtab.data.preprocess import preprocess
from fedtab.data.table import read_table
from fedtab.errors import FedtabError
from fedtab.study.datasets import resolve_datasets
from tests.studies import clinic, visits

pytestmark = pytest.mark.usefixtures("here")
CLEAN = visits().to_csv(index=False)


def load(content=CLEAN, name="visits.csv", **changes):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    dataset = resolve_datasets({"clinic": clinic(path=name, **changes)}, Path())["clinic"]
    preprocess(dataset.spec(), dataset.own_files, Path("out"), {})
    return read_table(Path("out"))


def with_cell(column, value, row=6):
    table = visits().astype(object)
    table.loc[row, column] = value
    return table.to_csv(index=False)


def dressed(pattern):
    return visits().assign(age=visits().age.map(pattern.format)).to_csv(index=False)


def assert_same(table, other):
    assert (table.schema, table.site_names) == (other.schema, other.site_names)
    np.testing.assert_array_equal(table.rows.features, other.rows.features)
    np.testing.assert_array_equal(table.rows.target, other.rows.target)
    np.testing.assert_array_equal(table.site, other.site)


def test_columns_get_their_types_and_keep_their_values():
    (table, _), source = load(), visits()
    assert [(c.name, c.categories) for c in table.schema.columns] == [
        ("age", None),
        ("dose", None),
        ("ward", ("Zürich", "east", "west")),
    ]
    np.testing.assert_array_equal(table.rows.features[:, 1], source.dose.astype(np.float32))
    np.testing.assert_array_equal(np.isnan(table.rows.features[:, 2]), source.ward.isna())
    assert np.array(table.schema.classes)[table.rows.target].tolist() == source.outcome.tolist()
    assert table.site_names == ("A", "B", "C", "NA")


@pytest.mark.parametrize(
    ("content", "changes"),
    [
        (CLEAN.encode("utf-8-sig"), {}),
        (CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", " , "), {}),
        (CLEAN.replace("\n", ",\n"), {}),
        (CLEAN.replace("\n", "\n\n") + ",,,,,,\n", {}),
        (visits().to_csv(index=False, na_rep="?"), {}),
        (visits().to_csv(index=False, na_rep="-999"), {"missing": [-999]}),
        (visits().to_csv(index=False, sep=";", decimal=","), {"decimal": ","}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        ("Visits in March\n" + CLEAN, {"skip_rows": 1}),
        (CLEAN.partition("\n")[2], {"columns": list(visits())}),
        (gzip.compress(CLEAN.encode()), {"name": "visits.csv.gz"}),
        (visits().to_parquet(), {"name": "visits.parquet"}),
        (visits().set_index("age").to_parquet(), {"name": "visits.parquet"}),
        (visits().to_csv(), {}),
        (visits().fillna({"dose": -99}).to_csv(index=False), {"missing": [-99]}),
        (visits().fillna({"dose": 99}).to_csv(index=False), {"values": {"dose": {99: None}}}),
        (
            visits().rename(columns={"days": "a, b"}).to_csv(index=False, sep="|"),
            {"drop": ["patient", "a, b"]},
        ),
        ("\n" + CLEAN, {}),
        (CLEAN.encode("utf-8-sig"), {"encoding": "utf-8"}),
        (CLEAN.replace(",", "\t").encode("utf-16"), {"encoding": "utf-16"}),
        (visits().assign(days='One, "two"\nthree').to_csv(index=False), {}),
    ],
    ids=itertools.count(),
)
def test_other_ways_to_save_a_table_give_the_same(content, changes):
    assert_same(load(content, **changes)[0], load()[0])


@pytest.mark.parametrize(
    ("content", "changes", "message"),
    [
        (with_cell("age", "old"), {}, "'old' in column 'age', data row 7 of visits.csv"),
        (with_cell("dose", "inf"), {}, "'inf' in column 'dose', data row 7.*beyond"),
        (with_cell("outcome", "Home"), {}, "classes 'Home' and 'home'"),
        (visits().to_csv(index=False, sep=";", decimal=","), {}, 'decimal: ","'),
        (CLEAN.encode("cp1252"), {}, "visits.csv is not UTF-8.*encoding"),
        (CLEAN[:-12], {}, "Row #301: Expected 7 columns, got 5"),
        (CLEAN[:-12], {"separator": ","}, "Expected 7 columns, got 5.*cut off"),
        (CLEAN.replace(",east,", ',"east,', 2), {"separator": ","}, "a quotation mark in row"),
        (dressed("{}%"), {}, "in column 'age'.*plain numbers"),
        (dressed("${}"), {}, "in column 'age'.*plain numbers"),
        (dressed("1 0{}"), {}, "in column 'age'.*plain numbers"),
        (dressed("−{}"), {}, "in column 'age'.*plain numbers"),
        (dressed("{} kg"), {}, "in column 'age'.*plain numbers"),
        (CLEAN, {"decimal": ","}, "in column 'dose'.*such as -1234,5"),
        (visits().assign(age=[*range(20), *"-" * 280]).to_csv(index=False), {}, "'-' in column"),
        (b"PK\x03\x04\xff\xfe", {"name": "visits.zip"}, "visits.zip is not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-99], {"name": "v.csv.gz"}, "v.csv.gz cannot be read"),
        (visits().assign(ward=b"\xff").to_parquet(), {"name": "v.parquet"}, "'ward' holds bytes"),
        (CLEAN + "1,2,3,4,5,6,7,8\n", {}, "same number of cells"),
        (CLEAN.replace("dose", "age"), {}, "several columns named 'age'"),
        (CLEAN, {"target": "Outcome"}, "'Outcome'.*Did you mean 'outcome'"),
        (CLEAN, {"task": "regression"}, "in column 'outcome', data row 1.*not a number"),
        (visits().assign(outcome="home").to_csv(index=False), {}, "1 distinct values"),
        (visits(rows=4).to_csv(index=False), {}, "4 usable rows"),
        ("", {}, "visits.csv cannot be read as a table"),
        (CLEAN, {"name": "visits.parquet"}, "visits.parquet cannot be read as a table"),
    ],
    ids=itertools.count(),
)
def test_an_ambiguous_or_broken_table_is_refused_with_its_cause(content, changes, message):
    with pytest.raises(FedtabError, match=message):
        load(content, **changes)
    assert not Path("out/manifest.json").exists()


def test_rows_without_a_target_are_dropped_and_counted():
    table, manifest = load(with_cell("outcome", None))
    assert (len(table.rows), manifest["origin"]["incomplete_rows_dropped"]) == (299, 1)


def test_classes_that_are_numbers_sort_as_numbers_however_written():
    outcome = np.resize(["10", "2", "2.0", "-1"], 300)
    assert load(visits().assign(outcome=outcome).to_csv(index=False))[0].schema.classes == (
        "-1",
        "2",
        "10",
    )


def test_a_sample_is_fixed_and_comes_from_the_whole_file():
    content = visits().assign(age=range(300)).to_csv(index=False)
    first, second = (load(content, rows=50)[0] for _ in range(2))
    assert_same(first, second)
    assert len(set(first.rows.features[:, 0])) == 50
    assert first.rows.features[:, 0].max() > 250


def test_columns_named_like_the_bookkeeping_keep_their_values():
    renamed = visits().rename(columns={"age": "row_id", "dose": "row_id_", "ward": "client"})
    table, _ = load(renamed.to_csv(index=False))
    np.testing.assert_array_equal(table.rows.features, load()[0].rows.features)
    assert table.rows.row_id.tolist() == list(range(300))
