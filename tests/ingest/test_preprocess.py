import gzip
import itertools
from pathlib import Path

import numpy as np
import pytest

from fedtab.errors import FedtabError
from fedtab.ingest import limits
from tests.ingest.files import CLEAN, assert_same, load, with_cell, workbook
from tests.studies import visits

pytestmark = pytest.mark.usefixtures("here")


def dressed(pattern):
    return visits().assign(age=visits().age.map(pattern.format)).to_csv(index=False)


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
        (visits().to_csv(index=False, sep=";", decimal=","), {}),
        (visits().to_csv(index=False, decimal=","), {}),
        (CLEAN.encode("cp1252"), {}),
        (CLEAN.replace(",", "\t").encode("utf-16"), {}),
        (CLEAN.encode("mac-roman"), {"encoding": "mac-roman"}),
        (CLEAN.replace("\n", "\r\n", 9).replace("\n", "\n  \n", 1), {}),
        ("Visits, March\n\n" + CLEAN, {}),
        ("Outcome,,,,,,\n,,,,,,\n" + CLEAN, {}),
        ("sep=;\n" + CLEAN.replace(",", ";"), {}),
        (CLEAN + "Total,1500.5,,,,,3000\n", {}),
        (CLEAN.replace("outcome", " OUTCOME "), {}),
        (CLEAN.replace("outcome", "result"), {"rename": {"result": "outcome"}}),
        (CLEAN.replace("east", "East", 2).replace("ü", "u\u0308", 1), {}),
        (CLEAN.replace("age,dose", "a,b"), {"columns": list(visits()), "header": True}),
        (
            CLEAN.partition("\n")[2],
            {"rename": {f"column {place}": name for place, name in enumerate(visits(), 1)}},
        ),
        (CLEAN, {"name": "it's [a] *.csv"}),
        (workbook(Visits=visits()), {"name": "visits.xlsx"}),
        (gzip.compress(visits().to_parquet()), {"name": "visits.parquet.gz"}),
        (visits().astype({"dose": "category"}).to_parquet(), {"name": "v", "format": "parquet"}),
        (
            workbook(Notes=visits(400)[["age"]], Visits=visits(), title="March"),
            {"name": "visits.xlsx"},
        ),
        (workbook(Old=visits(400), New=visits()), {"name": "visits.xlsx", "sheet": "new"}),
    ],
    ids=itertools.count(),
)
def test_other_ways_to_save_a_table_give_the_same(content, changes):
    assert_same(load(content, **changes)[0], load()[0])


@pytest.mark.parametrize(
    ("content", "changes", "message"),
    [
        (with_cell("age", "old"), {}, "'old' in column 'age', row 8 of visits.csv"),
        (with_cell("dose", "inf"), {}, "'inf' in column 'dose', row 8.*beyond"),
        ("Title\n\n" + with_cell("age", "old").replace("\n", "\n \n\n", 1), {}, "row 12 of"),
        (with_cell("dose", "1,5"), {}, "'1,5' in column 'dose', row 8.*decimal: \",\""),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "visits.csv is not utf-8.*encoding"),
        (CLEAN.encode("utf-16-le"), {}, "`encoding`"),
        (CLEAN[:-12], {}, "Row 301 of visits.csv has 5 cells, but the table has 7.*cut off"),
        ("Title\n" + CLEAN.replace("\n", "\n\n1,2\n", 1), {}, "Row 4 of visits.csv has 2 cells"),
        (CLEAN.partition("\n")[2], {}, "`target` names the column 'outcome'.*`header`"),
        (CLEAN, {"rename": {"Alter": "years"}}, "`rename` names the column 'Alter'"),
        (CLEAN, {"rename": {"age": "dose"}}, "two columns named 'dose'"),
        (CLEAN, {"positive": "home"}, "`positive` needs two classes.*has 3"),
        (b"PK\x03\x04", {"name": "visits.xlsx"}, "visits.xlsx cannot be read as a table"),
        (workbook(A=visits(20)), {"name": "v.xlsx", "sheet": "B"}, "no sheet 'B'.*Allowed: A"),
        (
            workbook(A=visits(20).replace({"age": {visits(20).age[0]: "old"}}), title="March"),
            {"name": "v.xlsx"},
            "'old' in column 'age', row 4 of v.xlsx",
        ),
        (CLEAN.replace(",east,", ',"east,', 2), {"separator": ","}, "a quotation mark in row"),
        (dressed("1 {}"), {}, "in column 'age'.*plain numbers"),
        (dressed("(-{})"), {}, "in column 'age'.*plain numbers"),
        (dressed("{} kg"), {}, "in column 'age'.*plain numbers"),
        (CLEAN, {"decimal": ","}, "in column 'dose'.*such as -1234,5"),
        (visits().assign(age=[*range(20), *"-" * 280]).to_csv(index=False), {}, "'-' in column"),
        (b"PK\x03\x04\xff\xfe", {"name": "visits.zip"}, "visits.zip cannot be read as a table"),
        (gzip.compress(CLEAN.encode())[:-99], {"name": "v.csv.gz"}, "v.csv.gz cannot be read"),
        (visits().assign(ward=b"\xff").to_parquet(), {"name": "v.parquet"}, "'ward' holds bytes"),
        (CLEAN + "1,2,3,4,5,6,7,8\n", {}, "same number of cells"),
        (CLEAN, {"columns": ["age"] * 7}, "several columns named 'age'"),
        (CLEAN, {"target": "outcom"}, "'outcom'.*Did you mean 'outcome'"),
        (CLEAN, {"task": "regression"}, "in column 'outcome', row 2.*not a number"),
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
    origin = manifest["origin"]
    assert len(table.rows) == 299
    assert origin["incomplete_rows_dropped"] == origin["rows_without_target"] == 1
    assert origin["warnings"] == ["Dropped 1 row without the target 'outcome'."]


@pytest.mark.parametrize("positive", ["stay", "HOME"])
def test_the_positive_class_has_index_one(positive):
    table, _ = load(values={"outcome": {"transfer": "stay"}}, positive=positive)
    assert table.schema.classes[1] == positive.lower()
    is_positive = (visits().outcome == "home") == (positive == "HOME")
    np.testing.assert_array_equal(table.rows.target, is_positive)


def test_thousands_of_categories_are_kept_as_they_are_with_a_warning():
    ward = [f"w{k % 1801}" for k in range(4000)]
    table, manifest = load(visits(4000).assign(ward=ward).to_csv(index=False))
    categories = np.array(table.schema.columns[2].categories)
    assert categories[table.rows.features[:, 2].astype(int)].tolist() == ward
    assert "'ward' has 1,801 categories" in manifest["origin"]["warnings"][0]


@pytest.mark.parametrize(
    ("limit", "name", "message"),
    [
        ("MAX_ROWS", "v.csv", "v.csv has 300 rows; the limit is 5"),
        ("MAX_COLUMNS", "v.parquet", "v.parquet has 7 columns; the limit is 5"),
        ("MAX_CELLS", "v.csv", "v.csv has 2,100 cells; the limit is 5"),
    ],
)
def test_a_table_past_a_limit_is_refused(limit, name, message, monkeypatch):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(FedtabError, match=message):
        load(CLEAN if name == "v.csv" else visits().to_parquet(), name)


def test_too_many_classes_are_refused():
    with pytest.raises(FedtabError, match=r"1,001 distinct values.*2 to 1,000"):
        load(visits(1001).assign(outcome=range(1001)).to_csv(index=False))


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
