"""The server's only way to the clients. It calls their operations by name, and counts the bytes.

`InProcess` and `Remote` differ in where the client code runs, and in nothing else.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from fedtab.errors import DivergedError, FedtabError, ImpossibleError
from fedtab.federation.fixed_point import decode
from fedtab.federation.messages import Connection, Message, payload_bytes

if TYPE_CHECKING:
    from fedtab.federation.client import Agent

# What a client may raise for the server to act on, the most specific first.
ERRORS = {"diverged": DivergedError, "impossible": ImpossibleError, "refused": FedtabError}

Arguments = Sequence[Message]
# Adds what one client's bytes stand for to a sum, and returns whether they were well formed.
Reader = Callable[[np.ndarray], bool]


@dataclass
class Traffic:
    """Totals over all clients. A round trip is one wait for replies, however many clients reply.

    bytes_up, bytes_down: the messages' arrays, without framing or compression.
    wire_bytes: what a transport really carried, both ways. A simulation has none.
    saved_messages, saved_round_trips: what a round trip for every node of a tree would add.
    """

    bytes_up: int = 0
    bytes_down: int = 0
    wire_bytes: int = 0
    messages: int = 0
    round_trips: int = 0
    saved_messages: int = 0
    saved_round_trips: int = 0

    def add_round_trip(self, clients: int) -> None:
        self.round_trips += clients > 0
        self.messages += 2 * clients

    def add_batch(self, nodes: int, clients: int) -> None:
        """Note that a round trip to these clients served this many nodes."""
        if clients:
            self.saved_round_trips += nodes - 1
            self.saved_messages += (nodes - 1) * 2 * clients

    def message_counts(self) -> dict[str, int]:
        return {
            "messages": self.messages,
            "round_trips": self.round_trips,
            "per_node_messages": self.messages + self.saved_messages,
            "per_node_round_trips": self.round_trips + self.saved_round_trips,
        }


class Clients(ABC):
    """Clients are numbered from 0. `to` lists those to ask, in ascending order; by default, all.

    host: a client at whose site the server runs. Its messages cross no network, and don't count.
    """

    is_simulated: ClassVar[bool]

    def __init__(self, count: int, host: int | None = None) -> None:
        self.count, self.host, self.traffic = count, host, Traffic()
        self.is_masked, self._masked_sums = False, 0
        self._unsettled: Callable[[], None] | None = None

    def tell(self, operation: str, *arguments: Message, to: Sequence[int] | None = None) -> None:
        """Call an operation that has no reply. It travels with the client's next request."""
        asked = self._asked(to)
        self.traffic.bytes_down += payload_bytes(arguments) * self._away(asked)
        self._tell(operation, arguments, asked)

    def sum(
        self,
        operation: str,
        *arguments: Message,
        to: Sequence[int] | None = None,
        out: np.ndarray | None = None,
    ) -> np.ndarray:
        """The sum of the clients' arrays. Under masks, the server can learn nothing else of them.

        out: zeros of the sum's shape, to be filled and returned.
        """
        receive = self._request_sum(operation, arguments, to)
        self.settle()
        total = receive(out)
        self.traffic.add_round_trip(self._away(self._asked(to)))
        if out is None or total is out:
            return total
        out += total
        return out

    def sum_packed(
        self, operation: str, *arguments: Message, out: np.ndarray, read: Reader
    ) -> None:
        """Add to `out` a sum whose terms travel as bytes, each as short as its content allows.

        Their lengths tell of the clients' rows, so there is no such sum under masks.
        """
        assert self.host is None
        self._send(range(self.count), repeat(("sum", operation, arguments, None)))
        self.settle()
        self.traffic.bytes_down += payload_bytes(arguments) * self.count
        self.traffic.bytes_up += self._add_packed(operation, arguments, out, read)
        self.traffic.add_round_trip(self.count)

    def sum_narrow(self, operation: str, *arguments: Message, read: Reader) -> None:
        """A masked sum of `Narrow` terms. `read` gets each one's bytes, or those of their total."""
        assert self.is_masked and self.host is None
        asked, masking = range(self.count), self._next_masking(None)
        self._send(asked, repeat(("sum", operation, arguments, masking)))
        self.settle()
        for client, (sent, _) in enumerate(self._terms(operation, arguments, asked, masking, None)):
            if not _size_if_read(sent, read):
                raise self._not_a_term(client, operation)
        self.traffic.bytes_down += payload_bytes(arguments) * self.count
        self.traffic.bytes_up += sent.nbytes * self.count
        self.traffic.add_round_trip(self.count)

    def sum_later(
        self,
        operation: str,
        *arguments: Message,
        to: Sequence[int] | None = None,
        then: Callable[[Callable[[], np.ndarray]], None],
    ) -> None:
        """A small `sum` that nobody waits for: the next request follows it at once.

        then: is called before that request returns, or by `settle`. It must call its argument,
            which returns the total or raises what `sum` would.
        """
        self.settle()
        receive = self._request_sum(operation, arguments, to)
        self.traffic.messages += 2 * self._away(self._asked(to))
        self._unsettled = partial(then, partial(receive, None))
        if self.is_simulated:  # there, a client works only when its reply is read
            self.settle()

    def settle(self) -> None:
        """Finish a `sum_later`, if one is under way."""
        unsettled, self._unsettled = self._unsettled, None
        if unsettled:
            unsettled()

    def gather(
        self,
        operation: str,
        *arguments: Message,
        to: Sequence[int] | Mapping[int, Arguments] | None = None,
    ) -> list[Message]:
        """Each client's own reply, which the server then sees.

        to: may map each client to further arguments, which that client alone gets.
        """
        own = to if isinstance(to, Mapping) else dict.fromkeys(self._asked(to), ())
        requests = {client: (*arguments, *more) for client, more in own.items()}
        self._send(requests, (("gather", operation, own) for own in requests.values()))
        self.settle()
        replies = self._replies(operation, requests)
        for (client, request), reply in zip(requests.items(), replies, strict=True):
            if client != self.host:
                self.traffic.bytes_down += payload_bytes(request)
                self.traffic.bytes_up += payload_bytes(reply)
        self.traffic.add_round_trip(self._away(requests))
        return replies

    def mask_sums(self) -> None:
        """Have the clients exchange keys, so that they mask their terms of every later sum."""
        if not self.is_masked:
            self.tell("use_keys", self.gather("public_key"))
        self.is_masked = True

    @contextmanager
    def uncounted(self) -> Iterator[None]:
        """For what is no cost of training, such as scoring and checkpoints."""
        self.settle()
        counted, self.traffic = self.traffic, Traffic()
        try:
            yield
        finally:
            self.traffic = counted

    @abstractmethod
    def peek(self, operation: str, *arguments: Any) -> Any:
        """In a simulation only: call an operation that sees all clients' rows at once."""

    @abstractmethod
    def close(self) -> None:
        """Release the clients' threads and processes."""

    @abstractmethod
    def _tell(self, operation: str, arguments: Arguments, asked: Sequence[int]) -> None: ...

    @abstractmethod
    def _send(self, asked: Collection[int], calls: Iterable[Message]) -> None:
        """Start a call at each of some clients. `_terms` or `_replies` finishes it."""

    @abstractmethod
    def _terms(
        self,
        operation: str,
        arguments: Arguments,
        asked: Sequence[int],
        masking: Message,
        out: np.ndarray | None,
    ) -> Iterable[Message]: ...

    @abstractmethod
    def _add_packed(
        self, operation: str, arguments: Arguments, out: np.ndarray, read: Reader
    ) -> int:
        """Return the number of bytes that all clients sent."""

    @abstractmethod
    def _replies(self, operation: str, requests: Mapping[int, Arguments]) -> list[Message]: ...

    def _request_sum(
        self, operation: str, arguments: Arguments, to: Sequence[int] | None
    ) -> Callable[[np.ndarray | None], np.ndarray]:
        """Return the function that waits for the total, given `out`, and counts the bytes."""
        asked, masking = self._asked(to), self._next_masking(to)
        self._send(asked, repeat(("sum", operation, arguments, masking)))

        def receive(out: np.ndarray | None) -> np.ndarray:
            away = self._away(asked)
            self.traffic.bytes_down += payload_bytes(arguments) * away
            if masking:
                replies = list(self._terms(operation, arguments, asked, masking, None))
                sent, form = replies[0]
                total = decode(add_terms(own for own, _ in replies), *form)
            else:
                sent = total = add_terms(self._terms(operation, arguments, asked, None, out))
            self.traffic.bytes_up += sent.nbytes * away
            return total

        return receive

    def _next_masking(self, to: Sequence[int] | None) -> Message:
        if not self.is_masked:
            return None
        self._masked_sums += 1
        return [self._masked_sums, None if to is None else list(to)]

    def _not_a_term(self, client: int, operation: str) -> FedtabError:
        return self._refused(client, f"It is not a term of the sum `{operation}`.")

    def _refused(self, client: int, why: str) -> FedtabError:
        return FedtabError(f"A reply from client {client} was refused. {why}")

    def _asked(self, to: Sequence[int] | None) -> Sequence[int]:
        return range(self.count) if to is None else to

    def _away(self, asked: Collection[int]) -> int:
        return len(asked) - (self.host is not None and self.host in asked)


