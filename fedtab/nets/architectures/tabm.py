"""F-TabM: an ensemble of perceptrons that share their matrices.

Gorishniy, Kotelnikov and Babenko, TabM: Advancing Tabular Deep Learning with Parameter-Efficient
Ensembling. Each member is trained on its own loss, and the prediction is their mean. All members
see the same batches. Numbers enter through fedtab's encoding, not through a learnt embedding.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from fedtab.features.encoding import Encoding
from fedtab.nets.network import Layers, Network
from fedtab.nets.stack.dropout import activation
from fedtab.nets.stack.layers import by_client
from fedtab.nets.stack.members import BatchEnsemble, MemberHeads, side_by_side
from fedtab.settings.nets import TabMSettings, added


class TabM(Network):
    def __init__(self, encoding: Encoding, outputs: int, settings: TabMSettings) -> None:
        super().__init__()
        members, self.body = settings.k, nn.Sequential()
        for before, after in pairwise((encoding.width, *settings.hidden)):
            is_first = not self.body
            r = _first_scales(encoding, members) if is_first else torch.ones(members, before)
            self.body.append(BatchEnsemble(r, after, is_first))
            self.body.append(activation(added(settings, "dropout"), after, members))
        self.head = MemberHeads(members, settings.hidden[-1], outputs)

    def encode(self, inputs: Tensor) -> tuple[Tensor, None]:
        hidden = self.body(by_client(inputs, self.head.clients))
        return side_by_side(hidden, self.head.members), None

    def in_order(self) -> Layers:
        return [*self.body, self.head]


def _first_scales(encoding: Encoding, members: int) -> Tensor:
    """All that sets the members' bodies apart at first. The inputs of a column share one value.

    As in the paper, it is normal where numbers are embedded, and otherwise a random sign.
    """
    columns, column_of = np.unique(encoding.sources, return_inverse=True)
    scales = torch.randn(members, len(columns))
    return (scales if len(encoding.piece_columns) else scales.sign())[:, column_of]


ARCHITECTURE = TabM
