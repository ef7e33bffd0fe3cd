"""Whatever layers a network lists, the fused pass gives the gradients that autograd would."""

import pytest
import torch
from torch import nn

from fedtab.nets.architectures import mlp
from fedtab.nets.network import Network
from fedtab.nets.stack.backward import FusedPass
from tests.nets.cases import federation_of, settings_of, start_exact, weights_of

WIDTH = 5
LAYERS = {
    "L": lambda: nn.Linear(WIDTH, WIDTH),
    "U": lambda: nn.Linear(WIDTH, WIDTH, bias=False),
    "B": lambda: nn.BatchNorm1d(WIDTH),
    "R": nn.ReLU,
}


class Branch(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def built(plan):
    return [Branch(*built(part)) if isinstance(part, list) else LAYERS[part]() for part in plan]


def listed(layers):
    return [listed(layer) if isinstance(layer, Branch) else layer for layer in layers]


def trained(plan, is_listed, most_norm=None):
    class Planned(Network):
        max_gradient_norm = most_norm

        def __init__(self, encoding, outputs, settings):
            super().__init__()
            self.body = nn.Sequential(nn.Linear(encoding.width, WIDTH), *built(plan))
            self.head = nn.Linear(WIDTH, outputs)

        def encode(self, inputs):
            return self.body(inputs), None

        def in_order(self):
            return [*listed(self.body), self.head] if is_listed else []

    settings = settings_of("mlp", batch_size=8, optimizer="sgd", learning_rate=0.1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mlp, "ARCHITECTURE", Planned)
        learner = start_exact(federation_of([30, 12, 1]), settings).learner
        learner.train_round(1)
        return weights_of(learner)


@pytest.mark.parametrize(
    ("plan", "most_norm", "is_fused"),
    [
        (["B", "R", "R", "L"], None, True),
        (["R", ["B", "L", "R", "L"], "R", ["L"]], None, True),
        ([[["L"], "R", ["B", "L"]], "B"], None, True),
        ([["R", "L"]], None, False),
        ([["L", "R"]], None, False),
        (["U"], None, False),
        (["R"], 0.01, True),
    ],
)
def test_listing_the_layers_changes_no_weight(plan, most_norm, is_fused, monkeypatch):
    expected, calls, differentiate = trained(plan, False, most_norm), [], FusedPass.differentiate
    monkeypatch.setattr(
        FusedPass, "differentiate", lambda *given: calls.append(differentiate(*given))
    )
    torch.testing.assert_close(trained(plan, True, most_norm), expected, rtol=1e-9, atol=1e-9)
    assert bool(calls) == is_fused
