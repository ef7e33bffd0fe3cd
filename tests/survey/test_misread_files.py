"""Files that are easily misread: `fedtab init`, then all its suggestions, then the job's table."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fedtab.ingest.new_rows import read_new_rows
from tests.ingest.files import workbook, write
from tests.survey.test_init import STUDY, entry, init, job_table, take_suggestions, visits

pytestmark = pytest.mark.usefixtures("here")
ROWS = 180
BASE = visits(ROWS).assign(site=["north", "east", "south"] * (ROWS // 3))
WEIGHT = BASE.weight.to_numpy()


def settle(content, name="t.csv", arguments=("--target", "ill", "--client-column", "site")):
    """Return what `init` says and the table's values by column. `predict` must agree with them."""
    write(name, content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content)
    said = init(name, *arguments)
    take_suggestions()
    table = job_table()
    new = read_new_rows(Path(name), table.schema).features
    if len(new) == len(table.rows):
        np.testing.assert_array_equal(new, table.rows.features)
    columns = {"site": np.array(table.site_names or [""])[table.site]}
    columns["ill"] = np.array(table.schema.classes)[table.rows.target]
    for column, values in zip(table.schema.columns, table.rows.features.T, strict=True):
        if column.categories:
            columns[column.name] = pd.Series(values).map(dict(enumerate(column.categories)))
        else:
            offset = table.schema.reading.get("offsets", {}).get(column.name, 0)
            columns[column.name] = values.astype(float) + offset
    return said, pd.DataFrame(columns)


def marked(values, marks, every=10):
    """Return cells with `marks` in turn in some rows, and the values with gaps there."""
    cells, rows = np.array(values, object), np.arange(1, len(values), every)
    cells[rows] = np.resize(np.array(marks, object), len(rows))
    return cells, pd.Series(values).mask(np.isin(np.arange(len(values)), rows))


def assert_close(found, expected):
    np.testing.assert_allclose(found, np.asarray(expected, float), rtol=1e-6)


@pytest.mark.parametrize("boxes", [["1,3", "1,2", "2", "2,3", "3"], ["3,1,2", "1", "2,1"]])
@pytest.mark.parametrize("lowest", [1.002, 0.997])
def test_ticked_boxes_are_no_decimals(boxes, lowest):
    gravity, symptoms = np.resize([1.021, 1.023, 1.02, lowest], ROWS), np.resize(boxes, ROWS)
    _, table = settle(BASE.assign(symptoms=symptoms, gravity=[f"{g:.3f}" for g in gravity]))
    assert_close(table.gravity, gravity)
    assert table.symptoms.tolist() == symptoms.tolist()


@pytest.mark.parametrize(
    "marks",
    [
        ["-999"],
        ["-1"],
        ["999.9"],
        ["9998", "9999", "-9"],
        ["1e+30"],
        ["12345"],
        ["."],
        ["NR", "ND", "UNK", "-", "not done", "refused"],
        ["inf", "-inf"],
        ["-99", "n.d.", "see note 3"],
    ],
    ids=" ".join,
)
def test_marks_for_a_gap_are_all_named_and_suggested(marks):
    cells, expected = marked(WEIGHT, marks)
    said, table = settle(BASE.assign(weight=cells))
    assert all(f"'{mark}'" in said.partition("Settle first:")[2] for mark in marks)
    assert_close(table.weight, expected)


def test_a_workbooks_errors_are_gaps_in_text_too():
    cells, expected = marked(WEIGHT, ["#DIV/0!", "#VALUE!"])
    assert_close(settle(BASE.assign(weight=cells))[1].weight, expected)


def test_a_code_beside_a_short_scale_is_found_and_the_scales_own_ends_are_not():
    cells, expected = marked(BASE.age % 5 + 1, [9])
    plain = {"mood": BASE.age % 3 - 1, "share": np.resize(range(100), ROWS), "t": BASE.age - 21}
    _, table = settle(BASE.assign(pain=cells, **plain))
    assert_close(table.pain, expected)
    assert entry()["values"] == {"pain": {"9": None}}


