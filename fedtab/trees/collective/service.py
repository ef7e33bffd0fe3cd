"""The worker process's loop: answer the parent's requests, and end when the parent does."""

import os
import queue
import resource
import sys
import threading
import traceback
from pathlib import Path
from typing import IO

from fedtab.trees.collective.ranks import Ranks
from fedtab.trees.collective.wire import Message, receive, send


def serve(requests: IO[bytes], replies: IO[bytes], count: int, refusal: str | None) -> None:
    """Each request names a method of `Ranks` and gives its arguments."""
    waiting: queue.SimpleQueue[Message] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, waiting), daemon=True).start()
    try:
        ranks = Ranks(count)
        send(replies, {"ranks": count, "refusal": refusal, "peak_mb": _peak_mb()})
        while True:
            request = waiting.get()
            reply = getattr(ranks, request.pop("method"))(**request)
            send(replies, reply | {"peak_mb": _peak_mb()})
    except Exception:
        send(replies, {"error": traceback.format_exc()})
    finally:
        os._exit(1)  # the other ranks may wait for the failed one for ever


def _listen(requests: IO[bytes], waiting: "queue.SimpleQueue[Message]") -> None:
    """The pipe closes however the parent ends. This thread sees it even in the midst of a round."""
    try:
        while True:
            waiting.put(receive(requests))
    finally:
        os._exit(0)


def _peak_mb() -> float:
    if sys.platform == "linux":  # where `ru_maxrss` starts at the parent's peak
        status = Path("/proc/self/status").read_text()
        if "VmHWM:" in status:
            return int(status.partition("VmHWM:")[2].split()[0]) / 2**10
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)
