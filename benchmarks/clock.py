"""CPU time, and the samples that are made of it. The peers' environment imports this too."""

import os
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import psutil


class MissingError(Exception):
    """A peer or a data set cannot be had. The message says why."""


class Sample(NamedTuple):
    seconds: float
    accuracy: float | None = None  # on the test rows, found off the clock


@dataclass(frozen=True)
class Timing:
    """One contender's samples, or the reason why it has none."""

    samples: Sequence[Sample] = ()
    missing: str = ""

    @property
    def median(self) -> float:
        return median(sample.seconds for sample in self.samples)


class Stopwatch:
    """CPU seconds of this process's threads and, if asked, of all its descendants.

    The system counts descendants in ticks of 10 ms, and finding them is kept off the clock.
    """

    def __init__(self, descendants: bool = False) -> None:
        self._descendants = descendants
        self.restart()

    def restart(self) -> None:
        self._others = self._others_now()
        self._own = time.process_time()

    def read(self) -> float:
        return time.process_time() - self._own + (self._others_now() - self._others)

    def _others_now(self) -> float:
        if not self._descendants:
            return 0.0
        ended = os.times()
        living = (child.cpu_times() for child in psutil.Process().children(recursive=True))
        return ended.children_user + ended.children_system + sum(sum(t[:4]) for t in living)


class Turns:
    """Contenders that each give one sample in turn, so that all meet the same machine."""

    def __init__(self, contenders: Mapping[str, Iterator[Sample]]) -> None:
        self._contenders = contenders
        self.timings = {name: Timing() for name in contenders}

    def take(self) -> None:
        for name, contender in self._contenders.items():
            if not self.timings[name].missing:
                try:
                    self.timings[name] = Timing([*self.timings[name].samples, next(contender)])
                except MissingError as reason:
                    self.timings[name] = Timing(missing=str(reason))

    def close(self) -> None:
        for contender in self._contenders.values():
            if isinstance(contender, Generator):
                contender.close()


def alternate(contenders: Mapping[str, Iterator[Sample]], repeats: int) -> dict[str, Timing]:
    with closing(Turns(contenders)) as turns:
        for _ in range(repeats):
            turns.take()
    return turns.timings
