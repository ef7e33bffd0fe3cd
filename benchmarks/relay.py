"""One link for every contender: a relay in a process of its own, which counts and delays.

Not every kernel has netem, which also needs privileges.
"""

import asyncio
import multiprocessing
import socket
from typing import Any

from fedtab.frameworks.app.project import HOST, free_port
from fedtab.frameworks.relay import relay


class Relay:
    """Clients dial `address`, and reach the server that listens on `server_address`."""

    def __init__(self) -> None:
        # In its own process, so that no contender shares an interpreter with it.
        spawning = multiprocessing.get_context("spawn")
        self.counts: Any = spawning.RawArray("q", 2)
        self._delay = spawning.RawValue("d", 0)
        with socket.create_server((HOST, 0)) as listener:
            port = free_port()
            self.address = f"{HOST}:{listener.getsockname()[1]}"
            self.server_address = f"{HOST}:{port}"
            arguments = listener, port, self.counts, self._delay
            self._process = spawning.Process(target=_serve, args=arguments, daemon=True)
            self._process.start()

    @property
    def bytes_moved(self) -> int:
        """In both directions and over all connections: TCP's payload, so with TLS and HTTP/2."""
        return sum(self.counts)

    def set_round_trip(self, seconds: float) -> None:
        self._delay.value = seconds / 2

    def close(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(*arguments: Any) -> None:
    asyncio.run(relay(*arguments))
