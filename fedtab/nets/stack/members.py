"""Layers of an ensemble whose members train side by side, for a stack of clients.

Values are [clients, members x rows, columns]: all of one member's rows, then the next member's.
"""

import torch
from torch import Tensor, nn

from fedtab.nets.stack.layers import StackedLayer


def _uniform(inputs: int, *shape: int) -> Tensor:
    """Drawn as torch's Linear draws its weights."""
    return nn.init.uniform_(torch.empty(shape), -(inputs**-0.5), inputs**-0.5)


class BatchEnsemble(StackedLayer):
    """One matrix for all members. Each scales the inputs by its `r` and the outputs by its `s`.

    Wen, Tran and Ba, BatchEnsemble: An Alternative Approach to Efficient Ensemble and Lifelong
    Learning.

    r: the initial scales, [members, inputs]. is_first: the members all get the same rows, once.
    """

    transposed = ("weight",)

    def __init__(self, r: Tensor, outputs: int, is_first: bool) -> None:
        super().__init__()
        (self.members, self.inputs), self.outputs = r.shape, outputs
        self.copies = 1 if is_first else self.members
        self.weights = {
            "weight": _uniform(self.inputs, self.inputs, outputs),
            "r": r,
            "s": torch.ones(self.members, outputs),
            "bias": _uniform(self.inputs, outputs).repeat(self.members, 1),
        }
        self.statistics = {}
        self.width = 2 * self.members * (self.inputs + outputs)

    def use(self, weights: list[Tensor], statistics: list[Tensor]) -> list[Tensor]:
        matrix, *own = weights
        self.clients = len(matrix)
        self.leaves = [matrix.view(self.clients, self.inputs, self.outputs)]
        self.leaves += [part.view(self.clients, self.members, 1, -1) for part in own]
        return self.leaves

    def forward(self, x: Tensor) -> Tensor:
        matrix, r, s, bias = self.leaves
        scaled = x.reshape(self.clients, self.copies, -1, self.inputs) * r
        product = torch.bmm(scaled.flatten(1, 2), matrix)
        by_member = product.view(self.clients, self.members, -1, self.outputs)
        return (by_member * s + bias).flatten(1, 2)


class MemberHeads(StackedLayer):
    """A linear layer for each member.

    It takes a stacked batch that has the members' values side by side, and gives
    [rows, members, outputs].
    """

    def __init__(self, members: int, width: int, outputs: int) -> None:
        super().__init__()
        self.members, self.inputs, self.outputs = members, members * width, outputs
        self.weights = {
            "weight": _uniform(width, members, width, outputs),
            "bias": _uniform(width, members, outputs),
        }
        self.statistics = {}
        self.width = self.inputs + members * outputs

    def use(self, weights: list[Tensor], statistics: list[Tensor]) -> list[Tensor]:
        self.clients = len(weights[0])
        self.leaves = [w.view(self.clients, self.members, -1, self.outputs) for w in weights]
        return self.leaves

    def forward(self, x: Tensor) -> Tensor:
        matrices, bias = self.leaves
        by_member = x.reshape(-1, *matrices.shape[:3]).permute(1, 2, 0, 3)
        outputs = by_member @ matrices + bias
        return outputs.permute(2, 0, 1, 3).reshape(-1, self.members, self.outputs)


def side_by_side(x: Tensor, members: int) -> Tensor:
    """From the layers' values to what `MemberHeads` takes."""
    clients, _, width = x.shape
    return x.reshape(clients, members, -1, width).permute(2, 0, 1, 3).reshape(-1, members * width)


def pooled(outputs: Tensor) -> Tensor:
    """The margins of the members' mean prediction: of their values, or of their probabilities."""
    if outputs.shape[2] == 1:
        return outputs.mean(1)
    return outputs.log_softmax(2).logsumexp(1)
