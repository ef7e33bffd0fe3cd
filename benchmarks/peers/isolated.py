"""Running a peer in the peers' environment, which has no fedtab, one sample at a time.

The peer gets its rows and settings in an .npz file. It prints each sample, then waits for a line
on its standard input, so that it uses no CPU during the others' turns.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Generator, Mapping
from contextlib import suppress
from pathlib import Path
from threading import Timer
from typing import Any

import numpy as np

from benchmarks.clock import MissingError, Sample

MARK = "sample: "
LONGEST_TURN = 600  # seconds


def samples(
    environment: Path, peer: str, task: Mapping[str, Any], longest_turn: float = LONGEST_TURN
) -> Generator[Sample, None, None]:
    """Run `benchmarks.peers.<peer>`. If it cannot go on, raise MissingError with its last words."""
    python = environment / "bin" / "python"
    if not python.exists():
        raise MissingError(
            f"there is no environment {environment.name}; `make best-model` makes it"
        )
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, **task)
        process = subprocess.Popen(
            [python, "-m", f"benchmarks.peers.{peer}", file.name],
            env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
        with process:
            try:
                while True:
                    yield _next_sample(process, longest_turn)
                    with suppress(BrokenPipeError):  # the next reading says why
                        process.stdin.write(b"\n")  # type: ignore[union-attr]
            finally:
                _kill(process)


def _next_sample(process: subprocess.Popen[bytes], longest_turn: float) -> Sample:
    watchdog = Timer(longest_turn, _kill, [process])
    watchdog.start()
    last = ""
    try:
        for raw in process.stdout or ():
            line = raw.decode(errors="replace").strip()
            if MARK in line:
                return Sample(*json.loads(line.partition(MARK)[2]))
            last = line or last
    finally:
        watchdog.cancel()
    raise MissingError(f"it ended with status {process.wait()}: {last}")


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def receive_task() -> dict[str, np.ndarray]:
    """For the peer."""
    return dict(np.load(sys.argv[1]))


def report(sample: Sample) -> None:
    """For the peer: hand over a sample, and wait for the next turn."""
    print(MARK + json.dumps(sample), flush=True)
    if not sys.stdin.readline():
        sys.exit()
