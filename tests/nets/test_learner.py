"""The three networks as the pipeline uses them."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score, log_loss, mean_squared_error, r2_score

from benchmarks.plain_loop import stock_network
from fedtab.data.schema import Rows
from fedtab.nets import network
from fedtab.nets.model import restore
from tests import federations
from tests.federations import federate
from tests.nets.cases import (
    NETWORKS,
    arrays_of,
    federation_of,
    resume,
    run,
    settings_of,
    states_of,
    through_a_file,
    weights_of,
)
from tests.tables import make_table

pytestmark = pytest.mark.parametrize("name", NETWORKS)


def start(name, federation, **changes):
    return federations.start(federation, settings_of(name, **changes))


def train(name, federation, rounds, **changes):
    training = start(name, federation, **changes)
    return training.learner, run(training, rounds)


@pytest.mark.parametrize("classes", [0, 3])
def test_it_learns_and_reports_the_pooled_validation_scores(name, classes):
    schema, rows = make_table(1200, classes)
    seen, unseen = rows.take(rows.row_id < 900), rows.take(rows.row_id >= 900)
    federation = federate(schema, seen, seen.row_id % 7 % 4)
    learner, progress = train(name, federation, 20, learning_rate=0.02)
    model, best = learner.model(), progress.history[progress.best_round - 1]
    valid = seen.take(seen.row_id % 10 == 9)
    predicted = model.predict(valid.features)
    if classes:
        assert accuracy_score(unseen.target, model.predict(unseen.features).argmax(1)) > 0.8
        expected = log_loss(valid.target, predicted), np.mean(predicted.argmax(1) == valid.target)
    else:
        assert r2_score(unseen.target, model.predict(unseen.features)) > 0.8
        error = mean_squared_error(valid.target, predicted)
        expected = error / seen.target[seen.row_id % 10 != 9].var(), error
    assert (best.valid_loss, best.valid_score) == pytest.approx(expected, rel=1e-4)


def test_resuming_is_exact(name, tmp_path):
    sizes = [40, 1, 0, 21]
    first = start(name, federation_of(sizes))
    first.learner.train_round(1)
    first.learner.keep()
    first.learner.train_round(2)
    second = start(name, federation_of(sizes))
    resume(second, states_of(first), tmp_path)
    for number in (3, 4):
        assert second.learner.train_round(number) == first.learner.train_round(number)
    np.testing.assert_equal(states_of(second), states_of(first))
    after_one_round, _ = train(name, federation_of(sizes), 1)
    np.testing.assert_equal(second.learner.model().arrays(), after_one_round.model().arrays())


def test_the_seed_alone_decides_the_model(name):
    models = []
    for seed, unrelated in ((0, 1), (0, 2), (1, 1)):
        torch.manual_seed(unrelated)
        models.append(train(name, federation_of([20, 9], seed=seed), 1)[0].state()["current"])
    assert np.array_equal(models[0], models[1])
    assert not np.allclose(models[0], models[2], atol=0.1)


@pytest.mark.parametrize("classes", [0, 3])
def test_a_restored_model_predicts_the_same(name, classes, tmp_path):
    schema, rows = make_table(50, classes, seed=1)
    model = train(name, federation_of([40, 21], classes), 2)[0].model()
    arrays = through_a_file(model.arrays(), tmp_path)
    restored = restore(arrays, schema, settings_of(name))
    predicted = restored.predict(rows.features)
    np.testing.assert_array_equal(predicted, model.predict(rows.features))
    assert (predicted.dtype, predicted.shape) == (np.float64, (50, 3) if classes else (50,))
    assert restored.predict(rows.features[:0]).shape == (0, *predicted.shape[1:])
    np.testing.assert_allclose(restored.predict(rows.features[:1]), predicted[:1], rtol=1e-4)


def test_saved_weights_load_into_the_stock_network(name, monkeypatch):
    monkeypatch.setattr(network, "_EVALUATION_CELLS", 1)  # many small blocks
    _, rows = make_table(50, 3, seed=1)
    learner, _ = train(name, federation_of([40, 21]), 2)
    stock = stock_network(learner.encoding, 3, settings_of(name)).eval()
    weights = {key: torch.tensor(array) for key, array in weights_of(learner).items()}
    assert not stock.load_state_dict(weights, strict=False).unexpected_keys
    outputs = stock(torch.tensor(learner.encoding.inputs(rows.features)))
    expected = (outputs[0] if name == "tabnet" else outputs).softmax(1).detach()
    np.testing.assert_allclose(learner.model().predict(rows.features), expected, atol=1e-5)


@pytest.mark.parametrize(("sizes", "batch_size"), [([33, 1], 32), ([30, 30], 1024), ([1] * 9, 32)])
def test_awkward_batches_still_train(name, sizes, batch_size):
    learner = start(name, federation_of(sizes), batch_size=batch_size).learner
    before = weights_of(learner)
    assert 0 < learner.train_round(1).loss < 100
    matrices = [key for key, array in before.items() if array.ndim == 2]
    after = weights_of(learner)
    assert all(np.abs(after[key] - before[key]).max() > 1e-5 for key in matrices)


def test_clients_of_one_row_learn_from_their_features(name):
    schema, rows = make_table(200)
    # SGD, because the only step of a fresh Adam keeps nothing but the gradient's signs.
    federation = federate(schema, rows, rows.row_id)
    learner, _ = train(name, federation, 40, optimizer="sgd", learning_rate=0.3)
    accuracy = accuracy_score(rows.target, learner.model().predict(rows.features).argmax(1))
    # Ignoring the features scores 0.5. TabNet learns slowly when nobody has batch statistics.
    assert accuracy > (0.7 if name == "tabnet" else 0.85)


def test_an_empty_client_changes_nothing(name):
    alone = train(name, federation_of([40, 21]), 2)[0]
    with_empty = train(name, federation_of([40, 21, 0]), 2)[0]
    np.testing.assert_equal(with_empty.state()["current"], alone.state()["current"])


def test_clients_that_lack_classes_and_categories_train_one_model(name):
    schema, rows = make_table(300, 3)
    rows.features[(rows.features[:, 4] == 3) & (rows.target > 0), 4] = 0
    learner, progress = train(name, federate(schema, rows, rows.target), 3)
    probabilities = learner.model().predict(rows.features)
    assert not progress.diverged
    assert 3 in learner.encoding.flag_values
    assert probabilities.shape == (300, 3)
    np.testing.assert_allclose(probabilities.sum(1), 1)


def test_a_table_of_constants_trains(name):
    schema, rows = make_table(40)
    rows = Rows(np.ones_like(rows.features), rows.target, rows.row_id)
    learner, _ = train(name, federate(schema, rows, rows.row_id % 2), 2)
    assert np.isfinite(learner.model().predict(rows.features)).all()


@pytest.mark.parametrize("valid", [0, 30])
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("learning_rate", [1e30, 1e300])
def test_a_huge_learning_rate_diverges(name, learning_rate, optimizer, valid):
    federation = federation_of([30, 20], valid=valid)
    _, progress = train(name, federation, 3, learning_rate=learning_rate, optimizer=optimizer)
    assert progress.diverged


def test_without_validation_rows_the_last_round_is_kept(name):
    learner, progress = train(name, federation_of([20, 9], valid=0), 3)
    assert [result.valid_loss for result in progress.history] == [None] * 3
    np.testing.assert_equal(learner.state()["kept"], learner.state()["current"])


def test_a_round_sends_each_client_one_model_each_way(name):
    learner, progress = train(name, federation_of([20, 9, 0]), 2)
    first, second = progress.history
    model = sum(a.nbytes for k, a in arrays_of(learner).items() if not k.startswith("encoding."))
    assert second.bytes_down - first.bytes_down == 3 * model
    # With it go the row count in float32 and three validation sums in float64.
    assert second.bytes_up - first.bytes_up == 3 * (model + 4 + 24)


def test_the_threads_of_the_job_are_used(name):
    before = torch.get_num_threads()
    try:
        start(name, replace(federation_of([9]), threads=before + 1))
        assert torch.get_num_threads() == before + 1
    finally:
        torch.set_num_threads(before)


def test_a_job_imports_nothing_heavy_and_no_other_network(name):
    unwanted = {"xgboost", "numba", "pandas", "sklearn", "scipy", "sympy", "torch._dynamo"}
    unwanted |= {f"fedtab.nets.architectures.{other}" for other in NETWORKS if other != name}
    job = f"""
import sys
from fedtab.nets.model import restore
from fedtab.settings.models import type_settings
from tests.federations import federate, start
from tests.tables import make_table

for classes, optimizer in ((0, "sgd"), (3, "adam")):
    schema, rows = make_table(80, classes)
    settings = type_settings("{name}")(optimizer=optimizer)
    training = start(federate(schema, rows, rows.row_id % 3), settings)
    training.learner.train_round(1)
    for side in (training.learner, *training.parts):
        side.resume(side.state())
    restore(training.learner.model().arrays(), schema, settings).predict(rows.features)
print(*sys.modules)
"""
    root = Path(__file__).parents[2]
    loaded = subprocess.check_output([sys.executable, "-c", job], cwd=root, text=True).split()
    assert {"torch", f"fedtab.nets.architectures.{name}"} <= set(loaded)
    assert not unwanted.intersection(loaded)
