"""The parent's handle on the worker process."""

import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

from fedtab.errors import FedtabError
from fedtab.trees.collective import main
from fedtab.trees.collective.wire import Message, receive, send


class Worker:
    """ranks: those asked for, or 1 if the system gave a `refusal` of a private network."""

    def __init__(self, ranks: int) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", main.__name__, str(ranks)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        self.peak_mb = 0.0
        greeting = self._reply()
        self.ranks: int = greeting["ranks"]
        self.refusal: str | None = greeting["refusal"]

    def call(self, method: str, **arguments: Any) -> Message:
        """Call a method of `Ranks` in the worker."""
        with suppress(BrokenPipeError):  # the missing reply reports it
            send(self._process.stdin, {"method": method, **arguments})
        return self._reply()

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._process.stdin.close()  # at which the worker ends
        self._process.stdout.close()
        self._process.wait()

    def _reply(self) -> Message:
        try:
            reply = receive(self._process.stdout)
        except EOFError:
            self.close()
            raise FedtabError(
                f"XGBoost's process ended with status {self._process.returncode}. "
                "Status -9 usually means that memory ran out."
            ) from None
        if "error" in reply:
            self.close()
            raise RuntimeError(f"XGBoost's process failed:\n{reply['error']}")
        self.peak_mb = reply["peak_mb"]
        return reply
