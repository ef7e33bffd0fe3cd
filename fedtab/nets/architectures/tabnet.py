"""FedTab: pytorch-tabnet's network, with the penalty and clipping of its estimator.

Arik and Pfister, TabNet: Attentive Interpretable Tabular Learning.
"""

from typing import TYPE_CHECKING

import numpy as np
import torch
from pytorch_tabnet.tab_network import TabNetNoEmbeddings
from torch import Tensor, nn

from fedtab.features.encoding import Encoding
from fedtab.nets.architectures.tabnet_parts import Ungrouped, replace_parts
from fedtab.nets.device import compiling_pays
from fedtab.nets.network import Network
from fedtab.nets.stack.graphs import Step
from fedtab.nets.stack.layers import StackedBatchNorm
from fedtab.settings.nets import TabNetSettings

if TYPE_CHECKING:
    from fedtab.nets.stack.examples import Examples

SPARSITY_WEIGHT = 1e-3
_FEWEST_ROWS = 500  # to compile for
USUAL_BATCH = 128  # the largest that `auto` gives, and that the library normalises in one piece


class TabNet(Network):
    max_gradient_norm = 1.0
    sparsity_weight = SPARSITY_WEIGHT

    def __init__(self, encoding: Encoding, outputs: int, settings: TabNetSettings) -> None:
        super().__init__()
        # Attention picks columns. The inputs of one column share its mask value in equal parts,
        # as the library's embeddings of a category do.
        columns, group = np.unique(encoding.sources, return_inverse=True)
        self.columns, self.column_of = len(columns), group
        stock = TabNetNoEmbeddings(
            encoding.width,
            outputs,
            n_d=settings.n_d,
            n_a=settings.n_a,
            n_steps=settings.n_steps,
            gamma=settings.gamma,
            momentum=settings.norm_momentum,
            group_attention_matrix=torch.empty(self.columns, 0),  # only its length is read here
        )
        self.encoder, self.final_mapping = stock.encoder, stock.final_mapping
        self.encoder.initial_bn.momentum = settings.norm_momentum  # the library fixes this one
        del self.encoder.group_attention_matrix
        if np.array_equal(group, np.arange(encoding.width)):
            self.encoder.group_attention_matrix = Ungrouped()
        else:
            members = nn.functional.one_hot(torch.from_numpy(group)).T
            shares = members / members.sum(1, keepdim=True)
            self.encoder.register_buffer("group_attention_matrix", shares.contiguous())
        if settings.norm == "layer":
            # The inputs are standardised already, and a row's LayerNorm would mix its columns.
            self.encoder.initial_bn = nn.Identity()
        replace_parts(self.encoder, settings.norm)
        # Among n rows none is over √(n - 1) deviations out. By the running statistics a rare
        # category's flag can be hundreds out, where the network has never been trained.
        rows = 0 if settings.batch_size == "auto" else settings.batch_size
        self.farthest = (max(rows, USUAL_BATCH) - 1) ** 0.5

    def own_pass(
        self, weights: Tensor, gradients: Tensor, examples: "Examples", rows: int
    ) -> Step | None:
        has_one_ghost = (
            isinstance(self.encoder.initial_bn, StackedBatchNorm) and rows <= USUAL_BATCH
        )
        if not (self.training and has_one_ghost and compiling_pays(examples.inputs, _FEWEST_ROWS)):
            return None
        from fedtab.nets.architectures.tabnet_pass import TabNetPass  # it loads numba

        return TabNetPass(self, weights, gradients, examples, rows).differentiate

    def confined(self, inputs: Tensor) -> Tensor:
        norm = self.encoder.initial_bn
        if not self.training and isinstance(norm, StackedBatchNorm):
            return norm.confine(inputs, self.farthest)
        return inputs

    def encode(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        # The encoder would build this prior on the CPU and copy it over at every step.
        prior = inputs.new_ones(inputs.shape[0], self.columns)
        decisions, negative_entropy = self.encoder(self.confined(inputs), prior)
        return sum(decisions[1:], decisions[0]), -SPARSITY_WEIGHT * negative_entropy


ARCHITECTURE = TabNet
