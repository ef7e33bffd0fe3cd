"""Dialling the hub: a site attends it, and the coordinator opens sessions with sites through it."""

import queue
import secrets
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from fedtab import __version__
from fedtab.errors import FedtabError
from fedtab.federation.messages import Connection
from fedtab.sites import calls
from fedtab.sites.addresses import Address, parse_address
from fedtab.sites.certificates import AUTHORITY, COORDINATOR, Credentials
from fedtab.sites.hub_process import LOG, start_hub
from fedtab.sites.invitations import Invitation, invited
from fedtab.sites.roster import read_credentials, read_roster
from fedtab.sites.stream import Stream

calls.prepare_grpc()
import grpc  # noqa: E402

Say = Callable[[str], None]

_REDIAL_SECONDS, _POLL_SECONDS = 1.0, 0.1
_HUB_SECONDS = 20  # the least patience with a hub or a site that is there, but slow to answer
_CLOSE_SECONDS = 5


class _Line:
    """One TLS connection to the hub, which carries any number of calls."""

    def __init__(
        self, address: Address, authority: bytes, own: Credentials, local_name: str | None = None
    ) -> None:
        """local_name: for the coordinator, the name in the certificate of the hub at `address`."""
        options = [
            *calls.channel_options(),
            ("grpc.use_local_subchannel_pool", 1),  # or a new line inherits an old one's back-off
            ("grpc.min_reconnect_backoff_ms", 10_000),  # in truth, the time allowed to connect
            ("grpc.enable_retries", 0),
            ("grpc.enable_http_proxy", int(not (local_name or address.is_loopback))),
        ]
        if local_name:
            options.append(("grpc.ssl_target_name_override", local_name))
        tls = grpc.ssl_channel_credentials(authority, own.key, own.certificate)
        self._channel = grpc.secure_channel(f"dns:///{address}", tls, options)

    def call(self, method: str, outgoing: Iterator[bytes], **stated: str) -> Any:
        start = self._channel.stream_stream(f"/{calls.SERVICE}/{method}")
        return start(outgoing, metadata=[("release", __version__), *stated.items()])

    def stream(self, method: str, **stated: str) -> Stream:
        return Stream(lambda parts: self.call(method, parts, **stated), grpc.RpcError)

    def who(self) -> set[str]:
        ask = self._channel.unary_unary(f"/{calls.SERVICE}/{calls.WHO}")
        names = ask(b"", timeout=_HUB_SECONDS, metadata=[("release", __version__)])
        return set(names.decode().split())

    def close(self) -> None:
        self._channel.close()


def attend(invitation: Invitation, serve: Callable[[Connection], None], say: Say) -> None:
    """Call `serve` in a new thread for each session, until Ctrl-C or SIGTERM."""
    address, process, said = parse_address(invitation.address), secrets.token_hex(16), None
    with _until_stopped():
        while True:
            invitation.require_current()
            line = _Line(address, invitation.authority, invitation.credentials)
            echoes: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
            try:
                for word in line.call(calls.ATTEND, iter(echoes.get, None), process=process):
                    if word == calls.READY:
                        say(said := f"Connected to the hub at {address} as {invitation.name}.")
                    elif word == calls.PROBE:
                        echoes.put(word)
                    else:
                        stream = line.stream(calls.ANSWER, ticket=word.decode())
                        session = (stream, serve, say)
                        threading.Thread(target=_answer, args=session, daemon=True).start()
            except grpc.RpcError as error:
                _raise_if_final(error, address)
                if said != (waiting := f"Waiting for the hub at {address}{_obstacle(error)}."):
                    say(said := waiting)
            finally:
                echoes.put(None)
                line.close()
            time.sleep(_REDIAL_SECONDS)


def _answer(stream: Stream, serve: Callable[[Connection], None], say: Say) -> None:
    try:
        if stream.opens():
            serve(Connection(stream, stream))
    except EOFError:
        pass
    except FedtabError as error:
        say(f"A session has ended: {error}")
    finally:
        stream.finish()
        stream.drain()


@contextmanager
def _until_stopped() -> Iterator[None]:
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        if threading.current_thread() is threading.main_thread():
            earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, earlier)
        yield


def _raise_if_final(error: Any, address: Address) -> None:
    """Raise what dialling again cannot cure. gRPC tells why a handshake failed only in words."""
    details = error.details() or ""
    if error.code() == grpc.StatusCode.PERMISSION_DENIED:
        raise FedtabError("".join(filter(str.isprintable, details))) from None
    if "Hostname Verification" in details or "not in peer certificate" in details:
        raise FedtabError(
            f"The hub at {address} has a certificate for another name than {address.host}. "
            "Ask the coordinator for an invitation with the hub's present address."
        ) from None
    if "CERTIFICATE_VERIFY_FAILED" in details:
        if "expired" in details or "not yet valid" in details:
            raise FedtabError(
                f"The certificate of the hub at {address} is not valid today. "
                "Check this machine's clock."
            ) from None
        raise FedtabError(
            f"The hub at {address} belongs to another federation than this invitation, "
            "or a proxy on the way replaces its certificate."
        ) from None


