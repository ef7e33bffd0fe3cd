"""F-ResNet. Of the paper's two dropouts it has the one inside a block.

Gorishniy et al., Revisiting Deep Learning Models for Tabular Data.
"""

from torch import Tensor, nn

from fedtab.features.encoding import Encoding
from fedtab.nets.network import Layers, Network
from fedtab.nets.stack.dropout import activation
from fedtab.nets.stack.layers import NORMS
from fedtab.settings.nets import ResNetSettings, added


class Block(nn.Module):
    def __init__(self, width: int, hidden: int, norm: str, dropout: float) -> None:
        super().__init__()
        self.norm = NORMS[norm](width)
        self.widen = nn.Linear(width, hidden)
        self.activation = activation(dropout, hidden)
        self.narrow = nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.narrow(self.activation(self.widen(self.norm(x))))

    def branch(self) -> Layers:
        return [self.norm, self.widen, self.activation, self.narrow]


class ResNet(Network):
    def __init__(self, encoding: Encoding, outputs: int, settings: ResNetSettings) -> None:
        super().__init__()
        dropout = added(settings, "dropout")
        self.body = nn.Sequential(
            nn.Linear(encoding.width, settings.width),
            *(Block(settings.width, hidden, settings.norm, dropout) for hidden in settings.hidden),
            NORMS[settings.norm](settings.width),
            nn.ReLU(),
        )
        self.head = nn.Linear(settings.width, outputs)

    def encode(self, inputs: Tensor) -> tuple[Tensor, None]:
        return self.body(inputs), None

    def in_order(self) -> Layers:
        return [*(m.branch() if isinstance(m, Block) else m for m in self.body), self.head]


ARCHITECTURE = ResNet
