"""An algorithm of the tests' own, to show that the engine's hooks serve one."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from fedtab.nets.algorithms.fedavg import FedAvg
from fedtab.registry import NET_ALGORITHMS
from tests.nets.cases import exact_learner, federation_of, settings_of


class Uphill(FedAvg):
    """Clients reverse their gradients; the server adds up all its past updates."""

    def train_locally(self, stack, model, number):
        models = model.expand(len(stack), -1)
        return self.trainer.train(stack, models, number, lambda _, gradients: gradients.neg_())

    def update(self, model, average):
        velocity = self.memory.setdefault("velocity", torch.zeros_like(model))
        return model + velocity.add_(average - model)


@pytest.fixture
def start(monkeypatch):
    monkeypatch.setitem(sys.modules, "uphill", SimpleNamespace(ALGORITHM=Uphill, __spec__=None))
    monkeypatch.setitem(NET_ALGORITHMS, "uphill", "uphill")

    def start(algorithm):
        settings = settings_of("mlp", algorithm=algorithm, optimizer="sgd", learning_rate=0.1)
        return exact_learner("mlp", federation_of([20, 9]), settings)

    return start


def test_a_correction_reaches_the_optimiser(start):
    moves = []
    for learner in (start("fedavg"), start("uphill")):
        before = learner.state()["current"]
        learner.train_round(1)
        moves.append(learner.state()["current"] - before)
    assert np.abs(moves[0]).max() > 1e-3
    np.testing.assert_allclose(moves[0], -moves[1], atol=1e-12)


def test_memory_survives_resuming(start):
    first, second = start("uphill"), start("uphill")
    first.train_round(1)
    second.resume(first.state())
    assert first.train_round(2) == second.train_round(2)
    np.testing.assert_equal(first.state(), second.state())
