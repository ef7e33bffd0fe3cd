import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fedtab.errors import FedtabError
from fedtab.nets.device import choose_device
from tests.nets.cases import NETWORKS, federation_of, module_of, settings_of


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def test_cuda_without_a_gpu_is_refused(no_gpu):
    with pytest.raises(FedtabError, match=r"device is 'cuda'.*'auto' or 'cpu'"):
        module_of("mlp").start(federation_of([9]), settings_of("mlp", device="cuda"))


@pytest.mark.parametrize(("wanted", "visible"), [("auto", ""), ("auto", "-1"), ("cpu", "0")])
def test_no_warning_unless_a_gpu_was_given_and_wanted(no_gpu, monkeypatch, wanted, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert choose_device(wanted) == (torch.device("cpu"), [])


def test_an_unusable_gpu_is_logged_and_recorded(no_gpu, monkeypatch, caplog):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    details = (
        module_of("mlp").start(federation_of([9]), settings_of("mlp", device="auto")).details()
    )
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
def test_a_round_stays_on_the_device(name, classes, optimizer, monkeypatch):
    # A meta tensor has no values, so reading one back, which would make a GPU wait, raises.
    monkeypatch.setattr("fedtab.nets.learner.choose_device", lambda _: (torch.device("meta"), []))
    settings = settings_of(name, batch_size=8, optimizer=optimizer)
    learner = module_of(name).start(federation_of([24, 20, 0], classes), settings)
    with HostOperations() as host:
        model = learner.algorithm.run_round(learner.current, 1)
        outputs = learner.stacked.evaluate(model, learner.valid.inputs)
    assert outputs.is_meta
    assert learner.valid.targets.is_meta
    # All three steps' row numbers go over in one copy.
    assert [op for op in host.seen if not op.startswith("lift_fresh")] == ["_to_copy.default"]
