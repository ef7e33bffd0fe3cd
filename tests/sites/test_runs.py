"""Real sites give what their rehearsal gives, and the hub learns no cell."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fedtab
from fedtab.data.schema import OTHER
from fedtab.data.shards import Shards
from fedtab.errors import FedtabError
from fedtab.predict.scorer import Scorer
from fedtab.runs import checkpoint
from fedtab.runs.arrays import read_arrays
from fedtab.sites.coordinator import LinkLostError
from fedtab.sites.prediction import predict_jointly
from fedtab.sites.site.holdings import OwnFile
from tests.sites.federation import FOLDER, Federation, hospitals, leaves, parties

pytestmark = pytest.mark.usefixtures("here")
REGRESSION = {"target": "days", "task": "regression", "drop": ["outcome"]}
GBDT = {"rounds": 3}
VERTICAL = {"id_column": "id"}


def unlike_hospitals():
    """Their columns differ in order, spelling and presence, and their categories too."""
    frames = hospitals()
    frames["graz"] = frames["graz"].iloc[:, ::-1].rename(columns={"age": "Age"})
    frames["graz"]["ward"] = frames["graz"].ward.replace({"west": "north", "east": "East"})
    frames["oslo"] = frames["oslo"].drop(columns="dose").query("outcome == 'stay'")
    frames["basel"].loc[:2, "ward"] = ["north", "cellar", "attic"]
    return frames


@pytest.mark.parametrize(
    ("model", "dataset"),
    [(GBDT, {}), ({"type": "rf", "trees": 2}, REGRESSION), ({"type": "mlp", "rounds": 2}, {})],
    ids=["gbdt", "rf", "mlp"],
)
def test_the_model_is_that_of_the_rehearsal(monkeypatch, model, dataset):
    federation = Federation(monkeypatch, unlike_hospitals())
    (real, folder), (rehearsed, other) = (
        run(model, **dataset) for run in (federation.train, federation.rehearse)
    )
    arrays, expected = read_arrays(folder / "model.npz"), read_arrays(other / "model.npz")
    assert arrays.keys() == expected.keys()
    for name, array in arrays.items():
        np.testing.assert_allclose(array, expected[name], 0, 1e-5 * (model.get("type") == "mlp"))
    assert real.settings == rehearsed.settings
    assert real.settings["secure_aggregation"]
    assert real.scores == pytest.approx(rehearsed.scores, abs=0.01)
    assert real.costs["wire_bytes"] > real.costs["bytes_up"] + real.costs["bytes_down"]
    columns = {column.name: column for column in Shards.open(federation.shards).schema.columns}
    assert list(columns) == ["age", "dose", "ward"]
    assert set(columns["ward"].categories) - {"East", "east"} == {"Zürich", "north", "west", OTHER}
    assert len(columns["ward"].categories) == 5


def test_a_site_gets_the_model_and_predicts_as_it_was_scored(monkeypatch):
    federation = Federation(monkeypatch, unlike_hospitals())
    for model in (GBDT, {**GBDT, "algorithm": "solo"}):
        record, folder = federation.train(model)
        for site, scores in zip(federation.hosts, record.client_scores, strict=True):
            run = Path(site, "runs/live/t/m/0")
            (test,) = Path(site).glob("shards/*/0/test.parquet")
            first = {"basel": 0, "graz": 150, "oslo": 300}[site]
            rows = pd.read_csv(f"files/{site}.csv").iloc[pd.read_parquet(test).row_id - first]
            accuracy = (fedtab.load_model(run).predict(rows) == rows.outcome).mean()
            assert accuracy == scores["accuracy"]
            assert accuracy == json.loads((run / "scores.json").read_text())["accuracy"]
    assert set(read_arrays(folder / "model.npz")) == {f"{k}/at_site" for k in range(3)}
    with pytest.raises(FedtabError, match="stays at the sites"):
        fedtab.load_model(folder)


WORDS, NUMBERS = ("Quixotic-Ward-7", "note about patient 41", "person-15838"), (9876.543, 4321.987)


def assert_nothing_planted_is_at_the_hub(federation):
    files = [p for top in ("hub", "results") for p in Path(top).rglob("*") if p.is_file()]
    assert not [path for path in files if path.suffix == ".parquet"]
    stored = [read_arrays(p) if p.suffix == ".npz" else p.read_text(errors="ignore") for p in files]
    for leaf in leaves([federation.messages, stored]):
        if isinstance(leaf, np.ndarray):
            assert not any(word.encode() in leaf.tobytes() for word in WORDS)
            leaf = leaf.view(np.float32) if leaf.dtype == np.int32 and leaf.ndim == 2 else leaf
        if isinstance(leaf, str):
            assert not any(str(planted) in leaf for planted in (*WORDS, *NUMBERS))
        elif leaf is not None and np.asarray(leaf).dtype.kind == "f":
            assert not any(np.isclose(leaf, number, rtol=1e-6).any() for number in NUMBERS)


@pytest.mark.parametrize(
    "model",
    [GBDT, {"type": "mlp", "rounds": 2}, {**GBDT, "algorithm": "solo"}],
    ids=["gbdt", "mlp", "solo"],
)
def test_planted_cells_reach_neither_a_message_nor_the_hub(monkeypatch, model):
    frames = hospitals()
    for frame in frames.values():
        frame["note"] = [f"note about patient {k}" for k in range(len(frame))]
        frame["lab"] = np.nan
    frames["graz"].loc[3, "ward"] = WORDS[0]
    federation = Federation(monkeypatch, frames)
    federation.train(GBDT)
    (shard,) = Path("graz").glob("shards/*/0/client_0001.parquet")
    rows = pd.read_parquet(shard).groupby("split", observed=True).row_id.first() - 150
    frames["graz"].loc[rows[["train", "valid"]], ["dose", "lab"]] = np.c_[NUMBERS, NUMBERS]
    frames["graz"].to_csv("files/graz.csv", index=False)
    record, folder = federation.train(model)
    assert record.status == "ok"
    assert "permutation" in federation.explain(folder).importances
    assert_nothing_planted_is_at_the_hub(federation)


def test_a_problem_is_shown_in_full_only_at_its_site(monkeypatch):
    frames = hospitals()
    frames["graz"]["dose"] = frames["graz"].dose.astype(object)
    frames["graz"].loc[5, "dose"] = WORDS[0]
    federation = Federation(monkeypatch, frames)
    with pytest.raises(FedtabError, match=r"^graz: Column 'dose' has cells that .* numbers\.$"):
        federation.train(GBDT)
    assert f"'{WORDS[0]}' in column 'dose', row 7" in federation.said["graz"][-1]
    assert_nothing_planted_is_at_the_hub(federation)


def test_a_class_too_rare_to_name_is_refused_without_its_name(monkeypatch):
    frames = hospitals()
    frames["oslo"].loc[0, "outcome"] = WORDS[0]
    federation = Federation(monkeypatch, frames)
    with pytest.raises(
        FedtabError, match="oslo: The target 'outcome' has a class that is too rare"
    ):
        federation.train(GBDT)
    assert_nothing_planted_is_at_the_hub(federation)


def test_the_coordinator_cannot_move_a_sites_header(monkeypatch):
    frames = hospitals()
    frames["basel"].loc[0, "ward"] = WORDS[0]
    federation = Federation(monkeypatch, frames)
    plain = federation.train(GBDT)[0]
    assert federation.train(GBDT, skip_rows=1, header=True)[0].scores == plain.scores
    (notice,) = federation.plan(GBDT, skip_rows=1).study.notices
    assert notice.startswith("Real sites take no `skip_rows` from")
    assert_nothing_planted_is_at_the_hub(federation)


def test_a_column_of_another_type_at_one_site_is_named(monkeypatch):
    frames = hospitals()
    frames["oslo"]["age"] = np.where(frames["oslo"].age > 50, "old", "young")
    federation = Federation(monkeypatch, frames)
    with pytest.raises(FedtabError, match="'age' holds numbers at graz, but words at oslo"):
        federation.train(GBDT)
    assert federation.train(GBDT, categorical=["age"])[0].status == "ok"


def test_a_changed_file_outdates_the_runs_and_stops_those_planned_before(monkeypatch):
    federation = Federation(monkeypatch, hospitals())
    before = federation.plan(GBDT)
    assert federation.plan(GBDT).runs[0].stamp == before.runs[0].stamp
    hospitals(rows=151)["graz"].to_csv("files/graz.csv", index=False)
    after = federation.plan(GBDT).runs[0].stamp
    assert (after.spec, after.given) != (before.runs[0].stamp.spec, before.runs[0].stamp.given)
    monkeypatch.setattr(federation, "plan", lambda model: before)
    with pytest.raises(FedtabError, match="graz: Its file has changed since the study was planned"):
        federation.train(GBDT)


def test_a_broken_link_is_outlasted_with_fresh_masks(monkeypatch, caplog):
    federation, model = Federation(monkeypatch, hospitals()), {"rounds": 5}
    unbroken = read_arrays(federation.train(model)[1] / "model.npz")
    monkeypatch.setattr(checkpoint.Checkpoint, "due", property(lambda _: 0, lambda *_: None), False)
    keys, rounds = [], []

    def break_in_round_4(name, request, reply):
        if name == "graz" and isinstance(request, list):
            keys.extend([reply[1][0].tobytes()] if request[-1][1] == "public_key" else [])
            rounds.extend(
                call[2][0] for call in request if call[1] == "start_trees" and not call[2][1]
            )
            if rounds == [1, 2, 3, 4]:
                rounds.append("broken")
                raise LinkLostError("The link to graz broke.")
        return reply

    federation.on_reply = break_in_round_4
    np.testing.assert_equal(read_arrays(federation.train(model)[1] / "model.npz"), unbroken)
    assert rounds == [1, 2, 3, 4, "broken", 4, 5]
    assert len(set(keys)) == 2
    assert not list(Path("graz/checkpoints").iterdir())


def test_what_needs_all_rows_is_left_out_with_a_notice(monkeypatch):
    federation = Federation(monkeypatch, hospitals())
    for model in ({"algorithm": "centralised"}, {"type": "xgb"}):
        with pytest.raises(FedtabError, match=r"Left out m .*: it runs only in a simulation"):
            federation.plan(model)


@pytest.mark.parametrize(
    "model",
    [{"rounds": 2, "depth": 2}, {"type": "rf", "trees": 2, "encryption": None}],
    ids=["gbdt", "rf"],
)
def test_parties_train_and_predict_as_a_simulation_on_the_matched_rows(monkeypatch, model):
    frames, is_plain = parties(130), "encryption" in model
    federation = Federation(
        monkeypatch, frames, allow=["own-scores", "vertical", *["rows"] * is_plain]
    )
    record, folder = federation.train(model, **VERTICAL)
    assert record.settings.get("encryption") == (None if is_plain else "paillier")
    assert record.data.train_rows + record.data.valid_rows + record.data.test_rows == 80
    rehearsed, other = federation.rehearse(model, **VERTICAL)
    assert record.scores["log_loss"] == pytest.approx(rehearsed.scores["log_loss"], rel=1e-12)
    arrays, expected = read_arrays(folder / "model.npz"), read_arrays(other / "model.npz")
    assert expected.pop("bin_tables").any() and not arrays.pop("bin_tables").any()
    np.testing.assert_equal(arrays, expected)

    for name, host in federation.hosts.items():
        frames[name][5:].drop(columns="outcome", errors="ignore").to_csv(f"{name}.csv", index=False)
        host.new_rows = OwnFile(name, Path(f"{name}.csv"), {})
    assert predict_jointly(folder, FOLDER).startswith("clinic has the predictions")
    found = pd.read_csv("clinic/runs/live/t/m/0/predictions.csv")
    scored = Scorer(other).score([Path("clinic.csv"), Path("agency.csv")], None, {})
    assert found.id.tolist() == scored.cells.id.tolist()
    np.testing.assert_allclose(found.filter(like="probability"), scored.predicted, rtol=1e-12)
    assert not list(Path("agency").rglob("predictions.csv"))
    assert not [leaf for leaf in leaves(federation.messages) if "person-" in str(leaf)]


def test_sites_agree_on_an_offset_for_numbers_that_float32_would_blur(monkeypatch):
    frames = hospitals()
    shifted = {name: frame.assign(age=frame.age + 1e9) for name, frame in frames.items()}
    federation = Federation(monkeypatch, shifted)
    record, folder = federation.train(GBDT)
    assert record.scores["auc"] > 0.8
    assert abs(Shards.open(federation.shards).schema.reading["offsets"]["age"] - 1e9) < 100
    assert fedtab.load_model(folder).predict(shifted["oslo"]).nunique() > 1


@pytest.mark.parametrize("key", ["drop", "categorical", "values", "rename"])
def test_a_misspelt_column_that_no_site_has_is_refused(monkeypatch, key):
    federation = Federation(monkeypatch, unlike_hospitals())
    given = {"values": {"dosage": {"0": None}}, "rename": {"dosage": "d"}}.get(key, ["dosage"])
    for run in (federation.train, federation.rehearse):
        with pytest.raises(FedtabError, match=f"`{key}` names the column 'dosage', which no site"):
            run(GBDT, **{key: given})


def test_a_warning_names_neither_the_file_nor_a_row(monkeypatch):
    frames = hospitals()
    frames["graz"].loc[7:15, "dose"] = -999
    federation = Federation(monkeypatch, frames)
    federation.train(GBDT)
    (warning,) = Shards.open(federation.shards).manifest["origin"]["warnings"]
    assert warning.startswith(
        "At graz: Column 'dose' has values that look like a code for a gap. They"
    )
    assert not [leaf for leaf in leaves(federation.messages) if "graz.csv" in str(leaf)]
