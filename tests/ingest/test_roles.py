"""Weight, subgroup and time columns, from the file to the rows that clients get."""

import numpy as np
import pandas as pd
import pytest

from fedtab.data.schema import OTHER, Rows
from fedtab.data.shards import Shards
from fedtab.errors import FedtabError
from tests.ingest.files import build, load, write
from tests.studies import clinic, make_shards, plan_of, visits

pytestmark = pytest.mark.usefixtures("here")
TABLE = visits().assign(w=np.arange(300) / 7 + 0.1, year=2015 + np.arange(300) % 6)
LATER = {"split": "time", "time_column": "year"}


def loaded(table=TABLE, **keys):
    return load(table.to_csv(index=False), **keys)


def levels_of(schema, rows, place=0):
    return np.array([*schema.subgroups[place].levels, None])[rows.subgroups[:, place]].tolist()


@pytest.mark.parametrize(("partition", "clients"), [("noise-1", 3), ("vertical", 2)])
def test_every_row_keeps_its_weight_and_levels(partition, clients):
    # Features may have the names under which the shards would store these.
    TABLE.assign(row_weight=1, **{"ward (subgroup)": 2}).to_csv("visits.csv", index=False)
    entry = clinic(weight_column="w", subgroups=["ward", {"days": [8, 12.5]}])
    division = {"partitions": [partition], "clients": [clients]}
    pooled = {"gbdt": {"algorithm": "centralised"}}  # parties cannot federate with weights
    plan = plan_of(division, datasets={"clinic": entry}, models=pooled)
    shards = Shards.open(make_shards(plan.runs[0]))
    rows = Rows.joined([*(p for parts in shards.read_clients() for p in parts), shards.read_test()])
    rows, schema = rows.take(np.argsort(rows.row_id)), shards.schema
    names = [column.name for column in schema.columns]
    assert names == ["age", "dose", "ward", "year", "row_weight", "ward (subgroup)"]
    assert schema.weight == "w"
    np.testing.assert_allclose(rows.weight, TABLE.w, rtol=1e-15)
    bands = ["under 8", "8 to under 12.5", "12.5 or more"]
    expected = {
        "ward": [None if pd.isna(ward) else ward for ward in TABLE.ward],
        "days": pd.cut(TABLE.days, [-np.inf, 8, 12.5, np.inf], right=False, labels=bands).tolist(),
    }
    assert {s.name: levels_of(schema, rows, k) for k, s in enumerate(schema.subgroups)} == expected
    if partition == "vertical":
        assert shards.read_clients([1])[0][0].arrays().keys() == {"features", "target", "row_id"}


def test_numbers_without_edges_go_by_their_first_digit_or_are_codes():
    table, _ = loaded(subgroups=["age", "year"])
    age, year = table.schema.subgroups
    assert age.edges == (30, 40, 50, 60, 70, 80)
    np.testing.assert_array_equal(table.rows.subgroups[:, 0], TABLE.age // 10 - 2)
    assert (year.edges, levels_of(table.schema, table.rows, 1)) == (None, [*map(str, TABLE.year)])


def test_sites_agree_on_levels_and_name_no_rare_one():
    write("sites/a.csv", TABLE[:150].assign(sex=["x", *"fm" * 74, "f"]).to_csv(index=False))
    write("sites/b.csv", TABLE[150:].to_csv(index=False))
    entry = clinic(path="sites", split="per-site", subgroups="sex", client_column="site")
    table, _ = build(**entry)
    assert table.schema.subgroups[0].levels == ("f", "m", OTHER)
    assert levels_of(table.schema, table.rows) == [OTHER, *"fm" * 74, "f", *[None] * 150]


def test_rows_of_weight_0_or_without_a_time_are_dropped_and_counted():
    changed = TABLE.assign(
        w=TABLE.w.mask(TABLE.index < 3, 0), year=TABLE.year.mask(TABLE.index > 297)
    )
    table, manifest = loaded(changed, weight_column="w", **LATER)
    np.testing.assert_array_equal(table.time, TABLE.year[3:298])
    assert "year" not in [column.name for column in table.schema.columns]
    said = " ".join(manifest["origin"]["warnings"])
    assert "3 rows of weight 0" in said
    assert "2 rows with a gap in 'hospital' or 'year'" in said


def test_ids_that_return_in_the_test_period_are_warned_of():
    table, manifest = loaded(group_column="patient", **LATER)
    late = table.time >= manifest["origin"]["periods"]["test_from"]
    lost = TABLE.patient[late].isin(TABLE.patient[~late]).sum()
    assert f"leaves out {lost} of the {late.sum()} rows" in " ".join(manifest["origin"]["warnings"])


@pytest.mark.parametrize(
    ("form", "start"), [("{}", "2020"), ("{}-03", "2020-03-01"), ("31.01.{}", "2020-01-31")]
)
def test_years_months_and_dates_are_times(form, start):
    _, manifest = loaded(TABLE.assign(year=TABLE.year.map(form.format)), **LATER)
    assert manifest["origin"]["periods"]["test_from_text"] == start


@pytest.mark.parametrize("cell", [-1, "heavy", "inf", 1e12, None])
def test_a_bad_weight_is_refused_with_its_row(cell):
    table = TABLE.astype({"w": object})
    table.loc[6, "w"] = cell
    with pytest.raises(FedtabError, match=r"column 'w', row 8 of visits.csv.*`weight_column`"):
        loaded(table, weight_column="w")


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"weight_column": "ww"}, "`weight_column` names the column 'ww'"),
        ({"weight_column": "outcome"}, "'outcome' is the target"),
        ({"weight_column": "year", **LATER}, "'year' is the weight_column"),
        ({"subgroups": "agee"}, "`subgroups` names the column 'agee'"),
        ({"subgroups": "outcome"}, "'outcome' is the target"),
        ({"subgroups": "dose", "categorical": "dose"}, "2 to 50 are allowed"),
        ({"subgroups": {"ward": [1]}}, "'ward' holds words"),
        ({"subgroups": {"age": [60, 40]}}, "ascending"),
        ({"split": "time"}, "needs a `time_column`"),
        ({"time_column": "year"}, "serves only `split: time`"),
        ({"split": "time", "time_column": "ward"}, "'ward' holds words"),
        ({"split": "new-site", "client_column": None}, "needs a `client_column`"),
        (
            {"split": "new-site", "values": {"hospital": dict.fromkeys(["B", "C", "NA"], "A")}},
            "two sites",
        ),
    ],
)
def test_what_cannot_be_meant_is_refused(keys, complaint):
    with pytest.raises(FedtabError, match=complaint):
        loaded(**keys)
