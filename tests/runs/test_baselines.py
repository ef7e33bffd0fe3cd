"""SOLO and centralised training, and the scores of each client."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fedtab.data.shards import Shards
from fedtab.federation.client import Cohort, Shard
from fedtab.federation.learner import PersonalModels
from fedtab.registry import NET_ALGORITHMS
from fedtab.runs.model import read_model
from fedtab.settings.trees import BoostingSettings
from tests.federations import federate, start
from tests.studies import MODELS, SHORT, clinic, make_run, make_shards, plan_of, visits
from tests.tables import make_table

pytestmark = pytest.mark.usefixtures("here")


def runs_of(model, algorithm, partitions, clients=3, **settings):
    variant = {"type": model, "algorithm": algorithm, **SHORT.get(model, {"rounds": 3}), **settings}
    experiment = {"models": ["variant"], "partitions": partitions, "clients": [clients]}
    return plan_of(experiment, models={"variant": variant}).runs


def predictions(run):
    return pd.read_parquet(Path(run.output).with_name("predictions.parquet"))


@pytest.mark.parametrize("model", [*MODELS, "linear"])
def test_centralised_is_one_client_with_all_rows_and_sends_only_those(model):
    (one,) = plan_of(
        {"models": [model], "clients": [1]}, models={model: SHORT.get(model, {"rounds": 3})}
    ).runs
    make_run(one)
    for run in runs_of(model, "centralised", ["labels-1", "quantity-0.5"]):
        record = make_run(run)
        pd.testing.assert_frame_equal(predictions(run), predictions(one), check_exact=True)
        assert (record.costs["bytes_up"], record.costs["bytes_down"]) == (240 * (3 * 4 + 8), 0)
        assert (record.scope, len(record.client_scores)) == ("global", 3)


@pytest.mark.parametrize("model", [*MODELS, "linear"])
def test_solo_sends_nothing_and_knows_only_its_own_class(model):
    settings = {} if model in ("rf", "gbdt", "xgb") else {"rounds": 10, "learning_rate": 0.05}
    (run,) = runs_of(model, "solo", ["labels-1"], **settings)
    record = make_run(run)
    assert (record.status, record.scope) == ("ok", "personal")
    assert record.costs["bytes_up"] == record.costs["bytes_down"] == 0
    assert record.scores["accuracy"] > 0.95
    features = Shards.open(make_shards(run)).read_test().features
    for client, own in enumerate(read_model(Path(run.output).parent)[0].models):
        assert np.bincount(own.predict(features).argmax(axis=1)).argmax() == client


def test_each_solo_client_gets_the_model_that_it_would_train_by_itself():
    settings = {"rounds": 30, "patience": 3, "learning_rate": 0.5}
    (run,) = runs_of("gbdt", "solo", ["natural"], "sites", **settings)
    record, shards = make_run(run), Shards.open(make_shards(run))
    test, owner = shards.read_test(), shards.read_test_owners()
    stored, best_rounds = predictions(run).filter(like="probability_"), set()
    for index, parts in enumerate(shards.read_clients()):
        alone = start(
            Cohort(shards.schema, [Shard(*parts)], [0], 1, 0), BoostingSettings(**settings)
        )
        best_rounds.add(alone.run().best_round)
        expected = alone.learner.model().predict(test.features[owner == index])
        np.testing.assert_array_equal(stored[owner == index], expected)
    assert len(best_rounds) > 1
    assert record.costs["best_round"] == max(best_rounds)


@pytest.mark.parametrize("model", ["rf", "gbdt", "mlp"])
def test_solo_copes_with_clients_of_one_row(model):
    entry = clinic(target="days", task="regression", drop=["patient", "outcome"], rows=40)
    variant = {"type": model, "algorithm": "solo", **SHORT[model]}
    experiment = {"models": ["alone"], "clients": [28]}
    plan = plan_of(experiment, models={"alone": variant}, datasets={"clinic": entry})
    assert make_run(plan.runs[0]).status == "ok"


def test_personal_scores_leave_out_the_rows_of_no_client_and_say_so():
    (run,) = runs_of("gbdt", "solo", ["labels-1"], clients=2)
    record = make_run(run)
    assert set(predictions(run).truth) == {"home", "stay"}
    assert record.details["unscored_rows"] == 60 - len(predictions(run)) > 0
    assert "leave out" in record.details["warnings"][0]


@pytest.mark.parametrize("algorithm", ["histogram", "solo"])
def test_each_client_is_scored_on_its_own_test_rows(algorithm):
    (run,) = runs_of("gbdt", algorithm, ["dirichlet-0.5"], clients=5)
    record = make_run(run)
    rows = predictions(run).merge(pd.read_parquet(make_shards(run) / "test.parquet"), on="row_id")
    is_right = (rows.truth.astype(str) == rows.prediction.astype(str)).groupby(rows.client)
    assert [own["accuracy"] for own in record.client_scores] == is_right.mean().tolist()
    assert [own["test_rows"] for own in record.client_scores] == is_right.size().tolist()


def test_the_history_of_tree_solo_describes_the_kept_models_on_one_scale():
    table = visits()
    table.loc[table.hospital == "C", "days"] = 10 + 1e-4 * table.age  # almost constant
    table.to_csv("visits.csv", index=False)
    entry = clinic(target="days", task="regression", drop=["patient", "outcome"])
    variant = {"type": "gbdt", "algorithm": "solo", "rounds": 20, "learning_rate": 0.8}
    experiment = {"models": ["alone"], "partitions": ["natural"], "clients": ["sites"]}
    (run,) = plan_of(experiment, models={"alone": variant}, datasets={"clinic": entry}).runs
    record, clients = make_run(run), Shards.open(make_shards(run)).read_clients()
    models = read_model(Path(run.output).parent)[0].models
    pairs = zip(models, clients, strict=True)
    errors = np.concatenate([m.predict(valid.features) - valid.target for m, (_, valid) in pairs])
    variance = np.concatenate([train.target for train, _ in clients]).var()
    line = pd.read_csv(Path(run.output).with_name("history.csv")).iloc[
        record.costs["best_round"] - 1
    ]
    assert line.valid_score == pytest.approx(np.mean(errors**2), rel=1e-5)
    assert line.valid_loss == pytest.approx(line.valid_score / variance)


def test_a_client_with_almost_no_variance_does_not_make_solo_diverge():
    schema, rows = make_table(40, classes=0)
    rows.target[20:] = np.where(np.arange(20) % 10 == 9, 1010, 1000 + np.arange(20) * 1e-3)
    cohort = federate(schema, rows, np.arange(40) // 20)
    progress = start(cohort, BoostingSettings(algorithm="solo", rounds=3)).run()
    assert (len(progress.history), progress.diverged) == (3, False)


@pytest.mark.parametrize("algorithm", NET_ALGORITHMS)
def test_the_scope_of_a_record_is_that_of_its_stored_model(algorithm):
    (run,) = runs_of("resnet", algorithm, ["quantity-0.5"], rounds=1)
    record, (model, _) = make_run(run), read_model(Path(run.output).parent)
    assert record.status == "ok"
    assert isinstance(model, PersonalModels) == (record.scope == "personal")


def test_a_personal_run_without_a_model_is_still_personal():
    record = make_run(runs_of("mlp", "finetune", ["iid"], optimizer="sgd", learning_rate=1e30)[0])
    assert (record.status, record.scope, record.scores) == ("diverged", "personal", {})


@pytest.mark.parametrize("remote", [False, True])
def test_tree_solo_lasts_as_long_as_its_longest_client(remote):
    schema, rows = make_table(120)
    owner = rows.row_id % 2
    cohort = federate(schema, rows, owner, is_valid=(owner == 0) & (rows.row_id < 40))
    settings = BoostingSettings(algorithm="solo", rounds=30, patience=2, learning_rate=2)
    progress = start(cohort, settings, remote).run()
    # The second client has no validation rows, so it runs every round and keeps the last.
    assert (len(progress.history), progress.best_round) == (30, 30)
    assert progress.history[10].valid_loss == progress.history[-1].valid_loss
