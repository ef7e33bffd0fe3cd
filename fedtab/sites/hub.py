"""The relay between the coordinator's jobs and the sites. It reads and stores no message.

It knows a peer only by its certificate. Only the coordinator can open a session, and a ticket is
looked up among those of the site that presents it, so no site can call another or answer for it.
"""

import asyncio
import secrets
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fedtab import __version__
from fedtab.errors import FedtabError
from fedtab.sites import calls
from fedtab.sites.certificates import AUTHORITY, COORDINATOR, HUB, SITE, Holder, holder
from fedtab.sites.roster import ROSTER, read_credentials, read_roster

calls.prepare_grpc()
import grpc  # noqa: E402

Context = Any  # one call, as grpc.aio hands it to a handler
_TICK_SECONDS = 0.1


@dataclass
class _Session:
    answer: "asyncio.Future[Context]" = field(default_factory=asyncio.Future)
    ended: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class _Attendance:
    """One process of a site, for as long as it holds `Attend` open."""

    site: Holder
    process: str
    words: asyncio.Queue[bytes] = field(default_factory=asyncio.Queue)
    sessions: dict[str, _Session] = field(default_factory=dict)
    echoed: asyncio.Event = field(default_factory=asyncio.Event)
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class Hub:
    def __init__(self, folder: Path, say: Callable[[str], None]) -> None:
        self._folder, self._say = folder, say
        self._stamp, self._roster = self._roster_stamp(), read_roster(folder)
        self._present: dict[str, _Attendance] = {}
        self._last_used = time.monotonic()

    async def serve(self, on_ready: Callable[[], None], idle_seconds: float | None) -> None:
        """Run until a signal, or until the coordinator has been away for `idle_seconds`."""
        addresses, stop = (self._roster.address, self._roster.listen), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        server = self._server()
        await server.start()
        try:
            self._say(f"The hub listens on {addresses[1]}. Sites dial {addresses[0]}.")
            on_ready()
            while not stop.is_set():
                await asyncio.sleep(_TICK_SECONDS)
                self._refresh()
                if addresses != (self._roster.address, self._roster.listen):
                    raise FedtabError("The hub's address was changed. Start the hub again.")
                if any(attendance.sessions for attendance in self._present.values()):
                    self._last_used = time.monotonic()
                if idle_seconds and time.monotonic() - self._last_used > idle_seconds:
                    break
        finally:
            await server.stop(None)
        self._say("The hub has stopped.")

    def _server(self) -> Any:
        options = [
            *calls.channel_options(),
            ("grpc.http2.max_ping_strikes", 0),  # by default, a server hangs up on frequent pings
            ("grpc.so_reuseport", 0),  # by default, two servers share a port unawares
            ("grpc.server_handshake_timeout_ms", 20_000),
        ]
        streams = {calls.ATTEND: self._attend, calls.ANSWER: self._answer, calls.CALL: self._call}
        handlers = {name: grpc.stream_stream_rpc_method_handler(h) for name, h in streams.items()}
        handlers[calls.WHO] = grpc.unary_unary_rpc_method_handler(self._who)
        server = grpc.aio.server(
            handlers=[grpc.method_handlers_generic_handler(calls.SERVICE, handlers)],
            options=options,
        )
        own, authority = (read_credentials(self._folder, role) for role in (HUB, AUTHORITY))
        tls = grpc.ssl_server_credentials(
            [(own.key, own.certificate)], authority.certificate, require_client_auth=True
        )
        try:
            server.add_secure_port(str(self._roster.listen), tls)
        except RuntimeError:
            raise FedtabError(f"The hub cannot listen on {self._roster.listen}.") from None
        return server

    async def _attend(self, _: object, context: Context) -> None:
        site = await self._admit(context, SITE)
        mine = _Attendance(site, _stated(context, "process"))
        while (earlier := self._present.get(site.name)) and earlier.process != mine.process:
            if await _is_alive(earlier):
                await self._refuse(
                    context,
                    f"Another process has already joined as {site.name}. Stop that one first.",
                )
        if earlier:  # the site noticed a broken link before the hub did
            self._dismiss(earlier)
        self._present[site.name] = mine
        self._say(f"{site.name} has joined.")

        async def speak() -> None:
            await context.write(calls.READY)
            while True:
                await context.write(await mine.words.get())

        async def listen() -> None:
            while await context.read() is not grpc.aio.EOF:
                mine.echoed.set()

        try:
            await _first(speak(), listen(), mine.ended.wait())
        finally:
            self._dismiss(mine)

    async def _call(self, _: object, context: Context) -> None:
        await self._admit(context, COORDINATOR)
        attendance = self._present.get(_stated(context, "site"))
        if attendance is None:
            return
        ticket, session = secrets.token_hex(16), _Session()
        attendance.sessions[ticket] = session
        attendance.words.put_nowait(ticket.encode())

        async def splice() -> None:
            answer = await session.answer
            await answer.write(calls.READY)
            await context.write(calls.READY)
            await _first(_relay(context, answer), _relay(answer, context))

        try:
            await _first(splice(), session.ended.wait())
        finally:
            session.ended.set()
            del attendance.sessions[ticket]

    async def _answer(self, _: object, context: Context) -> None:
        site = await self._admit(context, SITE)
        attendance = self._present.get(site.name)
        session = attendance.sessions.get(_stated(context, "ticket")) if attendance else None
        if session is None or session.answer.done():
            await context.abort(grpc.StatusCode.NOT_FOUND, f"No such call waits for {site.name}.")
            return
        session.answer.set_result(context)
        try:
            await session.ended.wait()
        finally:
            session.ended.set()

    async def _who(self, _: bytes, context: Context) -> bytes:
        await self._admit(context, COORDINATOR)
        return " ".join(self._present).encode()

    async def _admit(self, context: Context, role: str) -> Holder:
        """TLS has shown that the peer holds a certificate of our authority. Is it the right one?"""
        peer = holder(context.auth_context()["x509_pem_cert"][0])
        self._refresh()
        if peer.role != role:
            await self._refuse(context, f"Only a {role} may make this call, not {peer.name}.")
        if role == SITE and (refusal := self._roster.refusal(peer.name, peer.serial)):
            await self._refuse(context, refusal)
        if (release := _stated(context, "release")) != __version__:
            await self._refuse(
                context,
                f"The hub runs fedtab {__version__}, but {peer.name} runs {release[:40]}. "
                "Both need the same release.",
            )
        if role == COORDINATOR:
            self._last_used = time.monotonic()
        return peer

    async def _refuse(self, context: Context, reason: str) -> None:
        self._say(f"Refused: {reason}")
        await context.abort(grpc.StatusCode.PERMISSION_DENIED, reason)

    def _refresh(self) -> None:
        """Follow the roster on disk, and shut out whom it no longer admits."""
        if (stamp := self._roster_stamp()) != self._stamp:
            self._roster, self._stamp = read_roster(self._folder), stamp
        for attendance in list(self._present.values()):
            if self._roster.refusal(attendance.site.name, attendance.site.serial):
                self._dismiss(attendance)  # it learns why when it dials again

    def _roster_stamp(self) -> tuple[int, ...] | None:
        with suppress(OSError):
            status = (self._folder / ROSTER).stat()
            return status.st_ino, status.st_mtime_ns, status.st_size
        return None

    def _dismiss(self, attendance: _Attendance) -> None:
        attendance.ended.set()
        for session in attendance.sessions.values():
            session.ended.set()
        if self._present.get(attendance.site.name) is attendance:
            del self._present[attendance.site.name]
            self._say(f"{attendance.site.name} has left.")


async def _is_alive(attendance: _Attendance) -> bool:
    """One that neither echoes nor is dropped by the keepalives is alive, and busy."""
    attendance.echoed.clear()
    attendance.words.put_nowait(calls.PROBE)
    patience = asyncio.sleep(calls.PING_SECONDS + calls.SILENCE_SECONDS + 10)
    await _first(attendance.echoed.wait(), attendance.ended.wait(), patience)
    return not attendance.ended.is_set()


async def _relay(source: Context, target: Context) -> None:
    """One part at a time, so that a slow reader holds back the writer and fills no memory here."""
    while (part := await source.read()) is not grpc.aio.EOF:
        await target.write(part)


async def _first(*work: Any) -> None:
    """Run coroutines until one ends. A failed read or write only means that a peer is gone."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _stated(context: Context, key: str) -> str:
    return str(dict(context.invocation_metadata()).get(key, ""))
