"""What a caller asks for, and how that travels."""

import os
import socket
from dataclasses import dataclass

from fedtab.jobs.warm import caller

MOST_BYTES = 2**20  # a caller with a larger environment cannot send it, and starts cold


@dataclass(frozen=True)
class Request:
    """modules: those to import before the fork. arguments: Python's own."""

    python: str
    folder: str
    modules: list[str]
    arguments: list[str]
    environment: dict[str, str]

    @classmethod
    def parse(cls, packet: bytes) -> "Request":
        python, folder, modules, count, *rest = os.fsdecode(packet).split("\0")
        variables = (variable.partition("=")[::2] for variable in rest[int(count) :])
        names = [name for name in modules.split(",") if name]
        return cls(python, folder, names, rest[: int(count)], dict(variables))


def receive(link: socket.socket) -> tuple[bytes, list[int]]:
    """A packet and its descriptors. The packet is empty if the other end has closed."""
    packet, descriptors, flags, _ = socket.recv_fds(link, MOST_BYTES, 4)
    return b"" if flags & (socket.MSG_TRUNC | socket.MSG_CTRUNC) else packet, descriptors


def caller_arguments(address: str) -> list[str]:
    """These, and then the modules to import, go between `python` and its own arguments."""
    return ["-I", "-S", caller.__file__, address]
