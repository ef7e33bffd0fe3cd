"""Running another program to its end, and measuring all its processes round by round."""

import logging
import os
import select
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import psutil

from fedtab.layout import PACKAGE

log = logging.getLogger(__name__)

_MEMORY_PERIOD = 0.5  # seconds


class FailedError(Exception):
    """A program ended badly. The message has its last words."""


class Lap(NamedTuple):
    """Totals at the end of a round. seconds: CPU time of all processes. clock: the wall's."""

    seconds: float
    clock: float
    bytes_up: int
    bytes_down: int


@dataclass
class Meter:
    """laps: by round, for those that `project.end_round` told of. sent: a relay's counts."""

    laps: dict[int, Lap] = field(default_factory=dict)
    peak_mb: float = 0.0
    sent: list[int] = field(default_factory=lambda: [0, 0])


def run(
    command: Sequence[str | Path],
    folder: Path,
    variables: Mapping[str, str],
    meter: Meter | None = None,
) -> None:
    """No process that it starts outlives this call, or a job that is killed during it."""
    meter = meter or Meter()
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with TemporaryDirectory(prefix="fedtab-") as scratch:
        os.mkfifo(pipe := Path(scratch, "rounds"))
        with (
            pipe.open("r+b", buffering=0) as rounds,  # also to write, or it would end with a writer
            Path(scratch, "log").open("w+", errors="replace") as printed,
            subprocess.Popen(
                [sys.executable, "-P", PACKAGE / "frameworks" / "keeper.py", *command],
                cwd=folder,
                env={**inherited, **variables, "FEDTAB_ROUNDS_PIPE": str(pipe)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=printed,
                start_new_session=True,  # a signal to the job's group must leave it to clean up
            ) as keeper,
            _watching_memory(root := psutil.Process(keeper.pid), meter),
        ):
            ended: Any = keeper.stdout
            while rounds in select.select([rounds, ended], [], [])[0]:
                number, clock = rounds.readline().split()
                meter.laps[int(number)] = Lap(_cpu_seconds(root), float(clock), *meter.sent)
                log.info("round %d has ended on the framework", int(number))
            status, peak = map(int, ended.readline().split() or (1, 0))
            printed.seek(0)
            lines = printed.read().strip().splitlines()
    meter.peak_mb = max(meter.peak_mb, peak / 2**10)
    log.info("it printed:\n%s", "\n".join(lines))
    if status:
        errors = [line for line in lines[-5:] if "error" in line.lower()]
        words = (errors or lines or ["no message"])[-1].strip().rstrip(".")
        raise FailedError(f"status {status}: {words:.400}")


def _cpu_seconds(root: psutil.Process) -> float:
    """Of its descendants, living or ended."""
    seconds = sum(root.cpu_times()[2:4])
    for process in root.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds


@contextmanager
def _watching_memory(root: psutil.Process, meter: Meter) -> Iterator[None]:
    """Sum proportional set sizes, in which a page that processes share counts once."""
    is_over = threading.Event()

    def watch() -> None:
        while not is_over.wait(_MEMORY_PERIOD):
            size = 0
            for process in root.children(recursive=True):
                with suppress(psutil.Error):
                    size += process.memory_full_info().pss
            meter.peak_mb = max(meter.peak_mb, size / 2**20)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