def _size_if_read(sent: Message, read: Reader) -> int:
    """Of bytes that were well formed; otherwise 0."""
    is_bytes = isinstance(sent, np.ndarray) and sent.dtype == np.uint8 and sent.ndim == 1
    return sent.nbytes if is_bytes and read(sent) else 0


def add_terms(terms: Iterable[np.ndarray]) -> np.ndarray:
    """In the clients' order, so that floats are rounded alike wherever the clients run."""
    others = iter(terms)
    total = next(others)
    for term in others:
        if term.shape != total.shape:
            raise FedtabError(
                f"The clients' terms of a sum should have one shape, but have {list(total.shape)} "
                f"and {list(term.shape)}."
            )
        total = total + term
    return total


class InProcess(Clients):
    """A simulation. One client object holds all clients, so it can stack and fuse their work."""

    is_simulated = True

    def __init__(self, agent: "Agent", count: int, host: int | None = None) -> None:
        super().__init__(count, host)
        self._agent = agent

    def peek(self, operation: str, *arguments: Any) -> Any:
        return self._agent.peek(operation, arguments)

    def close(self) -> None:
        self._agent.close()

    def _tell(self, operation: str, arguments: Arguments, asked: Sequence[int]) -> None:
        if asked:
            self._agent.run(operation, arguments)

    def _send(self, asked: Collection[int], calls: Iterable[Message]) -> None:
        pass

    def _terms(
        self,
        operation: str,
        arguments: Arguments,
        asked: Sequence[int],
        masking: Message,
        out: np.ndarray | None,
    ) -> Iterable[Message]:
        return [self._agent.term(operation, arguments, masking, out)]

    def _add_packed(
        self, operation: str, arguments: Arguments, out: np.ndarray, read: Reader
    ) -> int:
        return self._agent.packed(operation, arguments, out)

    def _replies(self, operation: str, requests: Mapping[int, Arguments]) -> list[Message]:
        return [self._agent.reply(operation, own, client) for client, own in requests.items()]


