"""The compiled passes against autograd: exactly as plain Python, and to rounding as compiled."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from fedtab.nets.architectures import tabnet, tabnet_kernels
from fedtab.nets.stack import backward, kernels
from fedtab.nets.stack.trainer import LocalModels
from tests.federations import start
from tests.nets.cases import federation_of, run, settings_of
from tests.nets.stack.test_trainer import SGD, assert_equals_loop


def compile_always(patch):
    for module in (tabnet, backward):
        patch.setattr(module, "compiling_pays", lambda *given: True)


@pytest.mark.parametrize(
    ("name", "classes", "values"),
    [
        ("tabnet", 3, {"n_steps": 3, "encoding": "piecewise", "bins": 3}),
        ("tabnet", 0, {"gamma": 1}),
        ("resnet", 3, {}),
        ("mlp", 0, {"norm": "batch"}),
    ],
)
def test_the_kernels_source_matches_the_plain_loop_in_float64(name, classes, values, monkeypatch):
    used = set()

    def interpreted(kernel):
        return lambda *given: (used.add(kernel), kernel.py_func(*given))

    compile_always(monkeypatch)
    for module in (kernels, tabnet_kernels):
        for key, kernel in list(vars(module).items()):
            if hasattr(kernel, "py_func"):
                monkeypatch.setattr(module, key, interpreted(kernel))
    settings = settings_of(name, batch_size=8, **SGD, **values)
    assert_equals_loop(federation_of([17, 1, 0, 8], classes), settings, rounds=1)
    assert len(used) == (9 if name == "tabnet" else 4)


@pytest.mark.parametrize("name", ["tabnet", "resnet"])
@pytest.mark.parametrize("rows", [5, 128])
def test_compiled_gradients_and_statistics_equal_torchs(name, rows, monkeypatch):
    wide = {"tabnet": {"n_d": 24, "n_a": 17}, "resnet": {"width": 70}}[name]
    (part,) = start(federation_of([90, 80]), settings_of(name, encoding="piecewise", **wide)).parts
    stack, random = replace(part.trainer.stacks[0], batch_size=rows), np.random.default_rng(0)
    batch, weights = torch.tensor(random.integers(170, size=2 * rows)), random.random(2 * rows)

    def step():
        local = LocalModels(part.trainer, stack, part.model, 1)
        return local.gradients(batch, weights=torch.tensor(weights).float()), local.models()

    expected = step()
    compile_always(monkeypatch)
    torch.testing.assert_close(step(), expected, rtol=1e-3, atol=1e-4)
    assert not torch.equal(step()[0], expected[0])


def test_a_compiled_tabnet_diverges_as_such(monkeypatch):
    compile_always(monkeypatch)
    settings = settings_of("tabnet", learning_rate=1e30, batch_size=8)
    assert run(start(federation_of([40, 9]), settings), 3).diverged
