"""F-MLP: a multilayer perceptron."""

from itertools import pairwise

from torch import Tensor, nn

from fedtab.data.schema import Schema
from fedtab.federation.learner import Arrays, Federation
from fedtab.nets.encoding import Encoding
from fedtab.nets.layers import NORMS
from fedtab.nets.learner import NetLearner, start_learner
from fedtab.nets.model import NetModel, restore_model
from fedtab.nets.network import Network
from fedtab.settings.nets import MlpSettings


class Mlp(Network):
    def __init__(self, encoding: Encoding, outputs: int, settings: MlpSettings) -> None:
        super().__init__()
        self.body = nn.Sequential()
        for before, after in pairwise((encoding.width, *settings.hidden)):
            norm = [] if settings.norm == "none" else [NORMS[settings.norm](after)]
            self.body.extend([nn.Linear(before, after), *norm, nn.ReLU()])
        self.head = nn.Linear(settings.hidden[-1], outputs)

    def encode(self, inputs: Tensor) -> tuple[Tensor, None]:
        return self.body(inputs), None


def start(federation: Federation, settings: MlpSettings) -> NetLearner:
    return start_learner(federation, settings, Mlp)


def restore(arrays: Arrays, schema: Schema, settings: MlpSettings) -> NetModel:
    return restore_model(arrays, schema, settings, Mlp)
