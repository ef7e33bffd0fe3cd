"""A gRPC call as the pair of byte streams that a `Connection` needs."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from fedtab.sites.calls import PART_BYTES, READY

_WAITING_PARTS = 16  # enough to send to all sites at once, without a copy of a large message each


class Stream:
    """start: opens the call, given the parts to send. failure: what a broken call raises."""

    def __init__(self, start: Callable[[Iterator[bytes]], Any], failure: type[Exception]) -> None:
        self._failure = failure
        self._unsent, self._unread = bytearray(), memoryview(b"")
        self._parts: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._room, self._reading = threading.Semaphore(_WAITING_PARTS), threading.Lock()
        self._is_over = False
        self._call = start(self._outgoing())
        self._call.add_done_callback(lambda _: self.finish())

    def opens(self) -> bool:
        """Wait until the hub has joined this stream to the other end, or has given up."""
        return self._next() == READY

    def write(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while len(rest) >= (room := PART_BYTES - len(self._unsent)):
            self._unsent += rest[:room]
            rest = rest[room:]
            self.flush()
        self._unsent += rest

    def flush(self) -> None:
        part, self._unsent = bytes(self._unsent), bytearray()
        if part and not self._is_over:
            self._room.acquire()
            self._parts.put(part)

    def readinto(self, buffer: Any) -> int:
        """Fill the buffer, unless the link ends first."""
        target, filled = memoryview(buffer), 0
        while filled < len(target):
            if not self._unread:
                if (part := self._next()) is None:
                    break
                self._unread = memoryview(part)
            count = min(len(self._unread), len(target) - filled)
            target[filled : filled + count] = self._unread[:count]
            self._unread, filled = self._unread[count:], filled + count
        return filled

    def finish(self) -> None:
        """End the session after what was sent so far."""
        self._is_over = True
        self._parts.put(None)
        self._room.release()  # a writer may be waiting for it

    def drain(self) -> None:
        """After `finish`: wait until the hub has passed everything on."""
        while self._next() is not None:
            pass

    def cancel(self) -> None:
        self._call.cancel()

    def _next(self) -> bytes | None:
        with self._reading, suppress(self._failure):
            return next(self._call, None)
        return None

    def _outgoing(self) -> Iterator[bytes]:
        for part in iter(self._parts.get, None):
            self._room.release()
            yield part
