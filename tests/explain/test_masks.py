import numpy as np
import pytest
import torch

from benchmarks.plain_loop import stock_network
from fedtab.explain.masks import mask_weights
from tests.federations import start
from tests.nets.cases import federation_of, settings_of, weights_of


@pytest.mark.parametrize("classes", [0, 3])
def test_masks_agree_with_pytorch_tabnet(classes):
    federation, settings = federation_of([60, 60], classes), settings_of("tabnet")
    learner = start(federation, settings).learner
    learner.train_round(1)
    weights = {name: torch.tensor(array) for name, array in weights_of(learner).items()}
    model, features = learner.model(), federation.shards[0].valid.features
    stock = stock_network(model.encoding, classes or 1, settings).eval()
    assert not stock.load_state_dict(weights, strict=False).unexpected_keys
    with torch.no_grad():
        by_input, _ = stock.forward_masks(torch.from_numpy(model.encoding.inputs(features)))
    expected = [by_input[:, model.encoding.sources == column].sum() for column in range(5)]
    assert np.count_nonzero(expected) == 4  # all but the constant column
    np.testing.assert_allclose(mask_weights(model, features), expected, rtol=1e-4)
