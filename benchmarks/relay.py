"""A TCP relay on loopback that counts and delays what passes: one link for every contender.

Not every kernel has netem, which also needs privileges. Unlike a real link, the relay acknowledges
at once, so TCP's slow start costs nothing, and it has no limit of bandwidth.
"""

import asyncio
import multiprocessing
import socket
from contextlib import suppress
from typing import Any

HOST = "127.0.0.1"
_READ_BYTES = 2**20


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


class Relay:
    """Clients dial `address`, and reach the server that listens on `server_address`."""

    def __init__(self) -> None:
        # In its own process, so that no contender shares an interpreter with it.
        spawning = multiprocessing.get_context("spawn")
        self._bytes, self._delay = spawning.RawValue("q", 0), spawning.RawValue("d", 0)
        with socket.create_server((HOST, 0)) as listener:
            port = free_port()
            self.address = f"{HOST}:{listener.getsockname()[1]}"
            self.server_address = f"{HOST}:{port}"
            arguments = listener, port, self._bytes, self._delay
            self._process = spawning.Process(target=_serve, args=arguments, daemon=True)
            self._process.start()

    @property
    def bytes_moved(self) -> int:
        """In both directions and over all connections: TCP's payload, so with TLS and HTTP/2."""
        return self._bytes.value

    def set_round_trip(self, seconds: float) -> None:
        self._delay.value = seconds / 2

    def close(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(listener: socket.socket, port: int, count: Any, delay: Any) -> None:
    async def carry(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        clock = asyncio.get_running_loop().time
        on_the_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def deliver() -> None:
            while True:
                due, data = await on_the_way.get()
                if due > clock():
                    await asyncio.sleep(due - clock())
                if not data or target.is_closing():
                    target.close()
                    return
                target.write(data)

        delivering = asyncio.create_task(deliver())
        with suppress(OSError):
            while data := await source.read(_READ_BYTES):
                count.value += len(data)
                on_the_way.put_nowait((clock() + delay.value, data))
        on_the_way.put_nowait((0, b""))
        await delivering

    async def link(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            far_reader, far_writer = await asyncio.open_connection(HOST, port, limit=_READ_BYTES)
        except OSError:
            writer.close()
            return
        # asyncio leaves Nagle's algorithm on for this listener's sockets, which would add 40 ms.
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))

    async def main() -> None:
        await (await asyncio.start_server(link, sock=listener, limit=_READ_BYTES)).serve_forever()

    asyncio.run(main())
