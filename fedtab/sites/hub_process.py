"""At most one hub per folder: in the foreground, or started by the first job that needs it."""

import asyncio
import fcntl
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from fedtab.errors import FedtabError
from fedtab.sites.addresses import Address
from fedtab.sites.roster import read_roster

LOCK, LOG = "hub.lock", "hub.log"
IDLE_SECONDS = 30.0
_LISTENING = "listening"


def run_hub(folder: Path, say: Callable[[str], None]) -> None:
    """The hub in this process, until Ctrl-C or SIGTERM."""
    read_roster(folder)  # says more about a missing folder than the lock would
    with (folder / LOCK).open("a+") as lock:
        if not _take(lock):
            raise FedtabError(
                f"A hub already runs for {folder}, as process {(folder / LOCK).read_text()}. "
                f"If fedtab started it, it ends {IDLE_SECONDS:g} seconds after its last use."
            )
        _serve(folder, lock, _dated(say), lambda: None, None)


def start_hub(folder: Path) -> None:
    """Unless a hub runs, start one that outlives this process, and wait until it listens."""
    with (folder / LOCK).open("a+") as lock:
        if not _take(lock):
            return
        # The hub inherits the lock, so of many jobs that start together only one gets here.
        arguments = [str(folder.absolute()), str(lock.fileno()), str(IDLE_SECONDS)]
        with (folder / LOG).open("a") as log:
            hub = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                pass_fds=[lock.fileno()],
                start_new_session=True,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            )
    outcome = hub.stdout.readline().strip() if hub.stdout else ""
    threading.Thread(target=hub.communicate, daemon=True).start()  # or it would stay a zombie
    # A hub that was killed while it started is simply started again.
    if outcome != _LISTENING and hub.wait() > 0:
        raise FedtabError(outcome or f"The hub did not start. See {folder / LOG}.")


def _take(lock: TextIO) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _serve(
    folder: Path,
    lock: TextIO,
    say: Callable[[str], None],
    on_ready: Callable[[], None],
    idle_seconds: float | None,
) -> None:
    lock.truncate(0)
    print(os.getpid(), end="", file=lock, flush=True)
    from fedtab.sites.hub import Hub  # here, as jobs only start the hub

    _require_free(read_roster(folder).listen)
    asyncio.run(Hub(folder, say).serve(on_ready, idle_seconds))


def _require_free(listen: Address) -> None:
    """gRPC gives no reason when it cannot bind, and is content with one of IPv4 and IPv6."""
    try:
        family, *_, place = socket.getaddrinfo(*listen, type=socket.SOCK_STREAM)[0]
        with socket.socket(family) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind(place)
    except OSError as error:
        raise FedtabError(
            f"The hub cannot listen on {listen}: {error.strerror}. "
            "Free that port, or choose another with `fedtab invite --listen HOST:PORT`."
        ) from None


def _dated(say: Callable[[str], None]) -> Callable[[str], None]:
    return lambda line: say(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line}")


def _detached(folder: str, lock: str, idle_seconds: str) -> None:
    """The first line of output tells `start_hub` how the start went. The rest goes to the log."""
    log = _dated(lambda line: print(line, file=sys.stderr, flush=True))

    def report(outcome: str) -> None:
        with suppress(BrokenPipeError):  # the job may have ended
            os.write(1, f"{outcome}\n".encode())
        os.dup2(2, 1)

    try:
        with os.fdopen(int(lock), "a") as held:
            _serve(Path(folder), held, log, lambda: report(_LISTENING), float(idle_seconds))
    except FedtabError as error:
        log(str(error))
        report(str(error))
        sys.exit(1)


if __name__ == "__main__":
    _detached(*sys.argv[1:])
