import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fedtab.errors import FedtabError
from fedtab.nets.device import choose_device
from fedtab.nets.network import to_arrays
from fedtab.nets.solo import StackedSolo
from tests.federations import start
from tests.nets.cases import (
    ALGORITHMS,
    FEDERATED,
    NETWORKS,
    assert_same_models,
    federation_of,
    resume,
    run,
    settings_of,
    start_exact,
    states_of,
)

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SGD = {"optimizer": "sgd", "learning_rate": 0.05, "batch_size": 16}


@pytest.fixture
def meta(monkeypatch):
    """A meta tensor has no values, so reading one back, which would make a GPU wait, raises."""
    monkeypatch.setattr("fedtab.nets.client.choose_device", lambda _: (torch.device("meta"), []))


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def test_cuda_without_a_gpu_is_refused(no_gpu):
    with pytest.raises(FedtabError, match=r"device is 'cuda'.*'auto' or 'cpu'"):
        start(federation_of([9]), settings_of("mlp", device="cuda"))


@pytest.mark.parametrize(("wanted", "visible"), [("auto", ""), ("auto", "-1"), ("cpu", "0")])
def test_no_warning_unless_a_gpu_was_given_and_wanted(no_gpu, monkeypatch, wanted, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert choose_device(wanted) == (torch.device("cpu"), [])


def test_an_unusable_gpu_is_logged_and_recorded(no_gpu, monkeypatch, caplog):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    details = start(federation_of([9]), settings_of("mlp", device="auto")).parts[0].details()
    (warning,) = details["warnings"]
    assert details["device"] == "cpu"
    assert "CUDA_VISIBLE_DEVICES=1" in warning
    assert warning in caplog.text


def test_a_visible_gpu_that_cannot_compute_is_not_chosen(monkeypatch):
    def fail(*args, **kwargs):
        raise RuntimeError("no kernel image is available\nlong advice")

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    with pytest.raises(FedtabError, match=r"\(no kernel image is available\)"):
        choose_device("cuda")


class HostOperations(TorchDispatchMode):
    """Collects the operations that read a tensor on the CPU, other than a plain number."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if any(tensor.is_cpu and tensor.dim() for tensor in tensors):
            self.seen.append(function.__name__)
        if function is torch.ops.aten._fused_adam_.default:
            assert all(tensor.is_meta for tensor in tensors)
            return None
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize(("classes", "optimizer"), [(0, "sgd"), (3, "adam")])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_round_stays_on_the_device(name, classes, optimizer, meta):
    settings = settings_of(name, batch_size=8, optimizer=optimizer)
    (part,) = start(federation_of([24, 20, 0], classes), settings).parts
    with HostOperations() as host:
        assert [sent.is_meta for _, sent in part._train_stacks(1)] == [True, True]
        outputs = part.stacked.evaluate(part.model, part.valid.inputs)
    assert outputs.is_meta
    assert part.valid.targets.is_meta
    # All three steps' row numbers go over in one copy.
    assert [op for op in host.seen if not op.startswith("lift_fresh")] == ["_to_copy.default"]


@pytest.mark.parametrize("algorithm", FEDERATED)
def test_training_reads_no_value_back_and_the_server_stays_on_the_cpu(algorithm, meta, monkeypatch):
    monkeypatch.setattr(torch, "_fused_adam_", lambda *args, **kwargs: None)
    training = start(federation_of([9, 5]), settings_of("resnet", **ALGORITHMS[algorithm]))
    server, (part,) = training.learner.algorithm, training.parts
    server.broadcast(training.learner.current)
    part.use_published(to_arrays({name: server.memory[name] for name in server.published}))
    ((stack, sent),) = part._train_stacks(1)
    assert all(tensor.is_meta for tensor in (*sent, part.model, *part.algorithm.memory.values()))
    assert all(tensor.is_cpu for tensor in (training.learner.current, *server.memory.values()))
    if hasattr(part.algorithm, "personalise"):
        assert part.algorithm.personalise(stack, part.model, 1).is_meta


def test_training_alone_reads_no_value_back(meta):
    part = StackedSolo(federation_of([9, 5]), settings_of("resnet", algorithm="solo", **SGD))
    assert all(tensor.is_meta for tensor in part.memory.values())
    for stack in part.trainer.stacks:
        assert part.trainer.train(stack, part.memory["models"][stack.places], 1).is_meta


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_a_resumed_solo_on_a_device_trains_as_the_cpu_does(device):
    def started(device):
        settings = settings_of("resnet", algorithm="solo", device=device, **SGD)
        return StackedSolo(federation_of([40, 1, 0, 21]), settings, torch.float64)

    expected, first, second = map(started, ("cpu", device, device))
    for part in (expected, first):
        part.train_alone(1)
    second.resume(first.state())
    for part in (expected, second):
        part.train_alone(2)
        part.keep()
    torch.testing.assert_close(second.personal_model(0), expected.personal_model(0))


@needs_gpu
@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("algorithm", FEDERATED)
def test_a_resumed_algorithm_on_a_gpu_trains_as_on_the_cpu(algorithm, remote, tmp_path):
    def started(device):
        values = {"device": device, "participation": 0.75, **SGD, **ALGORITHMS[algorithm]}
        return start_exact(federation_of([40, 1, 0, 21]), settings_of("resnet", **values), remote)

    expected, first, second = map(started, ("cpu", "cuda", "cuda"))
    for training in (expected, first):
        run(training, 1)
    resume(second, states_of(first), tmp_path)
    for training in (expected, second):
        training.learner.train_round(2)
        training.learner.keep()
    assert_same_models(second, expected, 1e-6)


def test_the_tests_for_a_gpu_need_few_packages():
    job = "import sys, tests.nets.test_device, tests.nets.stack.test_graphs; print(*sys.modules)"
    root = Path(__file__).parents[2]
    loaded = subprocess.check_output([sys.executable, "-c", job], cwd=root, text=True).split()
    assert not {"pyarrow", "pandas", "numba", "cryptography", "yaml"}.intersection(loaded)
