"""The child process in which XGBoost's ranks run, inside a private network.

The ranks listen on every address, without authentication, and no setting confines them. In a
network namespace of their own the only address is a loopback that nobody else can reach. The
process loads no library until it has left the machine's network.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

from fedtab.memory import peak_mb

_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1


def enter_private_network() -> None:
    """Raise OSError if the system refuses. The process must not have started a thread yet."""
    if sys.platform != "linux":
        raise OSError("only Linux has network namespaces")
    unshare = ctypes.CDLL(None, use_errno=True).unshare
    # An ordinary user needs a user namespace too, which some systems deny even to root.
    if unshare(_CLONE_NEWNET) != 0 and unshare(_CLONE_NEWUSER | _CLONE_NEWNET) != 0:
        raise OSError(os.strerror(ctypes.get_errno()))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def answer(count: int, refusal: str | None, requests: Iterator[Any]) -> Iterator[Any]:
    """A greeting comes first. Each request names a method of `Ranks` and gives its arguments."""
    from fedtab.trees.xgboost.ranks import Ranks

    ranks = Ranks(count)
    yield count, refusal
    for method, arguments in requests:
        yield getattr(ranks, method)(**arguments), peak_mb()


def main(ranks: int) -> None:
    refusal = None
    if ranks > 1:
        try:
            enter_private_network()
        except OSError as error:
            ranks, refusal = 1, str(error)
    # XGBoost does without these, and would spend most of its start-up on importing them.
    sys.modules.update(dict.fromkeys(("sklearn", "pandas")))  # type: ignore[arg-type]

    from fedtab.federation.processes import serve

    serve(partial(answer, ranks, refusal))


if __name__ == "__main__":
    main(int(sys.argv[1]))
