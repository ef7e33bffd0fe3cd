"""A known table, written in many ways, gives its values back or a message that names the cause."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fedtab.errors import FedtabError
from fedtab.ingest.new_rows import read_new_rows
from fedtab.ingest.outliers import Outliers, find_outliers
from fedtab.trees.private.public import complete_bounds
from tests.ingest.files import build, write

pytestmark = pytest.mark.usefixtures("here")
ROWS = 60
DATES = ("%Y-%m-%d", "%d%b%Y", "%d.%m.%y", "%m/%d/%y", "%d/%m/%Y", "%Y%m%d", "%d-%b-%y")
NEGATIVE = ("-{}", "({})", "{}-", "−{}")


def read(columns, separator=",", **entry):
    frame = pd.DataFrame({name: np.resize(cells, ROWS) for name, cells in columns.items()})
    write("t.csv", frame.assign(y=range(ROWS)).to_csv(index=False, sep=separator))
    table, manifest = build(path="t.csv", target="y", task="regression", **entry)
    return table, " ".join(manifest["origin"]["warnings"])


def stored():
    return pd.read_parquet("out/table.parquet")


@pytest.mark.parametrize("seed", range(20))
def test_a_known_table_comes_back(seed):
    rng = np.random.default_rng(seed)

    def pick(choices):
        return choices[rng.integers(len(choices))]

    separator, (group, sign) = (
        pick([",", ";", "\t", "   "]),
        pick([("", "."), ",.", ("", ","), ".,"]),
    )
    minus, unit, limit = pick(NEGATIVE), pick(["{}", "${}", "{}€"]), pick(["<", "<=", "≤"])

    def number(value, places):
        return f"{value:,.{places}f}".translate({44: group, 46: sign})

    balance, level = rng.normal(0, 3000, ROWS).round(2), rng.lognormal(0, 1, ROWS).round(2)
    large = 10.0 ** rng.integers(7, 12) + rng.normal(0, 5, ROWS).round(2)
    born = pd.Timestamp("1935-01-01") + pd.to_timedelta(rng.integers(0, 25_000, ROWS), "D")
    boxes = [",".join(map(str, np.sort(rng.permutation(4)[: pick([1, 2])] + 1))) for _ in born]
    columns = {
        "balance": [
            (minus if b < 0 else "{}").format(unit.format(number(abs(b), 2))) for b in balance
        ],
        "level": [limit * bool(v < 0.5) + number(max(v, 0.5), 2) for v in level],
        "large": [number(value, 2) for value in large],
        "born": born.strftime(pick(DATES)),
        "boxes": boxes,
        "y": range(ROWS),
    }
    frame = pd.DataFrame(columns).astype(str)
    if pick([False, True]):
        units = pd.DataFrame([["EUR", "mg/l", "Hz", "date", "ticks", "days"]], columns=list(frame))
        frame = pd.concat([units, frame])
    is_aligned = len(separator) > 1
    text = frame.to_string(index=False) if is_aligned else frame.to_csv(index=False, sep=separator)
    path = write(
        "t.txt", text.replace("\n", pick(["\n", "\r\n"])).encode(pick(["utf-8", "utf-16"]))
    )
    table, _ = build(path="t.txt", target="y", task="regression", years_from={"born": 1920})
    found = stored()
    np.testing.assert_allclose(found.balance, balance, rtol=1e-6)
    np.testing.assert_allclose(found.level, np.maximum(level, 0.5), rtol=1e-6)
    np.testing.assert_allclose(found.large, large, rtol=0, atol=1e-3)
    assert found.born.tolist() == (born - pd.Timestamp(0)).days.tolist()
    assert found.boxes.tolist() == boxes
    np.testing.assert_array_equal(read_new_rows(path, table.schema).features, table.rows.features)


@pytest.mark.parametrize("seed", range(5))
def test_codes_are_found_in_any_shape_of_column_and_nothing_else_is(seed):
    rng = np.random.default_rng(seed)
    for rows in (200, 50_000):
        for values in (
            rng.normal(70, 9, rows).round(1),
            rng.integers(0, 100, rows).astype(float),
            rng.poisson(2, rows).astype(float),
            rng.gamma(2, 20, rows).round(),
        ):
            assert find_outliers(values) == Outliers()
            code = rng.choice([-9, -99, -999, -9999, 9999, 99999, 8888])
            values[rng.permutation(rows)[: rng.choice([3, 20, rows // 2])]] = code
            assert find_outliers(values) == Outliers(codes=(code,))


@pytest.mark.parametrize(
    ("separator", "gravity"), [(",", ["1.021", "1.030"]), (";", ["1.021", "1.030", "0.997"])]
)
def test_each_column_keeps_its_own_decimal_sign(separator, gravity):
    table, _ = read({"dose": ["2,5", "3,1"], "gravity": gravity}, separator)
    assert table.rows.features[0].tolist() == [2.5, np.float32(1.021)]
    first = write("new.csv", "".join(Path("t.csv").read_text().splitlines(keepends=True)[:2]))
    np.testing.assert_array_equal(
        read_new_rows(first, table.schema).features[0], table.rows.features[0]
    )


def test_points_that_only_other_columns_explain_are_mentioned():
    table, warnings = read({"dose": ["2,5", "3,1"], "cost": ["1.021", "950"]}, ";")
    assert table.rows.features[0].tolist() == [2.5, 1021]
    assert "'cost' of t.csv were read as grouping thousands" in warnings


def test_each_column_keeps_its_own_order_of_day_and_month():
    table, _ = read({"a": ["02/01/1970", "31/01/1970"], "b": ["01/02/1970", "01/31/1970"]})
    new = read_new_rows(pd.DataFrame({"a": ["02/01/1970"], "b": ["01/02/1970"]}), table.schema)
    assert table.rows.features[0].tolist() == new.features[0].tolist() == [1, 1]


@pytest.mark.parametrize("cells", [["1,5", "2", "2,5"], ["1,25", "1,5"], ["1,2", "3,1"]])
def test_few_decimals_are_not_taken_for_ticked_boxes(cells):
    assert read({"x": cells}, ";")[0].rows.features[0, 0] == np.float32(cells[0].replace(",", "."))


def test_limits_stay_numbers_even_if_most_cells_are_and_bands_stay_categories():
    columns = {"crp": [*["<5"] * 6, "6", "7.5", "80", "> 200"], "days": ["<30", ">30"]}
    table, warnings = read(columns)
    assert table.rows.features[5:10, 0].tolist() == [5, 6, 7.5, 80, 200]
    assert table.schema.columns[1].categories == ("<30", ">30")
    assert "'crp' has results beyond a limit" in warnings


def test_timestamps_keep_their_seconds_in_the_table_its_file_and_new_rows():
    moments = pd.Timestamp("2024-01-31 08:00") + pd.to_timedelta(np.arange(ROWS), "s")
    table, _ = read({"text": moments.astype(str), "unix": 1_706_688_000 + np.arange(ROWS)})
    np.testing.assert_allclose(np.diff(table.rows.features, axis=0) * [86_400, 1], 1, rtol=1e-3)
    assert stored().unix[1] == 1_706_688_001
    new = read_new_rows(pd.DataFrame({"text": moments[7:8], "unix": 1_706_688_007}), table.schema)
    np.testing.assert_array_equal(new.features[0], table.rows.features[7])


def test_a_study_may_fix_an_offset_and_what_it_cannot_save_is_mentioned():
    wide = [1, 2, 3e9, 3e9 + 1]
    table, warnings = read({"x": [1e9, 1e9 + 1], "wide": wide}, offsets={"x": 999_999_990})
    assert table.rows.features[:2, 0].tolist() == [10, 11]
    assert "'wide' spans more than the seven digits" in warnings


def test_declared_bounds_follow_their_columns_offset():
    schema = read({"x": [1e9, 1e9 + 1]}, offsets={"x": 1e9})[0].schema
    declared = {"x": (1e9 - 5, 1e9 + 5), "y": (0, 60)}
    assert complete_bounds(schema, declared, np.empty((0, 2))) == {"x": [-5, 5], "y": [0, 60]}


def test_the_run_warns_of_a_code_without_quoting_it():
    _, warnings = read({"x": [*range(50, 69), -999]})
    assert "'x' has values that look like a code for a gap: 3, the first in row 21" in warnings
    assert "999" not in warnings


def test_how_often_a_spelling_occurs_does_not_name_its_category():
    tables = [read({"x": [*[usual] * 9, "Home", "home", "away"]})[0] for usual in ("Home", "home")]
    assert tables[0].schema == tables[1].schema


def test_header_rows_overrules_the_guess():
    columns = {"x": ["kg", *range(ROWS - 1)]}
    assert len(read(columns, header_rows=3)[0].rows) == ROWS - 2
    with pytest.raises(FedtabError, match="'kg' in column 'x', row 2"):
        read(columns, header_rows=1)


def test_new_rows_may_not_repeat_a_name_that_the_training_had_once():
    with pytest.raises(FedtabError, match="several columns named 'x'"):
        read_new_rows(write("new.csv", "x,x\n1,2\n"), read({"x": [1, 2]})[0].schema)
