"""The clients' encoded rows, held on the device for a whole run. For client code only."""

import os
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from fedtab.data.schema import Rows, Task
from fedtab.errors import FedtabError
from fedtab.features.encoding import Encoding
from fedtab.nets.network import StackedNetwork


class Examples:
    """The cohort's client at place p has `sizes[p]` consecutive rows, from `starts[p]` on.

    total_weights: the sum of each client's row weights, which is its size if it has none.
    weights: each row's, divided by the mean at its client. None if rows have no weights.
    """

    def __init__(
        self, parts: Sequence[Rows], encodings: Sequence[Encoding], task: Task, like: Tensor
    ) -> None:
        """Take a part and an encoding per client, and the device and precision of `like`."""
        self.sizes = np.array([len(part) for part in parts])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.owners = np.repeat(np.arange(len(parts)), self.sizes)
        if like.is_cpu:
            _require_room(int(self.sizes.sum()), encodings[0], like.element_size())
        self.inputs = like.new_empty((int(self.sizes.sum()), encodings[0].width))
        filled = 0
        pairs = list(zip(parts, encodings, strict=True))
        for part, encoding in pairs:
            for block in encoding.input_blocks(part.features):
                self.inputs[filled : filled + len(block)] = torch.from_numpy(block)
                filled += len(block)
        if task == "regression":
            targets = np.concatenate([own.standard_target(part.target) for part, own in pairs])
            self.targets = torch.from_numpy(targets).to(like)
        else:
            targets = np.concatenate([part.target for part in parts])
            self.targets = torch.from_numpy(targets).to(like.device, torch.int64)
        self.total_weights = np.array([part.weights.sum() for part in parts])
        self.weights: Tensor | None = None
        if any(part.weight is not None for part in parts):
            relative = [part.weights / part.weights.mean() for part in parts if len(part)]
            self.weights = torch.from_numpy(np.concatenate([[], *relative])).to(like)


def _require_room(rows: int, encoding: Encoding, bytes_per_input: int) -> None:
    """The system would grant the memory, and end the job without a word while it is filled."""
    needed = rows * encoding.width * bytes_per_input
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > memory:
        raise FedtabError(
            f"A network's inputs would take {needed / 1e9:,.1f} GB, and this machine has "
            f"{memory / 1e9:,.1f}: {rows:,} rows by {encoding.width:,} inputs, of which "
            f"{len(encoding.flag_columns):,} stand for categories and gaps. List columns of many "
            "categories under the data set's `drop`, take a sample with `rows`, or use trees."
        )


@torch.no_grad()
def on_own_rows(
    stacked: StackedNetwork, models: Tensor, places: list[int], examples: Examples
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yield row numbers, representations and outputs, in blocks that hold each row once.

    The models [clients, numbers], of the clients at these places, run in evaluation mode.
    """
    order = np.argsort(-examples.sizes[places], kind="stable")
    sizes, starts = examples.sizes[places][order], examples.starts[places][order]
    weights, statistics = stacked.unpack(models[order.tolist()])
    stacked.network.eval()
    done = 0
    while active := int(np.count_nonzero(sizes > done)):
        # Clients that run out are padded. Stopping at the median keeps that below half.
        end = min(sizes[active // 2], done + max(1, stacked.block_rows // active))
        steps = np.arange(done, end)[:, None]
        rows = starts[:active] + np.minimum(steps, sizes[:active] - 1)
        rows, real = (
            torch.from_numpy(numbers).to(models.device)
            for numbers in (rows.ravel(), np.flatnonzero(steps < sizes[:active]))
        )
        stacked.use(weights[:active], [part[:active] for part in statistics])
        representation, _ = stacked.network.represent(examples.inputs.index_select(0, rows))
        parts = rows, representation, stacked.margins(representation)
        if len(real) < len(rows):
            parts = parts[0][real], parts[1][real], parts[2][real]
        yield parts
        done = end
