"""A private network for this process.

XGBoost's ranks listen on every address, without authentication, and no setting confines them. In
a network namespace of their own the only address is a loopback that nobody else can reach.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys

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
