"""A thread in Snakemake's process that hands each job to a fork server, and starts those."""

import atexit
import os
import secrets
import socket
import subprocess
import sys
import threading
from collections.abc import Hashable, Iterable
from contextlib import suppress

from fedtab.jobs.warm.caller import is_same_user
from fedtab.jobs.warm.libraries import families_of
from fedtab.jobs.warm.request import Request, caller_arguments, receive

COLD = "FEDTAB_COLD_JOBS"
FORK_SERVER = "fedtab.jobs.warm.forkserver"


class Dispatcher:
    """Until it is started, and after it is closed, every caller runs its job by itself."""

    def __init__(self) -> None:
        # The system libraries of macOS do not survive a fork.
        self._is_wanted = sys.platform == "linux" and not os.environ.get(COLD)
        self.address = f"fedtab-{secrets.token_hex(16)}"  # abstract, so a kill leaves no file
        self._links: dict[Hashable, socket.socket] = {}
        self._servers: list[subprocess.Popen[bytes]] = []

    def arguments(self, modules: Iterable[str]) -> list[str]:
        """Put between `python` and a script, these make its job warm."""
        return [*caller_arguments(self.address), ",".join(modules)] if self._is_wanted else []

    def start(self) -> None:
        if self._is_wanted:
            self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            self._listener.bind(f"\0{self.address}")
            self._listener.listen(socket.SOMAXCONN)
            threading.Thread(target=self._serve, daemon=True).start()
            atexit.register(self.close)

    def close(self) -> None:
        """Waiting for the servers also adds their CPU time, and their jobs', to this process's."""
        self._listener.shutdown(socket.SHUT_RDWR)
        for server in self._servers:
            server.kill()
            server.wait()

    def _serve(self) -> None:
        # The servers die with the thread that started them.
        with self._listener, suppress(OSError):
            while True:
                caller, _ = self._listener.accept()
                with caller, suppress(OSError, ValueError):
                    if is_same_user(caller):
                        self._take(caller)

    def _take(self, caller: socket.socket) -> None:
        packet, streams = receive(caller)
        try:
            if packet:
                self._hand_over(packet, [caller.fileno(), *streams])
        finally:
            for stream in streams:
                os.close(stream)

    def _hand_over(self, packet: bytes, descriptors: list[int]) -> None:
        request = Request.parse(packet)
        # Libraries read their environment, such as the number of threads, when they are imported.
        environment = frozenset(request.environment.items())
        kind = request.python, request.folder, environment, families_of(request.modules)
        if link := self._links.get(kind):
            with suppress(ConnectionError):  # that server takes no more jobs
                socket.send_fds(link, [packet], descriptors, socket.MSG_NOSIGNAL)
                return
            self._links.pop(kind).close()
        self._links[kind] = self._start_server(request)
        socket.send_fds(self._links[kind], [packet], descriptors, socket.MSG_NOSIGNAL)

    def _start_server(self, request: Request) -> socket.socket:
        self._servers = [server for server in self._servers if server.poll() is None]
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            command = [request.python, "-P", "-m", FORK_SERVER, self.address, str(theirs.fileno())]
            self._servers.append(
                subprocess.Popen(
                    [*command, str(os.getpid())],
                    cwd=request.folder,
                    env=request.environment,
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                )
            )
        return ours