class Remote(Clients):
    """One client object per client, each at the other end of a connection that carries bytes.

    A request is a list of calls, for `Agent.answer`. The reply is that of the last call.
    """

    is_simulated = False

    def __init__(self, connections: Sequence[Connection], host: int | None = None) -> None:
        super().__init__(len(connections), host)
        self._connections = connections
        self._told: list[list[Message]] = [[] for _ in connections]

    def peek(self, operation: str, *arguments: Any) -> Any:
        raise ImpossibleError(f"`{operation}` needs the rows of all clients in one process")

    def close(self) -> None:
        """Whoever opened the connections closes them."""

    def _tell(self, operation: str, arguments: Arguments, asked: Sequence[int]) -> None:
        call = ["tell", operation, deepcopy(arguments)]  # the server may reuse its arrays meanwhile
        for client in asked:
            self._told[client].append(call)
        # The next request may be an uncounted one, so these bytes are booked now and not with it.
        self.traffic.wire_bytes += payload_bytes(arguments) * self._away(asked)

    def _terms(
        self,
        operation: str,
        arguments: Arguments,
        asked: Sequence[int],
        masking: Message,
        out: np.ndarray | None,
    ) -> Iterable[Message]:
        return self._receive(asked)

    def _add_packed(
        self, operation: str, arguments: Arguments, out: np.ndarray, read: Reader
    ) -> int:
        # Each is added as it comes, since those of all clients together may not fit in memory.
        sizes = [_size_if_read(sent, read) for sent in self._in_turn(range(self.count))]
        if 0 in sizes:
            raise self._not_a_term(sizes.index(0), operation)
        return sum(sizes)

    def _replies(self, operation: str, requests: Mapping[int, Arguments]) -> list[Message]:
        return self._receive(requests)

    def _send(self, asked: Collection[int], calls: Iterable[Message]) -> None:
        before = self._bytes_moved(asked)
        for client, call in zip(asked, calls, strict=False):
            told, self._told[client] = self._told[client], []
            self._connections[client].send([*told, call])
            before += payload_bytes(told) if client != self.host else 0
        self.traffic.wire_bytes += self._bytes_moved(asked) - before

    def _bytes_moved(self, clients: Iterable[int]) -> int:
        return sum(self._connections[c].bytes_moved for c in clients if c != self.host)

    def _receive(self, clients: Collection[int]) -> list[Message]:
        return list(self._in_turn(clients))

    def _in_turn(self, clients: Collection[int]) -> Iterator[Message]:
        # Every reply is read before any error is raised, so that the next exchange starts in step.
        errors = []
        for client in clients:
            before = self._bytes_moved([client])
            error, content = self._connections[client].receive()
            self.traffic.wire_bytes += self._bytes_moved([client]) - before
            if error:
                errors.append(ERRORS[error](content))
            elif not errors:
                yield content
        if errors:
            raise errors[0]
