"""The last release, unpacked from git, and runs of it beside runs of the present code.

Each version works in a process and a folder of its own, through its own copy of `benchmarks`.
"""

import json
import os
import subprocess
import sys
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

from benchmarks.clock import MissingError

RELEASE, COMMIT = "0.2.0", "67a8ec2"
REPOSITORY = Path(__file__).parents[1]


class Case(NamedTuple):
    """The arguments of `Workbench.prepare`."""

    arguments: Sequence[Any]
    settings: Mapping[str, Any]


class Outcome(NamedTuple):
    laps: list[float]  # each round's CPU seconds
    costs: dict[str, float]
    folder: str


def release_source() -> Path:
    folder = REPOSITORY / "build" / f"release-{RELEASE}"
    if not folder.exists():
        archive = subprocess.run(["git", "archive", COMMIT], cwd=REPOSITORY, capture_output=True)
        if archive.returncode:
            raise MissingError(f"release {RELEASE} needs a git clone that has commit {COMMIT}")
        folder.parent.mkdir(exist_ok=True)
        unpacked = Path(mkdtemp(dir=folder.parent))
        with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
            files.extractall(unpacked, filter="data")
        unpacked.rename(folder)
    return folder


def release_environment() -> dict[str, str]:
    return {**os.environ, "PYTHONPATH": str(release_source())}


class Version:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def advance(self, case: Case) -> Outcome | None:
        """Prepare the case, or run its next round. The outcome follows the last round."""
        assert self._process.stdin and self._process.stdout
        print(json.dumps(case), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            raise RuntimeError(f"{case} failed; the error is above")
        reply = json.loads(line)
        if isinstance(reply, str):
            raise MissingError(reply)
        return reply and Outcome(*reply)


@contextmanager
def versions(datasets: Mapping[str, Any]) -> Iterator[list[Version]]:
    """The release and the present code."""
    worker = Path(__file__).with_name("release_worker.py")
    with ExitStack() as stack:
        processes = [
            subprocess.Popen(
                [sys.executable, "-P", worker, json.dumps(datasets)],
                cwd=mkdtemp(dir="."),
                env={**os.environ, "PYTHONPATH": str(source)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            for source in (release_source(), REPOSITORY)
        ]
        for process in processes:
            stack.enter_context(process)
            stack.callback(process.kill)
        yield [*map(Version, processes)]


def in_step(sides: Sequence[Version], case: Case) -> list[Outcome]:
    """Take turns round by round, since a machine's speed drifts by more than is to be measured."""
    outcomes: dict[Version, Outcome] = {}
    while len(outcomes) < len(sides):
        for side in sides:
            if side not in outcomes and (outcome := side.advance(case)):
                outcomes[side] = outcome
    return [outcomes[side] for side in sides]
