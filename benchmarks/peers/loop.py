"""The plain PyTorch loop of `benchmarks.plain_loop`, a round at a time."""

from collections.abc import Iterator
from itertools import count

from benchmarks.clock import Sample, Stopwatch
from benchmarks.plain_loop import PlainLoop
from benchmarks.workbench import Run


def samples(run: Run) -> Iterator[Sample]:
    loop = PlainLoop(run.cohort(), run.settings)
    inputs, targets = loop.tensors(run.shards.read_test())
    for number in count(1):
        watch = Stopwatch()
        loop.train_round(number)
        seconds = watch.read()
        yield Sample(seconds, float((loop.outputs(inputs).argmax(1) == targets).double().mean()))
