"""Stored files that were replaced, deleted, damaged or written by a later release."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import fedtab
from fedtab.cli.listing import list_plan
from fedtab.data.shards import Shards
from fedtab.data.table import read_table
from fedtab.errors import FedtabError
from fedtab.explain.explaining import explain
from fedtab.jobs.stamps import read_stamp, write_stamp
from fedtab.report.products import make
from fedtab.runs.record import read_record
from tests.studies import make_run, plan_of

FIRST, SECOND = (Path(f"results/t/runs/clinic/iid/3/gbdt/{seed}") for seed in (0, 1))
SHARDS, TABLE = Path("results/t/shards/clinic/iid/3"), Path("results/t/data/clinic")


def plan():
    return plan_of(seeds=[0, 1], keep_outdated=True)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("finished"))
        for run in plan().runs:
            make_run(run)
            write_stamp(Path(run.output), run.stamp)
    return folder


@pytest.fixture(autouse=True)
def results(finished, here):
    shutil.copytree(finished, here, dirs_exist_ok=True)


def edit(path, **keys):
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


def draw(name):
    output = f"results/t/{name}"
    make(plan().products[output].settings, Path("results/t"), Path(output))


def test_other_test_rows_are_refused():
    shutil.copy(SHARDS / "1/test.parquet", SHARDS / "0")
    with pytest.raises(FedtabError, match=r"0/test\.parquet is missing or differs"):
        make_run(plan().runs[0])


def test_another_seeds_whole_folder_is_made_again():
    steps = [run.sources[0] for run in plan().runs]
    for step in steps:
        write_stamp(Path(step.output), step.stamp)
    shutil.copytree(SHARDS / "1", SHARDS / "0", dirs_exist_ok=True)
    assert [run.sources[0].is_stale for run in plan().runs] == [True, False]
    write_stamp(Path(steps[0].output), steps[0].stamp)  # as if hidden files were not copied
    assert [run.sources[0].is_stale for run in plan().runs] == [True, False]


def test_another_table_is_refused():
    shutil.copy(SHARDS / "1/test.parquet", TABLE / "table.parquet")
    with pytest.raises(FedtabError, match=r"table\.parquet is missing or differs"):
        read_table(TABLE)


def test_another_runs_weights_are_refused():
    shutil.copy(SECOND / "model.npz", FIRST)
    with pytest.raises(FedtabError, match=r"model\.npz does not belong to model\.json"):
        fedtab.load_model(FIRST)


def test_another_runs_whole_model_is_refused_beside_this_record():
    for name in ("model.npz", "model.json"):
        shutil.copy(SECOND / name, FIRST)
    with pytest.raises(FedtabError, match=r"model\.npz .* record\.json"):
        fedtab.load_model(FIRST)
    (step,) = plan().explanations.values()
    with pytest.raises(FedtabError, match=r"model\.npz .* record\.json"):
        explain(Path("results/t"), step.settings["runs"], Path(step.output))


@pytest.mark.parametrize(
    ("name", "figure"), [("history.csv", "curves"), ("predictions.parquet", "calibration")]
)
def test_another_runs_rounds_or_predictions_are_not_drawn(name, figure):
    shutil.copy(SECOND / name, FIRST)
    with pytest.raises(FedtabError, match=f"0/{name} is missing or differs"):
        draw(f"figures/{figure}-clinic.png")


@pytest.mark.parametrize("has_hashes", [True, False])
@pytest.mark.parametrize("name", ["model.json", "model.npz", "history.csv", "predictions.parquet"])
def test_a_run_that_lacks_a_file_is_not_done(name, has_hashes):
    if not has_hashes:
        edit(FIRST / "record.json", files={})
    assert all(run.is_done for run in plan().runs)
    (FIRST / name).unlink()
    assert [run.is_stale for run in plan().runs] == [True, False]
    listing = "\n".join(list_plan(plan()))
    assert f"{FIRST} lacks {name}" in listing
    assert "1 incomplete, 1 done" in listing


def test_a_run_needs_only_the_files_that_it_wrote():
    files = read_record(FIRST).files
    del files["predictions.parquet"]  # as where the server sees no prediction
    edit(FIRST / "record.json", files=files)
    (FIRST / "predictions.parquet").unlink()
    assert plan().runs[0].is_done


@pytest.mark.parametrize("damage", ["cut", "null", "of another run"])
def test_a_run_with_a_faulty_record_is_not_done(damage):
    if damage == "cut":
        (FIRST / "record.json").write_text('{"format_version": 1, "data')
    else:
        edit(FIRST / "record.json", **{"scores": None} if damage == "null" else {"seed": 1})
    assert not plan().runs[0].is_done
    assert f"{FIRST}/record.json is " in "\n".join(list_plan(plan()))


def test_unknown_keys_are_ignored():
    before = read_record(FIRST)
    edit(FIRST / "record.json", note="x", data={**vars(before.data), "note": "x"})
    edit(FIRST / "model.json", note="x")
    assert read_record(FIRST) == before
    assert "2 done" in "\n".join(list_plan(plan()))
    draw("metrics.csv")
    assert fedtab.load_model(FIRST).classes


@pytest.mark.parametrize(
    ("path", "read"),
    [
        (FIRST / "record.json", read_record),
        (FIRST / "model.json", fedtab.load_model),
        (TABLE / "manifest.json", read_table),
        (SHARDS / "0/manifest.json", Shards.open),
    ],
    ids=["record", "model", "table", "shards"],
)
def test_a_wrong_value_under_any_key_gets_one_line(path, read):
    content = json.loads(path.read_text())
    for key in content:
        for value in (None, [[None]]):
            if content[key] != value:
                path.write_text(json.dumps(content | {key: value}))
                with pytest.raises(FedtabError, match=f"^{path} is damaged.*again.$"):
                    read(path.parent)


def test_a_damaged_stamp_counts_as_none():
    output = FIRST / "record.json"
    write_stamp(output, replace(read_stamp(output), spec=None))
    assert read_stamp(output) is None
