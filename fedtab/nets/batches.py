"""How large a batch is, and which rows are in it."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from fedtab.errors import FedtabError
from fedtab.federation.learner import Federation
from fedtab.randomness import stream
from fedtab.settings.nets import SMALLEST_BATCH

_AUTO_SIZES = (32, 64, 128)
_AUTO_STEPS = 24


def agree_on_batch_size(federation: Federation, wanted: int | Literal["auto"]) -> int:
    """Resolve `auto`, and cap the size at the largest client's, from sums alone.

    `auto` is the largest size that leaves the average client `_AUTO_STEPS` steps per epoch.
    """
    channel = federation.channel
    sizes = [len(client.train) for client in federation.clients]
    rows, holders = channel.sum(np.array([size, size > 0]) for size in sizes)
    if not rows:
        raise FedtabError("No client has a training row, so there is nothing to learn from.")
    if wanted == "auto":
        fitting = [size for size in _AUTO_SIZES if size * _AUTO_STEPS * holders <= rows]
        wanted = max(fitting, default=_AUTO_SIZES[0])
    limit = int(channel.broadcast(np.array(min(wanted, rows))))
    clients_above = channel.sum((np.arange(limit) < size).astype(np.int32) for size in sizes)
    return int(channel.broadcast(np.array(max(SMALLEST_BATCH, np.count_nonzero(clients_above)))))


def steps_per_epoch(rows: int, batch_size: int) -> int:
    return -(-rows // batch_size)


def batches(
    seed: int,
    round_number: int,
    client: int,
    rows: int,
    batch_size: int,
    epochs: int,
    purpose: str = "batches",
) -> Iterator[np.ndarray]:
    """Yield the row numbers of each of a client's batches in a round.

    Every batch is full: an epoch's last one is filled up from the start of the same shuffle.
    """
    random = stream(seed, purpose, round_number, client)
    for _ in range(epochs):
        order = random.permutation(rows)
        yield from np.resize(order, (steps_per_epoch(rows, batch_size), batch_size))
