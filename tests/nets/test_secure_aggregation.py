import numpy as np
import pytest
import torch

from fedtab.federation.rounds import run_rounds
from fedtab.nets import stacks
from fedtab.registry import NET_ALGORITHMS
from fedtab.settings.base import Schedule
from tests.nets.cases import exact_learner, federation_of, settings_of
from tests.recording import recorded

SIZES = (40, 0, 25, 1, 60)
AVERAGING = [name for name in NET_ALGORITHMS if name not in ("adcol", "solo", "centralised")]


def train(classes=3, **changes):
    federation = recorded(federation_of(SIZES, classes))
    settings = settings_of("resnet", **{"optimizer": "sgd", "learning_rate": 0.05} | changes)
    learner = exact_learner("resnet", federation, settings)
    return learner, run_rounds(learner, federation.channel, Schedule(2))


@pytest.mark.parametrize(
    ("algorithm", "classes", "participation"),
    [*((name, 3, 1) for name in AVERAGING), ("fedavg", 0, 0.6), ("scaffold", 2, 0.6)],
)
def test_it_is_plain_averaging_with_every_upload_masked(algorithm, classes, participation):
    changes = {"algorithm": algorithm, "participation": participation}
    plain, course = train(classes, **changes)
    learner, progress = train(classes, secure_aggregation=True, **changes)
    torch.testing.assert_close(learner.current, plain.current, rtol=0, atol=1e-6)
    assert progress.best_loss == pytest.approx(course.best_loss, rel=1e-5)
    assert learner.channel.unmasked_bytes() == 32 * len(SIZES)
    words = np.concatenate(learner.channel.masked)
    assert len(np.unique(words)) == len(words)


def test_neither_keys_nor_stacks_change_a_sum(monkeypatch):
    first, second = (train(secure_aggregation=True)[0] for _ in range(2))
    assert torch.equal(first.current, second.current)
    monkeypatch.setattr(stacks, "CPU_STACK_CELLS", 1)
    alone, _ = train(secure_aggregation=True)
    torch.testing.assert_close(alone.current, first.current, rtol=0, atol=1e-8)
    assert alone.channel.masked_sums == first.channel.masked_sums


def test_weights_that_overflow_end_the_run():
    _, progress = train(secure_aggregation=True, learning_rate=1e12)
    assert (progress.diverged, len(progress.history)) == (True, 1)
