"""TabNet's own explanation: each step's mask, weighted by that step's output.

Arik and Pfister, TabNet: Attentive Interpretable Tabular Learning, "Interpretability". Rows are
added up as in pytorch-tabnet's `feature_importances_`.
"""

from typing import cast

import numpy as np
import torch

from fedtab.nets.architectures.tabnet import TabNet
from fedtab.nets.model import NetModel


@torch.no_grad()
def mask_weights(model: NetModel, features: np.ndarray) -> np.ndarray:
    """Return the aggregate mask [columns], summed over these rows."""
    stacked, network = model.stacked, cast(TabNet, model.stacked.network)
    stacked.use(*stacked.unpack(model.vector[None]))
    network.eval()
    weights = np.zeros(model.encoding.width)
    for inputs in model.encoding.input_blocks(features):
        masks, _ = network.encoder.forward_masks(network.confined(torch.from_numpy(inputs)))
        weights += masks.double().sum(0).numpy()
    return np.bincount(model.encoding.sources, weights, len(model.schema.columns))
