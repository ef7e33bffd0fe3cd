"""Applying each client's model to that client's rows, for a whole stack at once."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from fedtab.nets.examples import Examples
from fedtab.nets.network import StackedNetwork


@torch.no_grad()
def on_own_rows(
    stacked: StackedNetwork, models: Tensor, clients: list[int], examples: Examples
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yield row numbers, representations and outputs, in blocks that hold each row once.

    The models [clients, numbers] run in evaluation mode.
    """
    order = np.argsort(-examples.sizes[clients], kind="stable")
    sizes, starts = examples.sizes[clients][order], examples.starts[clients][order]
    weights, statistics = stacked.unpack(models[order.tolist()])
    stacked.network.eval()
    done = 0
    while active := int(np.count_nonzero(sizes > done)):
        # Clients that run out are padded. Stopping at the median keeps that below half.
        end = min(sizes[active // 2], done + max(1, stacked.block_rows // active))
        places = np.arange(done, end)[:, None]
        rows = starts[:active] + np.minimum(places, sizes[:active] - 1)
        rows, real = (
            torch.from_numpy(numbers).to(models.device)
            for numbers in (rows.ravel(), np.flatnonzero(places < sizes[:active]))
        )
        stacked.use(weights[:active], [part[:active] for part in statistics])
        representation, _ = stacked.network.represent(examples.inputs.index_select(0, rows))
        parts = rows, representation, stacked.head(representation)
        if len(real) < len(rows):
            parts = parts[0][real], parts[1][real], parts[2][real]
        yield parts
        done = end
