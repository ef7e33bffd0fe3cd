"""Stands in for a Python command, which a fork server runs. If none does, it runs the command.

    python -I -S caller.py ADDRESS MODULE,MODULE... (SCRIPT | -P -m MODULE) [ARGUMENT]...

Every job pays for this file's start, so it imports only what is built into Python.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys

STARTED, INTERRUPT = b"started", b"interrupt"


def is_same_user(link: _socket.socket) -> bool:
    """An abstract socket has no permissions, so each end asks the kernel who holds the other."""
    _pid, uid, _gid = memoryview(link.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)).cast(
        "I"
    )
    return uid == os.geteuid()


def _ask(link: _socket.socket, address: str, modules: str, arguments: list[str]) -> None:
    """Send the fields of a `Request`, and this process's standard streams."""
    link.connect(f"\0{address}")
    if not is_same_user(link):
        raise PermissionError(address)
    variables = map("=".join, os.environ.items())
    fields = [sys.executable, os.getcwd(), modules, str(len(arguments)), *arguments, *variables]  # noqa: PTH109
    streams = b"".join(stream.to_bytes(4, sys.byteorder) for stream in range(3))
    link.sendmsg(
        [os.fsencode("\0".join(fields))], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)]
    )


def _receive(link: _socket.socket) -> bytes:
    try:
        return link.recv(16)
    except ConnectionResetError:  # the other end has closed with an interrupt unread
        return link.recv(16)


def _await_end(link: _socket.socket) -> int:
    """The job's exit status, or minus the signal that ended it."""

    def pass_on(*_: object) -> None:
        try:  # noqa: SIM105
            link.send(INTERRUPT)
        except OSError:
            pass

    if _signal.getsignal(_signal.SIGINT) != _signal.SIG_IGN:
        _signal.signal(_signal.SIGINT, pass_on)
    return int(_receive(link) or -_signal.SIGKILL)  # jobs die with their fork server


def main(address: str, modules: str, *arguments: str) -> None:
    link = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    try:
        try:
            _ask(link, address, modules, list(arguments))
            is_taken = _receive(link) == STARTED
        except OSError:
            is_taken = False
        if not is_taken:
            os.execv(sys.executable, [sys.executable, *arguments])
        status = _await_end(link)
    except KeyboardInterrupt:
        status = 130
    if status < 0:
        if status != -_signal.SIGKILL:
            _signal.signal(-status, _signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
