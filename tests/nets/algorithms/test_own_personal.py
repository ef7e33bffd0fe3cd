"""A user's algorithm that is personal, logs figures, or has taken the name of a newer setting."""

import re
from pathlib import Path

import numpy as np
import pytest

from fedtab.errors import FedtabError
from fedtab.settings.base import Schedule
from fedtab.settings.models import stored_settings
from tests.nets.cases import (
    assert_same_models,
    federation_of,
    models_of,
    resume,
    run,
    settings_of,
    start_exact,
    states_of,
)

GUIDE = (Path(__file__).parents[3] / "docs/guide/own-algorithm.md").read_text()
DITTO = re.findall(r"```python\n(.*?)```", GUIDE, re.S)[1]
SIZES = [40, 1, 0, 21]
SGD = {"optimizer": "sgd", "learning_rate": 0.05, "batch_size": 16}


@pytest.fixture
def own(tmp_path):
    def start(source=DITTO, remote=False, **changes):
        (path := tmp_path / "ditto.py").write_text(source)
        settings = settings_of("mlp", path, algorithm="ditto.py:Ditto", **SGD, **changes)
        return start_exact(federation_of(SIZES), settings, remote)

    return start


def with_body(body, base="Algorithm"):
    return f"from fedtab.algorithm import *\nclass Ditto({base}):\n    {body}"


def test_the_guides_example_is_short():
    assert len(DITTO.splitlines()) < 40


def test_without_its_pull_each_client_trains_alone_beside_fedavg(own):
    training = own(pull=0)
    plain = start_exact(federation_of(SIZES), settings_of("mlp", **SGD))
    part = plain.parts[0]
    alone = part.trainer.for_each_client(part.model)
    for number in (1, 2, 3):
        for stack in part.trainer.stacks:
            alone[stack.places] = part.trainer.train(
                stack, alone[stack.places], number, purpose="own"
            )
    history = run(training, 3, keep_last=True).history
    run(plain, 2, keep_last=True)
    distances = (alone - plain.learner.current).norm(dim=1)
    assert history[-1].logged == {"distance": pytest.approx(np.average(distances, weights=SIZES))}
    plain.learner.train_round(3)
    np.testing.assert_array_equal(training.learner.current, plain.learner.current)
    for rows, model, vector in zip(SIZES, models_of(training), alone, strict=True):
        assert (model is None) == (rows == 0)
        for key, array in part.stacked.to_arrays(vector).items() if rows else ():
            np.testing.assert_allclose(model[key], array, atol=1e-12)


@pytest.mark.parametrize("more", [{}, {"secure_aggregation": True}, {"participation": 0.5}])
def test_remote_clients_give_the_same_models_and_figures(own, more):
    simulated, remote = own(**more), own(remote=True, **more)
    expected, progress = run(simulated, 4), run(remote, 4)
    assert_same_models(remote, simulated, 1e-6)
    for ours, theirs in zip(progress.history, expected.history, strict=True):
        assert ours.logged["distance"] == pytest.approx(theirs.logged["distance"], rel=1e-5)


def test_the_pull_keeps_personal_models_near_the_global_one(own):
    free, held = (run(own(pull=pull), 3).history[-1].logged["distance"] for pull in (0, 10))
    assert held < free / 2


def test_resuming_is_exact(own, tmp_path):
    first, second = own(remote=True), own(remote=True)
    run(first, 2)
    resume(second, states_of(first), tmp_path)
    assert second.learner.train_round(3) == first.learner.train_round(3)
    np.testing.assert_equal(states_of(second), states_of(first))


LOGGING = "def send(self, stack, *models): self.log['x'] = {}; return super().send(stack, *models)"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def personalise(self, stack, model, number): return model", "`personalise` should"),
        (LOGGING.format("stack.sizes"), "'x', which `client_logs` lacks"),
        ("client_logs = ('x',)\n    " + LOGGING.format("[1] * 9"), "one number for each client"),
        ("client_logs = 'x'", "should be a tuple of names"),
        ("client_logs = ('round',)", "logs 'round', which the history has already"),
        ("def update(self, old, new): self.log['x'] = new; return new", "should be one number"),
    ],
)
def test_a_mistake_is_named(own, body, message):
    with pytest.raises(FedtabError, match=message):
        run(own(with_body(body)), 1)


def test_only_inherited_messages_can_be_shortened(own):
    assert not run(own(update_bits=8), 1).diverged
    with pytest.raises(FedtabError, match=r"^update_bits: needs to know"):
        own(with_body(LOGGING.format(0)), update_bits=8)


@pytest.mark.parametrize(
    ("name", "value"),
    [("keep", "last"), ("keep", 0.3), ("encoding", "piecewise"), ("bins", 1), ("update_bits", 3)],
)
def test_an_algorithm_of_release_0_2_0_keeps_its_own_meaning_of_a_newer_name(own, name, value):
    body = f"class Settings(AlgorithmSettings):\n        {name}: str | float = 0"
    training = own(with_body(body, "FedAvg"), **{name: value})
    plain = start_exact(federation_of(SIZES), settings_of("mlp", **SGD))
    assert training.settings.schedule() == Schedule(300, 100)
    run(training, 1), run(plain, 1)
    assert_same_models(training, plain)
    values = training.settings.model_dump(mode="json")
    assert values[name] == value
    assert stored_settings("mlp", values).hidden == training.settings.hidden
