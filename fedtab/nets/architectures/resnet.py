"""F-ResNet, without dropout.

Gorishniy et al., Revisiting Deep Learning Models for Tabular Data.
"""

from torch import Tensor, nn

from fedtab.features.encoding import Encoding
from fedtab.nets.network import Layers, Network
from fedtab.nets.stack.layers import NORMS
from fedtab.settings.nets import ResNetSettings


class Block(nn.Module):
    def __init__(self, width: int, hidden: int, norm: str) -> None:
        super().__init__()
        self.norm = NORMS[norm](width)
        self.widen = nn.Linear(width, hidden)
        self.narrow = nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.narrow(self.widen(self.norm(x)).relu())

    def branch(self) -> Layers:
        return [self.norm, self.widen, nn.ReLU(), self.narrow]


class ResNet(Network):
    def __init__(self, encoding: Encoding, outputs: int, settings: ResNetSettings) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(encoding.width, settings.width),
            *(Block(settings.width, hidden, settings.norm) for hidden in settings.hidden),
            NORMS[settings.norm](settings.width),
            nn.ReLU(),
        )
        self.head = nn.Linear(settings.width, outputs)

    def encode(self, inputs: Tensor) -> tuple[Tensor, None]:
        return self.body(inputs), None

    def in_order(self) -> Layers:
        return [*(m.branch() if isinstance(m, Block) else m for m in self.body), self.head]


ARCHITECTURE = ResNet
