"""Tables as people really save them: with notes, totals, merged cells and dressed numbers."""

import gzip
import io
import itertools

import numpy as np
import pandas as pd
import pytest

from fedtab.errors import FedtabError
from fedtab.ingest import limits
from tests.ingest.files import CLEAN, assert_same, load
from tests.studies import visits

pytestmark = pytest.mark.usefixtures("here")
HEADER, _, BODY = CLEAN.partition("\n")
TOTAL = f"{visits().age.sum()},,,A,,stay,"
XLSX = {"name": "visits.xlsx"}


def edited(frame, merge=(), startrow=0, **cells):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        frame.to_excel(writer, sheet_name="S", index=False, startrow=startrow)
        for place, value in cells.items():
            writer.sheets["S"][place] = value
        for area in merge:
            writer.sheets["S"].merge_cells(area)
    return content.getvalue()


def warnings_of(content, **changes):
    return " ".join(load(content, **changes)[1]["origin"]["warnings"])


def with_column(name, cells, **options):
    return visits().assign(**{name: np.resize(cells, 300)}).to_csv(index=False, **options)


@pytest.mark.parametrize(
    ("content", "changes"),
    [
        (CLEAN + "\nSource: our records\nAs of March, 2024\n", {}),
        (CLEAN + TOTAL + "\n", {}),
        (CLEAN + "Total,,,A,,12,\nMean,,,A,,0.4,\n\nSource: our records\n", {}),
        (edited(visits(), F303="Source: our records", D303=None), XLSX | {"client_column": None}),
        (CLEAN.replace("\n", f"\n{HEADER}\n", 3), {}),
        (HEADER + "\n" + BODY.replace("\n", ",\n"), {}),
        (HEADER + ",\n" + BODY, {}),
        (visits().assign(days="a,b,c,d,e,f,g,h,i").to_csv(index=False, sep="\t"), {}),
        (visits().assign(days="1 High St, 2,\nA, B, C, D, E").to_csv(index=False), {}),
        (visits(300).assign(days=["x" * 140_000, *"y" * 299]).to_csv(index=False), {}),
        (("€ report\n" + CLEAN).encode("cp1252"), {}),
        (visits().assign(days="a\0b").to_csv(index=False), {}),
        (CLEAN, {"name": "visits.xls"}),
        (CLEAN.replace("days", ""), {"drop": ["patient", "column 7"]}),
        (CLEAN.replace("days", "Column7"), {"drop": ["patient", "Column7"]}),
        (edited(visits(), ["A1:B1", "F1:F2"], 1, A1="Patient", F1="outcome"), XLSX),
        (visits().assign(age=visits().age.map("${:.2f}".format)).to_csv(index=False), {}),
        (visits().assign(age=visits().age.map("{}00 %".format)).to_csv(index=False), {}),
    ],
    ids=itertools.count(),
)
def test_what_is_around_the_values_changes_nothing(content, changes):
    plain = {key: changes[key] for key in ["client_column"] if key in changes}
    assert_same(load(content, **changes)[0], load(**plain)[0])


@pytest.mark.parametrize("header", [True, False])
def test_decimal_commas_in_every_column_are_no_separators(header):
    frame = visits()[["dose", "days"]].fillna(0.5).set_axis(["column 1", "column 2"], axis=1)
    content = frame.to_csv(index=False, header=header, sep=";", decimal=",")
    entry = {"target": "column 2", "task": "regression", "client_column": None, "drop": []}
    np.testing.assert_array_equal(load(content, **entry)[0].rows.target, frame["column 2"])


def test_a_merged_cell_stands_for_all_its_rows():
    frame = visits().sort_values("hospital", ignore_index=True)
    rows = frame.groupby("hospital").indices.values()
    merged = edited(frame, [f"D{own[0] + 2}:D{own[-1] + 2}" for own in rows])
    assert_same(load(merged, **XLSX)[0], load(frame.to_csv(index=False))[0])


def test_a_last_row_of_data_is_kept_whatever_its_words():
    table, _ = load(CLEAN + "50,1.5,total,A,7,stay,3\n".replace("A,7,stay", "1,7,2"))
    assert len(table.rows) == 301


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "50,1.5\n", "Row 302 of visits.csv has 2 cells"),
        (CLEAN + "\n50,1.5\n" + BODY, "Row 303 of visits.csv has 2 cells"),
        (with_column("age", ["$5", "€6"]), "'\\$5' in column 'age'"),
        (with_column("age", ["5%", "6"]), "'5%' in column 'age'"),
    ],
    ids=itertools.count(),
)
def test_what_may_be_data_is_not_passed_over(content, message):
    with pytest.raises(FedtabError, match=message):
        load(content)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (CLEAN + "\nSource: our records\n", "Row 303 of visits.csv"),
        (with_column("age", ["12%", "9%"]), "12% is 0.12"),
        (with_column("age", ["01234", "90210"]), "leading zeros.*`categorical`"),
        (with_column("dose", ["1.234", "12.000"], sep=";"), "'dose'.*`decimal`"),
        (with_column("age", [f"CHF {k}" for k in range(30)]), "numbers with units"),
        (with_column("age", ["31-01-24", "01-02-24"]), "dates or times"),
        (with_column("age", ["JAN2024", "FEB2024"]), "dates or times"),
        (with_column("age", ["12:30", "13:45"]), "dates or times"),
    ],
    ids=itertools.count(),
)
def test_a_reading_that_may_surprise_is_mentioned(content, warning):
    assert pd.Series([warnings_of(content)]).str.contains(warning).all()


def test_currency_signs_do_not_hide_the_decimal_sign():
    content = with_column("dose", ["1.234,50 €", "-9,00 €"], sep=";", decimal=",")
    assert load(content, drop=["patient", "days"])[0].rows.features[:2, 1].tolist() == [1234.5, -9]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["1", "1", "1,0", "1.00", "+1", "0"], ("0", "1")),
        (["01", "1", "1,000"], ("01", "1", "1,000")),
        (["AA", "Aa", "aa"], ("AA", "Aa", "aa")),
        (["Y", "y"], ("Y", "y")),
        (["Yes", "no"], ("Yes", "no")),
        (["No", "no", "no", "maybe"], ("maybe", "no")),
    ],
)
def test_labels_merge_only_if_they_mean_the_same(labels, classes):
    assert load(with_column("outcome", labels))[0].schema.classes == classes


def test_a_packed_file_is_refused_before_it_is_unpacked_whole(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10**5)
    monkeypatch.setattr(limits, "BLOCK_BYTES", 10**4)
    cut_off = gzip.compress((CLEAN + BODY * 50).encode())[:-99]
    with pytest.raises(FedtabError, match=r"at least .* bytes; the limit is 100,000"):
        load(cut_off, "v.csv.gz")
    monkeypatch.setattr(limits, "MAX_ROWS", 500)
    with pytest.raises(FedtabError, match=r"at least .* lines; the limit is 500"):
        load(cut_off, "v.csv.gz")
