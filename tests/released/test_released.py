"""What each release stored, and the studies that it shipped, in a folder named after it."""

import json
import shutil
from dataclasses import asdict
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fedtab
from fedtab.data.shards import Shards
from fedtab.data.table import read_table
from fedtab.explain.explaining import explain
from fedtab.federation.learner import PersonalModels
from fedtab.report.products import make
from fedtab.runs.arrays import read_arrays
from fedtab.runs.explanations import read_explanations
from fedtab.runs.model import read_model
from fedtab.runs.record import read_record
from fedtab.runs.serving import predict_rows
from fedtab.study import step
from fedtab.study.explanations import explanation_steps
from fedtab.study.plan import Plan
from fedtab.study.study import read_study
from fedtab.tuning.result import read_result
from fedtab.tuning.trials import read_trials
from tests.released.make import spec_fingerprints

HERE = Path(__file__).parent


def stored(pattern):
    paths = sorted(HERE.glob(pattern))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(HERE)))


each_run = stored("*/results/kept/runs/*/*/*/*/*")
each_release = stored("*/study.yaml")


def shards_of(run):
    return Shards.open(Path(run.parents[5], "shards", *run.parts[-5:-2], run.name))


def assert_within(old, new):
    """All that was stored is there, unchanged. A mapping may have gained keys."""
    if isinstance(old, dict):
        for key in old:
            assert_within(old[key], new[key])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_within(*pair)
    else:
        assert old == new


def assert_same_rows(rows, schema, frame):
    np.testing.assert_array_equal(rows.row_id, frame.row_id)
    for column, values in zip(schema.columns, rows.features.T, strict=True):
        expected = frame[column.name].astype(object)
        if column.is_categorical:
            expected = expected.map({name: code for code, name in enumerate(column.categories)})
        np.testing.assert_array_equal(values, expected.astype(np.float32))
    target = np.array(schema.classes)[rows.target] if schema.classes else rows.target
    assert target.tolist() == frame[schema.target].tolist()


def assert_same_predictions(predicted, run):
    """Up to float32's rounding, in which processors differ."""
    expected = pd.read_parquet(run / "predictions.parquet")
    expected = expected.filter(like="probability_") if predicted.ndim == 2 else expected.prediction
    np.testing.assert_allclose(predicted, expected, rtol=1e-5, atol=1e-6)


@stored("*/results/kept/data/*")
def test_a_table_opens_whole(path):
    table, _ = read_table(path)
    manifest = json.loads((path / "manifest.json").read_text())
    frame = pd.read_parquet(path / "table.parquet")
    assert_within(manifest["schema"], table.schema.to_json())
    assert_same_rows(table.rows, table.schema, frame)
    assert list(table.site_names) == manifest["sites"]
    assert (table.site.tolist(), table.group.tolist()) == (list(frame.client), list(frame.group))


@stored("*/results/kept/shards/*/*/*/*")
def test_shards_open_whole(path):
    shards = Shards.open(path)
    frames = [pd.read_parquet(file) for file in sorted(path.glob("client_*"))]
    if "vertical" in path.parts:
        frames = [reduce(pd.merge, frames)]
    for parts, frame in zip(shards.read_clients(), frames, strict=True):
        for rows, split in zip(parts, ("train", "valid"), strict=True):
            assert_same_rows(rows, shards.schema, frame[frame.split == split])
    test = pd.read_parquet(path / "test.parquet")
    assert_same_rows(shards.read_test(), shards.schema, test)
    np.testing.assert_array_equal(shards.read_test_owners(), test.client)


@each_run
def test_a_run_opens_whole_and_predicts_what_it_did(path):
    record = json.loads((path / "record.json").read_text())
    del record["format_version"]
    assert_within(record, asdict(read_record(path)))
    (model, schema), shards = read_model(path), shards_of(path)
    assert schema == shards.schema
    personal = model.models if isinstance(model, PersonalModels) else ()
    members = {f"{c}/": own for c, own in enumerate(personal)} or {"": model}
    arrays = {c + name: a for c, own in members.items() for name, a in own.arrays().items()}
    for name, array in read_arrays(path / "model.npz").items():
        np.testing.assert_array_equal(arrays[name], array)
    features, owner = shards.read_test().features, shards.read_test_owners()
    assert_same_predictions(predict_rows(model, schema, features, owner), path)


@each_run
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_model_takes_the_users_own_rows(path):
    test = pd.read_parquet(shards_of(path).folder / "test.parquet")
    visits = pd.read_csv(path.parents[7] / "visits.csv", dtype=str, keep_default_na=False)
    rows, model = visits.iloc[test.row_id].assign(client=list(test.client)), fedtab.load_model(path)
    assert_same_predictions((model.predict_proba if model.classes else model.predict)(rows), path)


@stored("*/results/kept/searches/*/*/*/*/*")
def test_a_search_opens_whole(path):
    result, state = (json.loads((path / f"{n}.json").read_text()) for n in ("search", "trials"))
    del result["format_version"]
    assert_within(result, read_result(path / "search.json"))
    assert_within(state["trials"], [*map(asdict, read_trials(path, state["key"]))])


@stored("*/results/kept/explanations/*/*.json")
def test_explanations_open_whole(path):
    assert_within(json.loads(path.read_text())["runs"], [*map(asdict, read_explanations(path))])


@stored("*/studies/*.yaml")
def test_a_shipped_study_plans_the_same_specs(path, here):
    expected = json.loads((path.parents[1] / "specs.json").read_text())[path.name]
    assert spec_fingerprints(path) == expected


@pytest.fixture
def upgraded(path, here, monkeypatch):
    """The plan of an installed fedtab in a copy of a release's folder."""
    shutil.copytree(path.parent, here, dirs_exist_ok=True)
    monkeypatch.setattr(step, "IS_INSTALLED", True)
    return Plan(read_study(Path("study.yaml")), keep_outdated=True)


@each_release
def test_an_upgrade_keeps_every_result(upgraded):
    assert len(upgraded.runs) == 12
    for each in (source for run in upgraded.runs for source in run.lineage()):
        assert (each.stored.spec, each.stored.given) == (each.stamp.spec, each.stamp.given)
        assert each.is_done


@each_release
def test_its_runs_are_explained_and_tabulated(upgraded):
    root = Path(upgraded.root)
    for each in explanation_steps(upgraded.study, upgraded.run):
        explain(root, each.settings["runs"], Path(each.output))
        for found in read_explanations(Path(each.output)):
            is_private = "privacy" in read_record(root / found.run).details
            assert ("permutation" in found.importances) != is_private
    for product in upgraded.products.values():
        if product.output.endswith((".csv", ".md")):
            make(product.settings, root, Path(product.output))
    metrics = pd.read_csv(root / "metrics.csv")
    records = [read_record(Path(run.output).parent) for run in upgraded.runs]
    assert list(metrics.status) == ["ok"] * 12
    for name in ("accuracy", "mse"):
        np.testing.assert_allclose(metrics[name], [r.scores.get(name, np.nan) for r in records])
