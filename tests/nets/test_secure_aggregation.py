import numpy as np
import pytest
import torch

from fedtab.federation.masks import Masks
from fedtab.nets.stack import stacks
from fedtab.registry import NET_ALGORITHMS
from tests.nets.cases import federation_of, run, settings_of, start_exact

SIZES = (40, 0, 25, 1, 60)
AVERAGING = [name for name in NET_ALGORITHMS if name not in ("adcol", "solo", "centralised")]


def train(classes=3, remote=False, **changes):
    settings = settings_of("resnet", **{"optimizer": "sgd", "learning_rate": 0.05} | changes)
    training = start_exact(federation_of(SIZES, classes), settings, remote)
    return training, run(training, 2)


@pytest.mark.parametrize(
    ("algorithm", "classes", "participation"),
    [*((name, 3, 1) for name in AVERAGING), ("fedavg", 0, 0.6), ("scaffold", 2, 0.6)],
)
def test_it_is_plain_averaging_with_every_upload_masked(algorithm, classes, participation):
    changes = {"algorithm": algorithm, "participation": participation}
    plain, course = train(classes, **changes)
    for remote in (False, True):
        training, progress = train(classes, remote, secure_aggregation=True, **changes)
        ours, theirs = training.learner.current, plain.learner.current
        torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-6)
        assert progress.best_loss == pytest.approx(course.best_loss, rel=1e-5)
    keys = [wire.log[0][1] for wire in training.wires]
    assert [key.nbytes for key in keys] == [32] * len(SIZES)
    sent = [reply[0] for wire in training.wires for _, reply in wire.log[1:]]
    assert {own.dtype.kind for own in sent} == {"u"}
    assert training.clients.traffic.bytes_up == 32 * len(SIZES) + sum(own.nbytes for own in sent)
    words = np.concatenate([own for own in sent if own.dtype == np.uint64])
    assert len(np.unique(words)) == len(words)


def test_a_simulation_masks_each_clients_term_of_a_rounds_sums(monkeypatch):
    training, masked, apply = train(secure_aggregation=True)[0], [], Masks.apply

    def recording(masks, words, *arguments):
        apply(masks, words, *arguments)
        masked.append(words.copy())

    monkeypatch.setattr(Masks, "apply", recording)
    before = training.clients.traffic.bytes_up
    training.learner.train_round(3)
    words = np.concatenate(masked)
    assert training.clients.traffic.bytes_up - before == words.nbytes
    assert len(np.unique(words)) == len(words)


def test_neither_keys_nor_stacks_change_a_sum(monkeypatch):
    first, second = (train(secure_aggregation=True)[0] for _ in range(2))
    assert torch.equal(first.learner.current, second.learner.current)
    monkeypatch.setattr(stacks, "CPU_STACK_CELLS", 1)
    alone, _ = train(secure_aggregation=True)
    torch.testing.assert_close(alone.learner.current, first.learner.current, rtol=0, atol=1e-8)
    assert alone.clients.traffic == first.clients.traffic


@pytest.mark.parametrize("remote", [False, True])
def test_weights_that_overflow_end_the_run(remote):
    _, progress = train(remote=remote, secure_aggregation=True, learning_rate=1e12)
    assert (progress.diverged, len(progress.history)) == (True, 1)
