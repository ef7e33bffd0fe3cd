"""Files of other programs: statistics packages, older workbooks, and what is no table."""

import gzip
import io
import pickle
import sqlite3
import struct
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import xlwt

from fedtab.errors import FedtabError
from fedtab.ingest.new_rows import read_new_rows
from fedtab.study.datasets import files_in
from tests.ingest.files import CLEAN, assert_same, build, load, workbook, write
from tests.studies import clinic, plan_of, visits

pytestmark = pytest.mark.usefixtures("here")
FRAME = visits(40)
OUTCOMES = {1: "home", 2: "stay", 3: "transfer"}
CODED = FRAME.assign(outcome=FRAME.outcome.map({v: k for k, v in OUTCOMES.items()}))
LABELS = {"outcome": OUTCOMES, "age": {int(FRAME.age[0]): "one label makes no categories"}}


def stata(path):
    frame = CODED.assign(dose=CODED.dose.astype(object).fillna("a"))
    pyreadstat.write_dta(
        frame, path, variable_value_labels=LABELS, missing_user_values={"dose": ["a"]}
    )


def spss(path):
    frame = CODED.fillna({"dose": -99, "ward": "X"})
    gaps = {"dose": [{"lo": -100, "hi": -90}], "ward": ["X"]}
    compress = path.endswith("zsav")
    pyreadstat.write_sav(
        frame, path, variable_value_labels=LABELS, missing_ranges=gaps, compress=compress
    )


def arff(path):
    head = (
        "% Visits\n@RELATION 'a clinic'\n\n@attribute age integer\n@attribute 'dose' REAL\n"
        "@attribute ward {'Zürich', east, west}\n@attribute hospital string\n"
        "@attribute patient numeric\n@attribute outcome {home,stay,transfer}\n"
        '@attribute days date "yyyy-MM-dd"\n@data\n% a remark\n'
    )
    rows = FRAME.assign(days="2024-01-31").to_csv(index=False, header=False, na_rep="?")
    write(path, head + rows)


def xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Visits")
    for row, cells in enumerate([list(FRAME), *FRAME.astype(object).to_numpy()]):
        for column, cell in enumerate(cells):
            if pd.notna(cell):
                sheet.write(row, column, cell)
    book.save(path)


