"""A process that imports what jobs need, and forks for each. It runs no job's code itself."""

import atexit
import ctypes
import gc
import io
import os
import runpy
import select
import shlex
import signal
import socket
import sys
import time
import warnings
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from fedtab.jobs.warm.caller import STARTED
from fedtab.jobs.warm.libraries import preload, reseed
from fedtab.jobs.warm.request import Request, caller_arguments, receive

WARM_ARGUMENTS = "FEDTAB_WARM_ARGUMENTS"  # with which a job's own child processes start warm
IDLE_SECONDS = 120  # then it gives its memory back
ECHO_SECONDS = 1  # Ctrl-C reaches a job twice: from the terminal, and through its caller
_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None)


class LoadedFiles:
    """The files of the imported modules, to notice an edit or an upgrade."""

    def __init__(self) -> None:
        self._changed: dict[str, int | None] = {}
        self._count = 0

    def note(self, since: int) -> None:
        """A file that has changed `since` the imports began may have been read before that."""
        if len(sys.modules) != self._count:
            self._count = len(sys.modules)
            for module in list(sys.modules.values()):
                path = getattr(module, "__dict__", {}).get("__file__")
                if isinstance(path, str) and path not in self._changed:
                    changed = _change_time(path)
                    is_in_doubt = changed is not None and since <= changed <= time.time_ns()
                    self._changed[path] = since if is_in_doubt else changed

    def are_current(self) -> bool:
        return all(_change_time(path) == changed for path, changed in self._changed.items())


def _change_time(path: str) -> int | None:
    try:
        return os.stat(path).st_ctime_ns  # noqa: PTH116 (thousands of them for each job)
    except OSError:
        return None


class ForkServer:
    def __init__(self, dispatcher: socket.socket) -> None:
        self._dispatcher: socket.socket | None = dispatcher  # None once it takes no more jobs
        self._callers: dict[int, socket.socket] = {}  # by the process of their job
        self._files = LoadedFiles()
        self._ended, self._wake = socket.socketpair()
        self._wake.setblocking(False)
        signal.set_wakeup_fd(self._wake.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> Request | None:
        """Return in each job's process, with its request, and at last in the server's."""
        while self._dispatcher or self._callers:
            waiting = select.poll()
            for link in filter(None, [self._dispatcher, self._ended, *self._callers.values()]):
                waiting.register(link, select.POLLIN)
            ready = dict(waiting.poll(None if self._callers else 1000 * IDLE_SECONDS))
            if not ready:
                self._retire()
            for job, caller in list(self._callers.items()):
                if caller.fileno() in ready:
                    self._hear(job)
            if self._ended.fileno() in ready:
                self._ended.recv(4096)
                self._report_ends()
            if self._dispatcher and self._dispatcher.fileno() in ready:
                request = self._take(*receive(self._dispatcher))
                if request:
                    return request
        return None

    def _take(self, packet: bytes, descriptors: list[int]) -> Request | None:
        request = Request.parse(packet) if packet else None
        if request and self._prepare(request):
            caller = socket.socket(fileno=descriptors.pop(0))
            if self._fork(caller, descriptors):
                return request
        else:
            self._retire()
        for descriptor in descriptors:
            os.close(descriptor)
        return None

    def _prepare(self, request: Request) -> bool:
        """If this fails, the job starts cold, and so reports a broken module as its own error."""
        began = time.time_ns()
        if not self._files.are_current():
            return False
        try:
            preload(request.modules)
        except Exception:
            return False
        self._files.note(began)
        for each in gc.get_objects():
            if type(each) is weakref.finalize:  # the server's, and torch's take long
                each.atexit = False
        gc.freeze()  # or a job's collector would copy every page that holds an object
        return True

    def _fork(self, caller: socket.socket, streams: list[int]) -> bool:
        """Return True in the job's process."""
        try:
            caller.send(STARTED)
        except OSError:  # it was ended during the imports
            caller.close()
            return False
        sys.stdout.flush()
        server = os.getpid()
        # Python 3.12 warns of any thread. Those of pyarrow's allocator and BLAS expect forks.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            job = os.fork()
        if job:
            self._callers[job] = caller
            return False
        die_with(server)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self._retire()
        for link in (caller, self._ended, self._wake, *self._callers.values()):
            link.close()
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        return True

    def _hear(self, job: int) -> None:
        with suppress(ConnectionError):
            if self._callers[job].recv(16):
                return os.kill(job, signal.SIGINT)
        os.kill(job, signal.SIGKILL)  # as its caller was
        return self._callers.pop(job).close()

    def _report_ends(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if caller := self._callers.pop(ended[0], None):
                    with caller, suppress(OSError):
                        caller.send(b"%d" % os.waitstatus_to_exitcode(ended[1]))

    def _retire(self) -> None:
        """Waiting callers start cold, and the dispatcher starts a new server for later ones."""
        if self._dispatcher:
            self._dispatcher.close()
        self._dispatcher = None


class Job:
    """A forked process, which must look to its script like a Python of its own."""

    def __init__(self) -> None:
        self._status = 1
        self._open_files: list[Any] = []
        self._interrupted = -float("inf")
        atexit.register(self._leave)  # before any library does, so that it is called last

    def run(self, arguments: list[str]) -> NoReturn:
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
            signal.signal(signal.SIGINT, self._interrupt)
        gc.enable()
        reseed()
        if arguments[:2] == ["-P", "-m"]:
            sys.argv = [str(sys.modules[arguments[2]].__file__), *arguments[3:]]
        else:
            sys.argv = arguments
            sys.path.insert(0, str(Path(arguments[0]).resolve().parent))
        try:
            runpy.run_path(sys.argv[0], run_name="__main__")
        except KeyboardInterrupt:
            self.exit(130)
        except SystemExit as stop:
            self.exit(stop.code)
        self.exit(0)

    def exit(self, code: object) -> NoReturn:
        if not isinstance(code, int | None):
            print(code, file=sys.stderr)
            code = 1
        self._status = code or 0
        self._open_files = [each for each in gc.get_objects() if _is_file(type(each))]
        sys.exit(self._status)

    def _interrupt(self, *_: object) -> None:
        if time.monotonic() - self._interrupted > ECHO_SECONDS:
            self._interrupted = time.monotonic()
            raise KeyboardInterrupt

    def _leave(self) -> None:
        """Skip the interpreter's teardown, which takes longer than a small job."""
        for file in (*self._open_files, sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                file.flush()
        _LIBC.fflush(None)
        os._exit(self._status)


def _is_file(kind: type) -> bool:
    return kind in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


def die_with(parent: int) -> None:
    _LIBC.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:  # it has ended already
        os._exit(1)


def main(address: str, link: str, snakemake: str) -> None:
    die_with(int(snakemake))
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)  # it stays to report how its jobs end
    gc.disable()
    os.environ[WARM_ARGUMENTS] = shlex.join(caller_arguments(address))
    job = Job()
    if request := ForkServer(socket.socket(fileno=int(link))).serve():
        job.run(request.arguments)
    job.exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
