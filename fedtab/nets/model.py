"""A trained network with its encoding. It predicts on the CPU, wherever it was trained."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from fedtab.data.schema import Schema
from fedtab.features.encoding import Encoding, output_width
from fedtab.federation.learner import Arrays
from fedtab.nets.network import StackedNetwork, build_network
from fedtab.settings.nets import NetSettings


@dataclass(frozen=True)
class NetModel:
    schema: Schema
    encoding: Encoding
    stacked: StackedNetwork
    vector: Tensor

    def predict(self, features: np.ndarray) -> np.ndarray:
        blocks = [
            self.stacked.evaluate(self.vector, torch.from_numpy(inputs).to(self.vector))
            for inputs in self.encoding.input_blocks(features)
        ]
        outputs = torch.cat(blocks or [torch.empty(0, output_width(self.schema))]).double()
        if self.schema.task == "regression":
            return self.encoding.own_units(outputs.squeeze(1).numpy())
        return outputs.softmax(1).numpy()

    def module(self) -> nn.Module:
        """A module in evaluation mode, from `encoding.inputs` to margins [rows, outputs]."""
        return _Margins(self.stacked, self.vector).eval()

    def arrays(self) -> Arrays:
        return self.encoding.arrays() | self.stacked.to_arrays(self.vector)


class _Margins(nn.Module):
    def __init__(self, stacked: StackedNetwork, vector: Tensor) -> None:
        super().__init__()
        self._stacked = stacked.alone(vector)

    def forward(self, inputs: Tensor) -> Tensor:
        return self._stacked.margins(self._stacked.network.represent(inputs)[0])


def restore(arrays: Arrays, schema: Schema, settings: NetSettings) -> NetModel:
    encoding = Encoding.from_arrays(arrays)
    stacked = build_network(encoding, schema, settings, seed=0)
    return NetModel(schema, encoding, stacked, stacked.from_arrays(arrays))
