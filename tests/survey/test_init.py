"""`fedtab init` as its user meets it: the command, what it prints, and the study that it leaves."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from fedtab.cli.main import commands
from fedtab.errors import FedtabError
from fedtab.ingest.preprocess import prepare
from fedtab.layout import SHIPPED_SITE, STUDY_TEMPLATE
from fedtab.study.reading import read_yaml
from fedtab.study.study import read_study

pytestmark = pytest.mark.usefixtures("here")
STUDY = Path("study.yaml")
HOSTILE = ["<script>", "=1+1", "a_b & 50%", "$x$", "../x", "it's", "yes", "null", "a\nb: c", "#x"]


def visits(rows=240, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 90, rows)
    return pd.DataFrame(
        {
            "age": age,
            "weight": rng.normal(75, 10, rows).round(1),
            "sex": rng.choice(["female", "male"], rows, p=[0.3, 0.7]),
            "ill": np.where(age + rng.normal(0, 25, rows) > 55, "yes", "no"),
        }
    )


def init(*arguments):
    """What it prints, without the line breaks."""
    result = CliRunner().invoke(commands, ["init", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def init_on(frame, *arguments, target="ill"):
    frame.to_csv("visits.csv", index=False)
    return init("visits.csv", "--target", target, *arguments)


def init_on_sites(**frames):
    Path("sites").mkdir(exist_ok=True)
    for name, frame in frames.items():
        frame.to_csv(f"sites/{name}.csv", index=False)
    return init("sites", "--target", "ill")


def entry():
    return next(iter(read_yaml(STUDY)["datasets"].values()))


def job_table():
    (dataset,) = read_study(STUDY).datasets.values()
    return prepare(dataset.spec(), dataset.own_files)[0]


def features():
    return [column.name for column in job_table().schema.columns]


def take_suggestions():
    STUDY.write_text(STUDY.read_text("utf-8").replace("#? ", ""), "utf-8")


def test_without_a_table_it_writes_the_shipped_files():
    init()
    init("--site")
    assert STUDY.read_text() == STUDY_TEMPLATE.read_text()
    assert Path("site.yaml").read_text() == SHIPPED_SITE.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--target ill", "Name the table"),
        ("visits.csv --site", "--client-column"),
        ("nowhere.csv --target ill", "no file or folder"),
        ("visits.csv", r"(?s)--target.*'age': number.*'ill': yes/no"),
        ("visits.csv --target il", r"(?s)Did you mean 'ill'.*'weight'"),
        ("visits.csv --target ill --drop wieght", "--drop: .* Did you mean 'weight'"),
        ("visits.csv --target ill --client-column x", "--client-column: there is no column"),
        ("visits.csv --target ill --drop ill", "is the target"),
        ("visits.csv --target ill --task regression", "is not a number"),
        ("visits.csv --target ill --encoding klingon", "should be an encoding"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_study(arguments, message):
    visits().to_csv("visits.csv", index=False)
    with pytest.raises(FedtabError, match=message):
        init(*arguments.split())
    assert not STUDY.exists()


def test_it_never_overwrites_a_study():
    STUDY.write_text("mine")
    with pytest.raises(FedtabError, match="exists already"):
        init_on(visits())
    assert STUDY.read_text() == "mine"


def test_the_study_holds_what_the_answer_needs():
    frame = visits().assign(hospital=["north", "south", "west"] * 80, seen="2024-03-01")
    frame.loc[:5, "weight"] = np.nan
    with pd.ExcelWriter("My visits.xlsx") as book:
        frame.to_excel(book, index=False, startrow=2)
    said = init("My visits.xlsx", "--target", "ILL", "--client-column", "hospital")
    for fact in ("Rows 240", "north (80)", "weight number 6 (2.5%)", "seen date 0 2024-03-01"):
        assert fact in said
    assert "Settle" not in said
    study = read_study(STUDY)
    assert (study.settings.name, study.settings.metric) == ("My-visits", ("auc",))
    assert {(run.partition, run.clients) for run in study.runs} == {("natural", "sites")}
    kinds = {(model.type, model.settings.algorithm) for model in study.models.values()}
    assert {kind for kind, _ in kinds} == {
        "glm",
        "mlp",
        "resnet",
        "tabnet",
        "rf",
        "gbdt",
        "xgb",
        "blend",
    }
    assert {(t, a) for t in ("gbdt", "mlp") for a in ("solo", "centralised")} <= kinds
    assert study.models["mlp-solo"].settings.rounds == study.models["mlp"].settings.rounds
    assert job_table().schema.classes == ("no", "yes")


def test_a_headerless_file_lists_its_columns_and_gets_simulated_clients():
    visits().to_csv("adult.csv", index=False, header=False, sep=";", decimal=",")
    with pytest.raises(FedtabError, match=r"(?s)'column 2': number.*No header"):
        init("adult.csv")
    assert "regression of 'column 2'" in init("adult.csv", "--target", "column 2")
    assert {(run.partition, run.clients) for run in read_study(STUDY).runs} == {("iid", 4)}
    # The catalogue has an `adult` too, whose settings must not seep in.
    np.testing.assert_array_equal(job_table().rows.target, visits().weight)


def test_ids_are_not_trained_on_and_a_repeating_one_groups_the_rows():
    rng = np.random.default_rng(1)
    frame = visits().assign(
        n=range(240),
        ticket=[f"note {i} of the day" for i in range(240)],
        PatientID=rng.integers(1000, 1080, 240),
        ward_id=rng.integers(1, 6, 240),
        visit_number=rng.integers(1, 25, 240),
        income=rng.choice(10**6, 240, replace=False),
    )
    said = init_on(frame)
    assert features() == ["age", "weight", "sex", "ward_id", "visit_number", "income"]
    assert len(set(job_table().group)) == frame.PatientID.nunique()
    assert all(f"'{name}'" in said for name in ("n", "ticket", "PatientID", "ward_id"))


def test_grouping_is_only_suggested_if_it_would_cost_rows():
    said = init_on(visits().assign(patient=[None, *(f"P{i // 3:04}" for i in range(239))]))
    assert "Settle first" in said
    assert (len(job_table().rows), features()) == (240, ["age", "weight", "sex"])
    take_suggestions()
    assert len(set(job_table().group)) == 80


def test_warnings():
    frame = visits().assign(site=["big"] * 230 + ["small"] * 10)
    frame["bill"] = np.where(frame.ill == "yes", frame.weight * 3, np.nan)
    frame.loc[:2, ["ill", "bill"]] = "maybe", 0
    said = init_on(pd.concat([frame, frame[10:14]]), "--client-column", "site")
    assert said.count("gives the target away") == 1
    for warning in ("'bill' gives", "4 duplicate rows", "20 rows: maybe (3)", "rows: small (10)"):
        assert warning in said
    assert "bill" in features()
    take_suggestions()
    assert "bill" not in features()


def test_a_clean_table_gets_no_warning():
    assert "Warnings" not in init_on(visits())


def test_a_stray_word_must_be_settled():
    frame = visits().astype(object)
    frame.loc[7, "weight"] = "unknown"
    assert "Settle first: - 'unknown' in column 'weight', row 9" in init_on(frame)
    with pytest.raises(FedtabError, match="not a number"):
        job_table()
    take_suggestions()
    assert np.isnan(job_table().rows.features[:, 1]).nonzero()[0].tolist() == [7]


@pytest.mark.parametrize("name", HOSTILE)
def test_names_and_labels_stay_text(name, here, monkeypatch):
    label = "none" if name == "null" else name  # a cell that says null is a gap
    frame = visits(60).assign(other=1.5, ill=[label, "zz", "zz"] * 20)
    frame[f"{name} 2"] = frame.ill
    frame.rename(columns={"ill": name, "other": f"{name} 3"}).to_csv("x y.csv", index=False)
    (here / "in").mkdir()
    monkeypatch.chdir(here / "in")
    init("../x y.csv", "--target", name, "--drop", f"{name} 3")
    take_suggestions()
    assert read_study(STUDY).settings.name == "x-y"
    assert (entry()["target"], entry()["drop"]) == (name, [f"{name} 3", f"{name} 2"])
    assert job_table().schema.classes[entry()["positive"] == label] == label


@pytest.mark.parametrize(
    "file", ["~x.csv", "null.csv", "$(x) {y}.csv", "é\n#.csv", "%.csv", "9" * 99]
)
def test_any_file_gives_a_valid_study(file):
    visits(60).to_csv(f"./{file}", index=False)
    init(file, "--target", "ill")
    assert len(job_table().rows) == 60


def test_sites_that_differ_in_case_and_spaces_need_nothing_settled():
    loud = visits(seed=1).rename(columns=lambda name: f" {name.upper()}")
    loud[" ILL"] = loud[" ILL"].map({"yes": "TRUE", "no": "FALSE"})
    said = init_on_sites(a=visits(), b=loud, c=visits(seed=2).drop(columns="weight"))
    assert "Settle" not in said
    assert "lacks 'weight'" in said
    table = job_table()
    assert (table.site_names, len(table.schema.classes)) == (("a", "b", "c"), 2)
    assert features() == ["age", "weight", "sex"]


def test_the_suggestions_restore_what_the_sites_wrote_otherwise():
    frames = [visits(300 - seed, seed) for seed in range(4)]
    plain, worded, coded, bare = frames
    worded = worded.replace({"yes": "sick", "no": "healthy", "male": "M", "female": "F"})
    coded = coded.assign(ill=(coded.ill == "yes") * (1 + coded.age % 3))
    Path("sites").mkdir()
    bare.to_csv("sites/d.csv", index=False, header=False)
    renamed = worded.rename(columns={"age": "Alter", "weight": "weight (kg)", "ill": "outcome"})
    said = init_on_sites(a=plain, **{"b: it's\n#": renamed}, c=coded)
    assert "Settle first" in said
    assert "sites" not in entry()
    take_suggestions()
    table, whole = job_table(), pd.concat(frames)
    np.testing.assert_array_equal(table.rows.target, whole.ill == "yes")
    expected = np.column_stack([whole.age, whole.weight, whole.sex == "male"])
    np.testing.assert_array_equal(table.rows.features, expected.astype(np.float32))


def test_other_scales_and_types_are_shown():
    other = visits(seed=1)
    said = init_on_sites(
        a=visits(),
        b=other.assign(weight=other.weight * 2.2),
        c=other.assign(weight=0, age=np.where(other.age > 50, "old", "young")),
        d=visits(seed=2),
    )
    for fact in ("at b is on another scale", "at c is always 0", "'age' at c holds words"):
        assert fact in said
    assert "at d" not in said


def test_the_right_sheet_is_suggested():
    Path("sites").mkdir()
    with pd.ExcelWriter("sites/b.xlsx") as book:
        pd.DataFrame({"code": range(99), "cost": 1}).to_excel(book, sheet_name="Codes", index=False)
        visits(60).rename(columns={"ill": "out"}).to_excel(book, sheet_name="Data", index=False)
    init_on_sites(a=visits())
    take_suggestions()
    assert entry()["sites"] == {"b": {"sheet": "Data", "rename": {"out": "ill"}}}
    assert len(job_table().rows) == 300


def test_files_may_have_a_site_column_of_their_own():
    frame = visits().assign(site=["arm", "leg"] * 120)
    init_on_sites(a=frame, b=frame)
    assert (job_table().site_names, features()[-1]) == (("a", "b"), "site")
    STUDY.unlink()
    init("sites", "--target", "ill", "--client-column", "site")
    assert job_table().site_names == ("arm", "leg")


def test_an_id_without_a_name_leaves_the_header_in_place():
    init_on(visits().assign(**{"": [f"P{i // 2:04}" for i in range(240)]}))
    assert (entry()["group_column"], features()) == ("column 5", ["age", "weight", "sex"])


def test_more_sites_than_the_limit_are_refused_at_once():
    with pytest.raises(FedtabError, match="'site' has 10,001 sites; the limit is 10,000"):
        init_on(visits(10_001).assign(site=range(10_001)), "--client-column", "site")
    assert not STUDY.exists()
