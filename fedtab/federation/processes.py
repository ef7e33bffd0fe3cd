"""Child processes that answer a job's requests over pipes, and end when the job does."""

import os
import queue
import shlex
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from fedtab.errors import FedtabError
from fedtab.federation.messages import Connection, Message

_FAILURE = "traceback"
_MOST_BYTES = sys.maxsize  # both ends are ours, and may pass whole tables


class ChildProcess(Connection):
    """The job's end of the pipes to a module that calls `serve`. name: what errors call it."""

    def __init__(self, name: str, module: str, *arguments: str) -> None:
        self._name = name
        warm = shlex.split(os.environ.get("FEDTAB_WARM_ARGUMENTS", ""))  # see `fedtab.jobs.warm`
        self._process: Any = subprocess.Popen(
            [sys.executable, *(warm and [*warm, module]), "-P", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        super().__init__(self._process.stdout, self._process.stdin, _MOST_BYTES)

    def send(self, message: Message) -> None:
        with suppress(BrokenPipeError):  # the missing reply reports it
            super().send(message)

    def receive(self) -> Message:
        try:
            reply = super().receive()
        except EOFError:
            self.close()
            raise FedtabError(
                f"{self._name} ended with status {self._process.returncode}. "
                "Status -9 usually means that memory ran out."
            ) from None
        if isinstance(reply, dict) and _FAILURE in reply:
            self.close()
            raise RuntimeError(f"{self._name} failed:\n{reply[_FAILURE]}")
        return reply

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._process.stdin.close()  # at which the child ends
        self._process.stdout.close()
        self._process.wait()


def serve(answer: Callable[[Iterator[Message]], Iterable[Message]]) -> None:
    """The child's loop. `answer` turns the job's requests into replies."""
    # Libraries and users' files may print, so replies get a descriptor of their own.
    job = Connection(sys.stdin.buffer, os.fdopen(os.dup(1), "wb"), _MOST_BYTES)
    os.dup2(2, 1)
    waiting: queue.SimpleQueue[Message] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(job, waiting), daemon=True).start()
    try:
        for reply in answer(iter(waiting.get, None)):
            job.send(reply)
    except Exception:
        job.send({_FAILURE: traceback.format_exc()})
    finally:
        os._exit(1)  # other threads may wait for the failed one for ever


def _listen(job: Connection, waiting: "queue.SimpleQueue[Message]") -> None:
    """The pipe closes however the job ends. This thread sees it even in the midst of the work."""
    try:
        while True:
            waiting.put(job.receive())
    finally:
        os._exit(0)
