"""A TCP relay on loopback that counts what passes, and can delay it.

Unlike a real link, it acknowledges at once, so TCP's slow start costs nothing, and it has no limit
of bandwidth.
"""

import asyncio
import socket
import threading
from collections.abc import Iterator, MutableSequence
from contextlib import contextmanager, suppress
from typing import Any

from fedtab.frameworks.app.project import HOST

_READ_BYTES = 2**20


async def relay(
    listener: socket.socket, port: int, counts: MutableSequence[int], delay: Any = None
) -> None:
    """Pass connections on to `port`.

    counts: TCP's payload towards the server, and from it. delay: its `value` is seconds, one way.
    """

    async def carry(source: asyncio.StreamReader, target: asyncio.StreamWriter, way: int) -> None:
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
                counts[way] += len(data)
                on_the_way.put_nowait((clock() + (delay.value if delay else 0), data))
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
        with suppress(asyncio.CancelledError):  # the relay is ending
            await asyncio.gather(carry(reader, far_writer, 0), carry(far_reader, writer, 1))

    await (await asyncio.start_server(link, sock=listener, limit=_READ_BYTES)).serve_forever()


@contextmanager
def counting(port: int, counts: MutableSequence[int]) -> Iterator[int]:
    """Relay in a thread. Yield the port to dial."""
    listener, is_over = socket.create_server((HOST, 0)), threading.Event()

    async def until_over() -> None:
        serving = asyncio.create_task(relay(listener, port, counts))
        await asyncio.to_thread(is_over.wait)
        serving.cancel()

    thread = threading.Thread(target=asyncio.run, args=(until_over(),))
    thread.start()
    try:
        yield listener.getsockname()[1]
    finally:
        is_over.set()
        thread.join()
