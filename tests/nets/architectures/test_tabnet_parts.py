import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytorch_tabnet.sparsemax import sparsemax

from fedtab.nets.architectures.tabnet_parts import Sparsemax


@given(st.integers(1, 70), st.sampled_from([0.0, 0.01, 1.0, 1e6]), st.integers(0, 1000))
def test_sparsemax_has_the_values_and_gradients_of_the_library(columns, spread, seed):
    values, weights = torch.tensor(np.random.default_rng(seed).normal(size=(2, 5, columns)))
    results = []
    for project in (Sparsemax(), lambda scores: sparsemax(scores, -1)):
        scores = (values * spread).requires_grad_()
        mask = project(scores.clone())  # the library changes its argument
        results.append([mask.detach(), *torch.autograd.grad((mask * weights).sum(), scores)])
    torch.testing.assert_close(*results, atol=1e-12, rtol=0)


def test_sparsemax_confines_nan_to_its_row():
    mask = Sparsemax()(torch.tensor([[torch.nan, 0.0], [torch.inf, 0.0], [0.5, 0.0]]))
    assert mask[:2].isnan().all()
    assert mask[2].tolist() == [0.75, 0.25]