def _obstacle(error: Any) -> str:
    """A hub that is down is normal between runs. These causes need somebody's attention."""
    details = (error.details() or "").lower()
    if "resolving" in details or "lookup failed" in details:
        return ", whose name is not known here"
    if "wrong_version_number" in details:
        return ", where another program answers"
    return ", which the proxy does not reach" if "proxy" in details else ""


class _Coordinator:
    """The line to the folder's own hub, which is started whenever it is found missing."""

    def __init__(self, folder: Path, wait_seconds: float, say: Say = lambda line: None) -> None:
        self._folder, self._wait_seconds, self._say = folder, wait_seconds, say
        self._line: _Line | None = None
        self._answered = time.monotonic()

    def present(self) -> set[str]:
        is_named = False
        while True:
            roster = read_roster(self._folder)
            address = roster.listen.from_this_machine()
            if self._line is None:
                start_hub(self._folder)
                authority = read_credentials(self._folder, AUTHORITY).certificate
                own = read_credentials(self._folder, COORDINATOR)
                self._line = _Line(address, authority, own, roster.address.host)
            try:
                names, self._answered = self._line.who(), time.monotonic()
                return names
            except grpc.RpcError as error:
                self.close()
                if error.code() == grpc.StatusCode.PERMISSION_DENIED:
                    _raise_if_final(error, address)
            silence = time.monotonic() - self._answered
            if silence > max(self._wait_seconds, _HUB_SECONDS):
                raise FedtabError(
                    f"The hub does not answer at {address}. See {self._folder / LOG}."
                )
            # Otherwise the last line on the terminal would blame the link to some site.
            if silence > _HUB_SECONDS / 2 and not is_named:
                self._say(f"Waiting for the hub at {address}, which does not answer.")
                is_named = True
            time.sleep(_POLL_SECONDS)

    def open(self, names: Sequence[str]) -> tuple[list[Stream], list[str]]:
        """A stream to each site, or none and the names of those that did not answer."""
        assert self._line is not None
        streams = [self._line.stream(calls.CALL, site=name) for name in names]
        silent, deadline = [], time.monotonic() + _HUB_SECONDS
        for name, stream in zip(names, streams, strict=True):
            with _after(max(deadline - time.monotonic(), 1), stream.cancel):
                if not stream.opens():
                    silent.append(name)
        if not silent:
            return streams, []
        for stream in streams:
            stream.cancel()
        return [], silent

    def close(self) -> None:
        line, self._line = self._line, None
        if line:
            line.close()


@contextmanager
def sessions(
    folder: Path | str, names: Sequence[str], wait_seconds: float, say: Say
) -> Iterator[list[Connection]]:
    """A session with each of these sites, in order, as soon as all of them are there."""
    coordinator = _Coordinator(Path(folder), wait_seconds, say)
    try:
        streams = _wait_for(coordinator, Path(folder), names, wait_seconds, say)
        yield [Connection(stream, stream) for stream in streams]
        # Closing the line at once could drop a last message that expects no reply.
        for stream in streams:
            stream.finish()
        with _after(_CLOSE_SECONDS, coordinator.close):
            for stream in streams:
                stream.drain()
    finally:
        coordinator.close()


def _wait_for(
    coordinator: _Coordinator, folder: Path, names: Sequence[str], wait_seconds: float, say: Say
) -> list[Stream]:
    _require_invited(folder, names)
    present, start = coordinator.present(), time.monotonic()
    # Sites need a moment to find a hub that has just started, which is not worth a line.
    said, next_saying = None, min(3 * _REDIAL_SECONDS, wait_seconds / 2)
    while True:
        missing = [name for name in names if name not in present]
        if not missing:
            streams, missing = coordinator.open(names)
            if not missing:
                return streams
        waited, listed = time.monotonic() - start, ", ".join(missing)
        if listed != said and waited >= next_saying:
            say(f"Waiting for {listed} to join, for up to {_duration(wait_seconds)}.")
            said, next_saying = listed, waited + 5
        if waited >= wait_seconds:
            raise FedtabError(
                f"{listed} did not join within {_duration(wait_seconds)}. "
                "`fedtab sites` shows who is connected."
            )
        time.sleep(_POLL_SECONDS)
        _require_invited(folder, names)
        present = coordinator.present()


def connected(folder: Path | str, wait_seconds: float) -> set[str]:
    """The sites at the hub, once all that are invited are there or the time is up."""
    coordinator, expected = _Coordinator(Path(folder), wait_seconds), set(invited(folder))
    try:
        present, deadline = coordinator.present(), time.monotonic() + wait_seconds
        while not expected <= present and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            present = coordinator.present()
        return present
    finally:
        coordinator.close()


def _require_invited(folder: Path, names: Sequence[str]) -> None:
    for refusal in filter(None, map(read_roster(folder).refusal, names)):
        raise FedtabError(refusal)


@contextmanager
def _after(seconds: float, interrupt: Callable[[], None]) -> Iterator[None]:
    """gRPC has deadlines for whole calls only, not for one read."""
    timer = threading.Timer(seconds, interrupt)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{round(seconds, 1):g} seconds"