def test_a_mark_is_looked_for_in_all_columns():
    frame = BASE.assign(
        weight=marked(WEIGHT, ["NR", "-99", "-", "ND"])[0],
        sex=marked(BASE.sex, ["nr", "-99"], 20)[0],
        ill=marked(BASE.ill, ["NR"], 60)[0],
        rhesus=np.resize(["+", "-"], ROWS),
        state=np.resize(["ND", "SD", "NY", "CA", "TX"], ROWS),
    )
    _, table = settle(frame)
    assert (len(table), set(table.ill)) == (ROWS - 3, {"no", "yes"})
    assert entry()["positive"] == "yes"
    assert set(table.sex.dropna()) == {"female", "male"}
    assert entry()["values"].keys() == {"weight", "sex", "ill"}


def test_a_letter_that_marks_a_gap_stays_a_label_among_letters():
    frame = BASE.assign(weight=marked(WEIGHT, ["M"])[0], sex=np.resize(["F", "M"], ROWS))
    _, table = settle(frame.assign(site=np.resize(["L", "M", "N"], ROWS)))
    assert entry()["values"] == {"weight": {"M": None}}
    assert len(table) == ROWS


@pytest.mark.parametrize("rare", ["3+", "2b"])
def test_a_rare_step_of_a_short_scale_is_no_gap(rare):
    cells, _ = marked((BASE.age % 3).astype(str), [rare], 20)
    assert settle(BASE.assign(grade=cells))[1].grade.tolist() == cells.tolist()


@pytest.mark.parametrize("doses", [[50, 100, 250, 1000], [0.1, 1, 10, 100, 1000, 10000]])
def test_the_highest_dose_is_no_code(doses):
    _, table = settle(BASE.assign(dose=np.resize(doses, ROWS)))
    assert_close(table.dose, np.resize(doses, ROWS))


def test_decimals_below_one_are_no_ticked_boxes():
    _, table = settle(BASE.assign(dose=np.resize(["0,1", "0,2", "0,4", "1,2"], ROWS)))
    assert table.dose.dtype == float
    assert_close(table.dose, np.resize([0.1, 0.2, 0.4, 1.2], ROWS))


def test_a_file_that_a_folder_leaves_out_is_named():
    write("sites/north.csv", BASE.to_csv(index=False))
    write("sites/south.dta", "")
    assert "Left out south.dta" in init("sites", "--target", "ill")


def test_a_slip_costs_its_cell_at_most_and_a_far_value_is_pointed_out():
    cells = WEIGHT.astype(object)
    cells[:3] = "71,5", "7o.2", 7120
    said, table = settle(BASE.assign(weight=cells))
    assert_close(table.weight, [71.5, np.nan, 7120, *WEIGHT[3:]])
    assert "far outside the others: 1, the first in row 4 of t.csv" in said


def test_cells_with_two_readings_get_a_setting_and_keep_their_column():
    _, table = settle(BASE.assign(cost=np.resize(["950", "1,200"], ROWS)).drop(columns="weight"))
    assert table.cost[:2].tolist() == [950, 1200]


@pytest.mark.parametrize("form", ["%d%b%Y", "%d%b%y", "%d%b%Y:00:00:00", "%Y%m%d"])
def test_dates_without_separators(form):
    days = pd.Timestamp("2023-11-17") + pd.to_timedelta(np.arange(ROWS), "D")
    _, table = settle(BASE.assign(seen=days.strftime(form).str.upper()))
    assert table.seen.tolist() == list(range(19678, 19678 + ROWS))


