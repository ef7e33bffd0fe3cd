"""F-Linear: logistic or linear regression, trained like the networks."""

from torch import Tensor, nn

from fedtab.features.encoding import Encoding
from fedtab.nets.network import Layers, Network
from fedtab.settings.nets import LinearSettings


class Linear(Network):
    def __init__(self, encoding: Encoding, outputs: int, settings: LinearSettings) -> None:
        super().__init__()
        self.head = nn.Linear(encoding.width, outputs)

    def encode(self, inputs: Tensor) -> tuple[Tensor, None]:
        return inputs, None

    def in_order(self) -> Layers:
        return [self.head]


ARCHITECTURE = Linear
