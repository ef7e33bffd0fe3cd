"""F-MLP: a multilayer perceptron."""

from itertools import pairwise

from torch import Tensor, nn

from fedtab.features.encoding import Encoding
from fedtab.nets.network import Layers, Network
from fedtab.nets.stack.dropout import activation
from fedtab.nets.stack.layers import NORMS, StackedLinear, by_client, interleaved
from fedtab.settings.nets import MlpSettings, added


class Mlp(Network):
    def __init__(self, encoding: Encoding, outputs: int, settings: MlpSettings) -> None:
        super().__init__()
        self.has_norm = settings.norm != "none"
        self.body, dropout = nn.Sequential(), added(settings, "dropout")
        for before, after in pairwise((encoding.width, *settings.hidden)):
            norm = [NORMS[settings.norm](after)] if self.has_norm else []
            self.body.extend([nn.Linear(before, after), *norm, activation(dropout, after)])
        self.head = nn.Linear(settings.hidden[-1], outputs)

    def encode(self, inputs: Tensor) -> tuple[Tensor, None]:
        first = self.body[0]
        if self.has_norm or not isinstance(first, StackedLinear):
            return self.body(inputs), None
        # Only normalisation needs the clients' rows interleaved, which costs a copy per layer.
        return interleaved(self.body(by_client(inputs, first.clients))), None

    def in_order(self) -> Layers:
        return [*self.body, self.head]


ARCHITECTURE = Mlp