WRITERS = {
    "v.dta": stata,
    "v.sav": spss,
    "v.zsav": spss,
    "v.xpt": lambda path: pyreadstat.write_xport(FRAME, path),
    "v.sas7bdat": lambda path: pyreadstat.write_sas7bdat(FRAME, path),
    "v.arff": arff,
    "v.xls": xls,
    "v.ods": lambda path: FRAME.to_excel(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_gives_the_table_with_its_labels_and_gaps(name):
    WRITERS[name](name)
    expected, content = load(FRAME.to_csv(index=False))[0], Path(name).read_bytes()
    assert_same(build(**clinic(path=name))[0], expected)
    if name != "v.xls":  # which starts as any older Office document does
        assert_same(load(content, "misnamed.csv")[0], expected)
    with pytest.raises(FedtabError, match=name):
        load(content[:150], name)


def test_new_rows_are_labelled_as_the_trainings_were():
    spss("v.sav")
    table, _ = build(**clinic(path="v.sav", target="days", task="regression", drop=["patient"]))
    assert table.schema.columns[3].categories == ("home", "stay", "transfer")
    # In the first row alone each age has a label, and with a new code an outcome has none.
    pyreadstat.write_sav(
        CODED.iloc[[0, 0]].assign(outcome=[CODED.outcome[0], 7]),
        "new.sav",
        variable_value_labels=LABELS,
    )
    for source in (Path("new.sav"), CODED, FRAME):
        found = read_new_rows(source, table.schema).features[0]
        np.testing.assert_array_equal(found, table.rows.features[0])


def test_a_study_may_name_a_labelled_value_by_its_code_or_its_label():
    spss("v.sav")
    for gap in (3, "transfer"):
        table, _ = build(**clinic(path="v.sav", values={"outcome": {gap: None}}))
        assert table.schema.classes == ("home", "stay")


def test_sparse_arff_with_numbered_categories():
    head = "@relation r\n@attribute a {0,1,2}\n@attribute b integer\n@attribute y numeric\n@data\n"
    write("s.arff", head + "{0 2, 2 1}\n{1 2.5, 2 3}\n" * 5)
    table, _ = build(path="s.arff", target="y", task="regression")
    assert table.schema.columns[0].categories == ("0", "2")
    assert table.rows.features[:2].tolist() == [[1, 0], [0, 2.5]]


def test_a_folders_originals_are_sites_only_if_it_has_no_other_table():
    for name in ("a.sav", "b.dta"):
        write(f"sites/{name}", "")
    assert [path.name for path in files_in(Path("sites"))] == ["a.sav", "b.dta"]
    write("sites/a.csv", CLEAN)
    assert [path.name for path in files_in(Path("sites"))] == ["a.csv"]
    (notice,) = plan_of(datasets={"clinic": clinic(path="sites")}).study.notices
    assert notice.startswith("Left out b.dta")
    listed = clinic(path=["sites/a.csv", "sites/b.dta"], sites={"b": {}})
    files = plan_of(datasets={"clinic": listed}).data("clinic").settings["files"]
    assert [file["add"] for file in files] == [{"hospital": "a"}, {"hospital": "b"}]


def zipped(member):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(member, CLEAN)
    return content.getvalue()


def database():
    connection = sqlite3.connect(":memory:")
    FRAME.to_sql("visits", connection)
    return connection.serialize()


OTHERS = {
    "a JSON file": lambda: FRAME.to_json(orient="records", lines=True),
    "a web page": FRAME.to_html,
    "an XML file": lambda: FRAME.to_xml(parser="etree"),
    "a Python pickle": lambda: pickle.dumps(FRAME),
    "an SQLite database": database,
    "a zip archive": lambda: zipped("visits.csv"),
    "a Word document": lambda: zipped("word/document.xml"),
    "a packed file": lambda: gzip.compress(CLEAN.encode()),
    "an R data file": lambda: b"X\n\0\0\0\3\0\4\3\1",
    "a PDF document": lambda: "%PDF-1.7\n1 0 obj\n",
}


@pytest.mark.parametrize("kind", OTHERS)
def test_a_file_of_another_kind_is_named(kind):
    with pytest.raises(FedtabError, match=f"visits.csv cannot be read as a table: it is {kind}"):
        load(OTHERS[kind]())


def with_far_cell(place, value, sheet="S"):
    book = openpyxl.load_workbook(io.BytesIO(workbook(S=FRAME, Other=FRAME[["age"]])))
    book[sheet][place] = value
    book[sheet][place].number_format = "0.00"
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("place", ["CA1048576", "XFD1048576"])
def test_a_cell_far_from_the_table_is_named(place):
    with pytest.raises(FedtabError, match=f"'S' of v.xlsx has a cell far outside.*{place}"):
        load(with_far_cell(place, "x"), "v.xlsx")


def test_a_far_cell_does_no_harm_if_it_is_empty_or_its_sheet_is_not_read():
    assert len(load(with_far_cell("CA1048576", None), "v.xlsx")[0].rows) == 40
    assert len(load(with_far_cell("CA1048576", "x", "Other"), "v.xlsx", sheet="S")[0].rows) == 40


def test_a_far_cell_in_libreoffices_format_is_named():
    FRAME.to_excel("near.ods", index=False)
    far = (
        b'<table:table-row table:number-rows-repeated="999958">'
        b"<table:table-cell/></table:table-row>"
        b'<table:table-row><table:table-cell table:number-columns-repeated="78"/>'
        b'<table:table-cell office:value-type="float" office:value="1"/></table:table-row>'
    )
    with zipfile.ZipFile("near.ods") as near, zipfile.ZipFile("far.ods", "w") as archive:
        for name in near.namelist():
            end = b"</table:table>"
            archive.writestr(name, near.read(name).replace(end, far + end))
    with pytest.raises(FedtabError, match=r"far outside.*CA1000000"):
        build(**clinic(path="far.ods"))


def binary_workbook(cells):
    """An .xlsb file whose sheet S has these numbers, by row and column from 0."""

    def record(kind, body=b""):
        start = [kind] if kind < 128 else [kind % 128 + 128, kind // 128]
        return bytes([*start, len(body), *body])

    def text(word):
        return struct.pack("<I", len(word)) + word.encode("utf-16-le")

    rows = b"".join(
        record(0, struct.pack("<I13x", row)) + record(5, struct.pack("<IId", column, 0, value))
        for (row, column), value in cells.items()
    )
    sheet = record(156, bytes(8) + text("r1") + text("S"))
    link = '<Relationship Id="r1" Target="worksheets/sheet1.bin"/>'
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.bin", sheet + record(144) + record(132))
        archive.writestr("xl/_rels/workbook.bin.rels", f"<Relationships>{link}</Relationships>")
        archive.writestr(
            "xl/worksheets/sheet1.bin", record(148, bytes(16)) + record(145) + rows + record(146)
        )
    return content.getvalue()


def test_a_far_cell_in_a_binary_workbook_is_named():
    cells = {(row, column): row + column / 2 for row in range(20) for column in range(2)}
    entry = {"path": "v.xlsb", "columns": ["x", "y"], "target": "y", "task": "regression"}
    write("v.xlsb", binary_workbook(cells))
    assert build(**entry)[0].rows.target[:2].tolist() == [0.5, 1.5]
    write("v.xlsb", binary_workbook(cells | {(1048575, 16383): 1}))
    with pytest.raises(FedtabError, match=r"'S' of v.xlsb has a cell far outside.*XFD1048576"):
        build(**entry)


def test_a_wrong_cell_is_named_with_its_sheet():
    content = workbook(A=FRAME, B=FRAME.assign(age=["old", *FRAME.age[1:]]))
    with pytest.raises(FedtabError, match=r"'old' in column 'age', row 2 of sheet 'B' of v\.xlsx"):
        load(content, "v.xlsx", sheet_column="site", client_column="site")
