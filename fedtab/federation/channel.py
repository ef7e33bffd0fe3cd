"""The only way between the clients and the server. It counts what a network would carry."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar


class Array(Protocol):
    """A NumPy array or a torch tensor."""

    @property
    def nbytes(self) -> int: ...


ArrayT = TypeVar("ArrayT", bound=Array)


@dataclass
class Channel:
    """Byte counts are payloads, totalled over all clients, without framing or compression."""

    clients: int
    bytes_up: int = 0
    bytes_down: int = 0
    participants: int | None = None  # how many get a broadcast, if not all

    def broadcast(self, message: ArrayT) -> ArrayT:
        """Send one array from the server to every client that takes part in the round."""
        self.bytes_down += message.nbytes * (self.participants or self.clients)
        return message

    def gather(self, parts: ArrayT) -> ArrayT:
        """Give the server the clients' arrays themselves, joined along the first axis.

        Unlike a sum, this shows the server what each client sent.
        """
        self.bytes_up += parts.nbytes
        return parts

    def sum(self, parts: Iterable[ArrayT]) -> ArrayT:
        """Give the server the sum of one array per client, added in the order given."""
        total: Any = None
        for part in parts:
            self.bytes_up += part.nbytes
            total = part if total is None else total + part
        return total

    def sum_stacked(self, parts: ArrayT) -> ArrayT:
        """`sum` for clients simulated together, whose arrays lie along the first axis."""
        self.bytes_up += parts.nbytes
        stack: Any = parts
        return stack.sum(0)

    def sum_into(self, total: ArrayT, add_parts: Callable[[ArrayT], object]) -> ArrayT:
        """`sum` without building each message: client code adds every part straight to `total`.

        Each client is charged for the array that it would have sent.
        """
        add_parts(total)
        self.bytes_up += total.nbytes * self.clients
        return total

    def charge(self, up: int, down: int) -> None:
        """Count bytes per client that travel by a library's own transport."""
        self.bytes_up += up * self.clients
        self.bytes_down += down * self.clients
