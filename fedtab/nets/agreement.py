"""Server code: the batch size, from sums over the clients' training rows."""

from typing import Literal

import numpy as np

from fedtab.features.agreement import count_rows
from fedtab.federation.clients import Clients
from fedtab.settings.nets import JOINT_BATCH, SMALLEST_BATCH

_AUTO_SIZES = (32, 64, 128)
_AUTO_STEPS = 24


def agree_on_batch_size(
    clients: Clients, wanted: int | Literal["auto"], is_joint: bool = False
) -> tuple[int, int]:
    """Resolve `auto`, and cap the size at the largest client's. Return it, and the number of rows.

    `auto` is the largest size that leaves the average client `_AUTO_STEPS` steps per epoch.
    is_joint: a batch holds rows of all clients, so their sizes play no part.
    """
    rows, holders = count_rows(clients)
    if is_joint:
        return min(JOINT_BATCH if wanted == "auto" else wanted, rows), rows
    if wanted == "auto":
        fitting = [size for size in _AUTO_SIZES if size * _AUTO_STEPS * holders <= rows]
        wanted = max(fitting, default=_AUTO_SIZES[0])
    clients_above = clients.sum("mark_rows", np.array(min(wanted, rows)))
    return max(SMALLEST_BATCH, int(np.count_nonzero(clients_above))), rows
