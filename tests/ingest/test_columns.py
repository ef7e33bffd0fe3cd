import datetime
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedtab.ingest.columns import infer_types
from fedtab.ingest.sheets import Sheet, as_sheet

JAN_31 = (datetime.date(2024, 1, 31) - datetime.date(1970, 1, 1)).days
FEB_1 = JAN_31 + 1


def typed(cells, separator=",", **given):
    frame = pd.DataFrame({"x": cells}, index=range(2, len(cells) + 2))
    return infer_types(as_sheet(Sheet("f.csv", frame, {"separator": separator}), given, ()), given)[
        0
    ]


@pytest.mark.parametrize(
    ("cells", "given", "values"),
    [
        (["1,234.5", "1,234"], {}, [1234.5, 1234]),
        (["1.234,5", "1.234", "?"], {}, [1234.5, 1234, np.nan]),
        (["1\u00a0234,5", "0,125"], {}, [1234.5, 0.125]),
        (["1'234", "−2", "１２", "+1e3"], {}, [1234, -2, 12, 1000]),
        (["1,234", "950"], {"decimal": "."}, [1234, 950]),
        (["1,234", "950"], {"decimal": ","}, [1.234, 950]),
        ([1.234, "2,5", None], {}, [1.234, 2.5, np.nan]),
        (
            ["2,5", "low", "-9,0"],
            {"values": {"x": {"low": "0.125", "-9": None}}},
            [2.5, 0.125, np.nan],
        ),
    ],
)
def test_numbers_however_written(cells, given, values):
    column = typed(cells, **given)
    assert (column.kind, column.problem) == ("number", None)
    np.testing.assert_array_equal(column.values, values)


@pytest.mark.parametrize(
    ("cells", "given", "days"),
    [
        (["2024-01-31", "2024/2/1", "NA"], {}, [JAN_31, FEB_1, np.nan]),
        (["31/01/2024", "01/02/2024"], {}, [JAN_31, FEB_1]),
        (["1/31/24", "2/1/24 6:00 PM"], {}, [JAN_31, FEB_1 + 0.75]),
        (["01.02.2024"], {}, [FEB_1]),
        (["01/02/2024"], {"day_first": True}, [FEB_1]),
        (["02/01/2024"], {"day_first": False}, [FEB_1]),
        (["31 Jan 2024", "February 1, 2024", "1-FEB-24"], {}, [JAN_31, FEB_1, FEB_1]),
        (["2024-01-31T12:00:00Z", "2024-01-31 19:00:00-05:00"], {}, [JAN_31 + 0.5, FEB_1]),
        (
            [datetime.date(2024, 1, 31), datetime.datetime(2024, 2, 1, 6)],
            {},
            [JAN_31, FEB_1 + 0.25],
        ),
    ],
)
def test_dates_however_written(cells, given, days):
    column = typed(cells, **given)
    assert (column.kind, column.problem) == ("date", None)
    np.testing.assert_array_equal(column.values, days)


@pytest.mark.parametrize(
    ("cells", "given", "message"),
    [
        (["950", "1,234"], {}, "'1,234' in column 'x', row 3 of f.csv, can be.*`decimal"),
        (["950", "1.234"], {"separator": ";"}, "'1.234' in column 'x', row 3.*`decimal"),
        (["1.5", "1,5"], {}, "'1,5' in column 'x', row 3"),
        (["5;2", "25;0"], {}, "`separator"),
        (["01/01/2020", "01/02/2020"], {}, "'01/02/2020' in column 'x', row 3.*`day_first"),
        (["31/01/2020"], {"day_first": False}, "row 2 of f.csv, is not a date.*`day_first"),
        (["2020-01-01", "2020-13-01"], {}, "row 3 of f.csv, is not a date"),
        (["2020-01-01", "2020-01-02", "soon"], {}, "'soon' in column 'x', row 4.*`missing`"),
    ],
)
def test_a_doubtful_cell_is_named_with_the_setting_that_settles_it(cells, given, message):
    assert re.search(message, typed(cells, **given).problem)


def test_yes_and_no_have_two_values_however_spelt():
    column = typed(["Yes", "no", "Y", "TRUE", "0", "Yes", "no", ""])
    assert (column.kind, column.categories, column.gaps) == ("yes/no", ("no", "Yes"), 1)
    np.testing.assert_array_equal(column.values, [1, 0, 1, 1, 0, 1, 0, np.nan])


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        (["1", "2", "none", "none", "none"], "2 different numbers as well as words"),
        (["home", "home.", "stay"], "differ only by"),
        ([f"{weight}kg" for weight in range(60, 80)], "numbers with units"),
        (["m", "M", "f"], "differ only by"),
    ],
)
def test_doubtful_categories_stay_apart_with_a_warning(cells, warning):
    column = typed(cells)
    assert column.categories == tuple(sorted(set(cells)))
    assert warning in column.warnings[0]


def test_a_declared_category_stays_as_written():
    cells = ["01/02/2020", "Yes", "yes"]
    assert typed(cells, categorical=["x"]).categories == tuple(cells)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(-(10**7), 10**7), min_size=1, max_size=4),
    st.integers(0, 4),
    st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ",")]),
)
def test_a_number_is_read_right_or_refused(digits, places, marks):
    texts = [f"{each / 10**places:,.{places}f}" for each in digits]
    cells = [text.translate(dict(zip(b",.", marks, strict=True))) for text in texts]
    expected = [float(text.replace(",", "")) for text in texts]
    assert typed(cells, decimal=marks[1]).values.tolist() == expected
    guessed = typed(cells, separator=";")
    # Nothing tells a column of only 1.234 and the like from one of plain numbers.
    is_plain = all(re.fullmatch(r"-?\d{1,3}\.\d{3}", cell) for cell in cells)
    assert guessed.problem or is_plain or guessed.values.tolist() == expected
