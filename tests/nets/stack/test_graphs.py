"""A replayed step against an ordinary one. Without a GPU, a tape of operations is the graph."""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fedtab.nets.stack import graphs, trainer
from tests.nets.cases import NETWORKS, federation_of, settings_of, start_exact, weights_of


class Tape(TorchDispatchMode):
    """Like a graph, it runs no Python again and knows only the tensors that it was recorded on."""

    replays = 0

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.operations.append((function, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        Tape.replays += 1
        for function, args, kwargs, result in self.operations:
            fresh = tree_leaves(function(*args, **kwargs))
            for old, new in zip(tree_leaves(result), fresh, strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def trained(name, device):
    settings = settings_of(name, batch_size=4, optimizer="sgd", learning_rate=0.05, device=device)
    learner = start_exact(federation_of([150, 70]), settings).learner
    learner.train_round(1)
    learner.keep()
    return weights_of(learner)


def assert_same(ours, theirs):
    for key, array in ours.items():
        np.testing.assert_allclose(array, theirs[key], rtol=1e-7, atol=1e-7, err_msg=key)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_recorded_step_serves_for_later_batches(name, monkeypatch):
    expected, statistics = trained(name, "cpu"), []

    @contextmanager
    def capture(tape, stream):
        before = [part.clone() for part in statistics]
        with tape:
            yield
        for part, kept in zip(statistics, before, strict=True):
            part.data.copy_(kept)  # a capture computes nothing

    def replayed(step, device, steps):
        return graphs.replayed_if_it_pays(step, torch.device("cuda"), steps)

    def activate(local, clients, original=trainer.LocalModels._activate):
        statistics[:] = local._statistics
        original(local, clients)

    stream = SimpleNamespace(wait_stream=lambda other: None)
    monkeypatch.setenv(graphs.SWITCH, "1")
    monkeypatch.setattr(Tape, "replays", 0)
    monkeypatch.setattr(trainer, "replayed_if_it_pays", replayed)
    monkeypatch.setattr(trainer.LocalModels, "_activate", activate)
    for attribute, stand_in in {
        "CUDAGraph": Tape,
        "graph": capture,
        "Stream": lambda: stream,
        "current_stream": lambda: stream,
        "stream": nullcontext,
    }.items():
        monkeypatch.setattr(torch.cuda, attribute, stand_in)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)  # so that nothing is handed to NumPy
    assert_same(trained(name, "cpu"), expected)
    assert Tape.replays == 38 - 2 * graphs.WARM_UP_STEPS


@pytest.mark.parametrize("name", ["mlp", "resnet"])
def test_torchs_products_for_several_threads_equal_numpys(name, monkeypatch):
    expected = trained(name, "cpu")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.delattr(np, "matmul")
    assert_same(trained(name, "cpu"), expected)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("switch", ["0", "1"])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_gpu_trains_as_the_cpu_does(name, switch, monkeypatch):
    monkeypatch.setenv(graphs.SWITCH, switch)
    assert_same(trained(name, "cuda"), trained(name, "cpu"))