def test_marks_among_dates():
    days = np.datetime64("2023-11-17") + np.arange(ROWS)
    cells, _ = marked(days.astype(str), ["1900-01-01", "9999-12-31", "0000-00-00", "pending"])
    assert_close(settle(BASE.assign(seen=cells))[1].seen, marked(days.astype(int), [0])[1])


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [("start", 1940, 1994), ("start", 1955, 2015), ("dob", 1930, 1960), ("due", 2020, 2040)],
)
def test_the_century_of_two_digit_years(name, first, last):
    days = pd.date_range(f"{first}-07-16", f"{last}-01-01", ROWS).normalize()
    _, table = settle(BASE.assign(**{name: days.strftime("%d/%m/%y")}))
    assert table[name].tolist() == (days - pd.Timestamp(0)).days.tolist()


def test_a_large_offset_hides_no_difference():
    values = 1e9 + (WEIGHT - 75) / 10
    said, table = settle(BASE.assign(weight=values))
    np.testing.assert_allclose(table.weight, values, rtol=0, atol=1e-6)
    assert f"{values.min():.12g} to" in said


def test_brackets_are_a_minus():
    values = WEIGHT - 75
    cells = [f"({-value:.2f})" if value < 0 else f"{value:.2f}" for value in values]
    assert_close(settle(BASE.assign(weight=cells))[1].weight, values)


@pytest.mark.parametrize(
    "rows",
    [
        'How old?,"Weight, in kg?",Sex?,Ill?,Where?\n'
        + ",".join(f'"{{""ImportId"":""QID{k}""}}"' for k in range(5)),
        "years,kg,,,",
        ",[10^9/l],,,",
    ],
)
def test_rows_of_questions_or_units_are_left_out(rows):
    said, table = settle(BASE.to_csv(index=False).replace("\n", f"\n{rows}\n", 1))
    assert "seemed to describe the columns" in said
    pd.testing.assert_frame_equal(table[list(BASE)], BASE, check_dtype=False, rtol=1e-6)


def test_a_first_case_with_marks_for_gaps_is_kept():
    _, table = settle(BASE.to_csv(index=False).replace("\n", "\nNR,ND,male,yes,east\n", 1))
    assert len(table) == ROWS + 1


def test_columns_of_one_name_are_numbered():
    said, table = settle(BASE.rename(columns={"weight": "age"}))
    assert "several columns named 'age'" in said
    assert_close(table[["age", "age_2"]], BASE[["age", "weight"]])


@pytest.mark.parametrize("given", [(), ("--separator", " "), ("--separator", "spaces")])
def test_columns_aligned_with_spaces(given):
    rows = zip(BASE.age, WEIGHT, WEIGHT - 75, BASE.ill == "yes", strict=True)
    content = "".join("{:4d} {:8.1f} {:8.2f} {:3d}\n".format(*row) for row in rows)
    write("t.data", content)
    init("t.data", "--no-header", "--target", "column 4", *given)
    assert_close(job_table().rows.features.T, [BASE.age, WEIGHT, WEIGHT - 75])


@pytest.mark.parametrize("given", [("--client-column", "site"), ()])
@pytest.mark.parametrize("has_column", [False, True])
def test_a_workbook_with_a_sheet_for_each_site(given, has_column):
    sheets = {n: own if has_column else own.drop(columns="site") for n, own in BASE.groupby("site")}
    sheets["north"] = sheets["north"].rename(columns=str.upper).iloc[:, ::-1]
    content = workbook(Notes=pd.DataFrame({"note": ["age is in years"]}), **sheets)
    _, table = settle(content, "t.xlsx", ("--target", "ill", *given))
    expected = BASE.sort_values("site", kind="stable", ignore_index=True)
    pd.testing.assert_frame_equal(table[list(BASE)], expected, check_dtype=False, rtol=1e-6)
    assert "partitions: [natural]" in STUDY.read_text()


def test_a_stata_file_of_another_writer_gets_its_study():
    content = io.BytesIO()
    BASE.astype({"ill": "category", "site": "category"}).to_stata(content, write_index=False)
    said, table = settle(content.getvalue(), "t.dta")
    assert "t.dta: Stata" in said
    pd.testing.assert_frame_equal(table[list(BASE)], BASE, check_dtype=False, rtol=1e-6)
